"""Expression text to a tree, through Python's parser and a whitelist. Nothing runs."""

import ast
import re
import warnings
from collections.abc import Sequence
from functools import partial, reduce

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic.algebra import bad_expression
from fcgen.compiler.symbolic.memory import remembered
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    BinaryOperator,
    BitNot,
    Comparison,
    ComparisonOperator,
    Conditional,
    Expr,
    FunctionCall,
    Index,
    Keyword,
    Logical,
    LogicalOperator,
    Name,
    Negate,
    Not,
    Slice,
    Starred,
    Value,
)
from fcgen.compiler.symbolic.polynomials import checked

_BINARY: dict[type[ast.operator], BinaryOperator] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
}
_COMPARISONS: dict[type[ast.cmpop], ComparisonOperator] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_YAML_CONSTANTS = {"true": True, "false": False, "null": None}


def _how_to_write(text: str) -> str:
    if share := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", text):
        return f"write it as a fraction: {float(share[1]) / 100:g}"
    if re.fullmatch(r"\d+( ?[x×] ?\d+)+", text):
        return f"write a list: [{', '.join(re.findall('[0-9]+', text))}]"
    if variable := re.fullmatch(r"\$\{?(?:\w+\.)*(\w+)\}?", text):
        return f"write the param's bare name: {variable[1]}"
    return (
        "write Python arithmetic over params, such as 4 * width; inside [] or {} "
        "put quotes around an expression that holds a comma or a bracket"
    )


@remembered
def parse(text: str) -> Value:
    """The tree of the text: its names and operators as written."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise _too_big(f"is longer than {limits.EXPRESSION_LENGTH:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.replace("\n", " ").strip(), mode="eval")
    except (SyntaxError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "invalid character"
        raise bad_expression(
            f"cannot read {text[:60]!r} as an expression: {reason}",
            _how_to_write(text.strip()[:60]),
        ) from None
    except (RecursionError, MemoryError):
        raise _too_big(f"nests more than {limits.NESTING} deep") from None
    return _convert(tree.body, 0)


def _too_big(how: str) -> Problem:
    return Problem("limit", f"this expression {how}", "split it into several steps")


def _joined(op: LogicalOperator, parts: Sequence[Value]) -> Value:
    if len(parts) > limits.NESTING:
        raise _too_big(f"joins more than {limits.NESTING} conditions")
    return reduce(partial(Logical, op), parts)


def as_choice(tree: Value) -> Value:
    """With `a if a else b` for each `a or b` that may be its value.

    Of a boolean and a number, `or` keeps only the truth. That is wrong where the value
    itself is used, as in `int(flag or 4)` or in a list.
    """
    match tree:
        case Logical("or", left, right):
            return Conditional(left, as_choice(left), as_choice(right))
        case Logical("and", left, right):
            return Conditional(left, as_choice(right), as_choice(left))
        case Conditional(condition, then, otherwise):
            return Conditional(condition, as_choice(then), as_choice(otherwise))
    return tree


def _int_of_each(choice: Value) -> Value:
    """With `int` around each branch, so that a boolean and a number get one type."""
    if not isinstance(choice, Conditional):
        return FunctionCall("int", (choice,))
    then, otherwise = _int_of_each(choice.then), _int_of_each(choice.otherwise)
    return Conditional(choice.condition, then, otherwise)


def _convert(tree: ast.AST | None, depth: int) -> Value:
    if depth > limits.NESTING:
        raise _too_big(f"nests more than {limits.NESTING} deep")

    def inner(child: ast.AST | None) -> Value:
        return _convert(child, depth + 1)

    match tree:
        case None:
            return None
        case ast.Constant(int() as number):
            return checked(number)
        case ast.Constant(value) if not isinstance(value, bytes | complex):
            return value
        case ast.Name(id):
            return _YAML_CONSTANTS[id] if id in _YAML_CONSTANTS else Name(id)
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(inner, items))
        case ast.Starred(items_of):
            return Starred(inner(items_of))
        case ast.UnaryOp(ast.UAdd(), operand):
            return inner(operand)
        case ast.UnaryOp(ast.USub(), operand):
            negated = inner(operand)
            if type(negated) is int or type(negated) is float:
                return -negated
            return Negate(negated)
        case ast.UnaryOp(ast.Not(), operand):
            return Not(inner(operand))
        case ast.UnaryOp(ast.Invert(), operand):
            return BitNot(inner(operand))
        case ast.BinOp(left, op, right) if type(op) in _BINARY:
            return Binary(_BINARY[type(op)], inner(left), inner(right))
        case ast.BoolOp(connective, values):
            parts = [inner(each) for each in values]
            return _joined("and" if isinstance(connective, ast.And) else "or", parts)
        case ast.Compare(left, ops, rest) if all(type(o) in _COMPARISONS for o in ops):
            sides = [as_choice(inner(side)) for side in (left, *rest)]
            signs = [_COMPARISONS[type(each)] for each in ops]
            return _joined("and", list(map(Comparison, signs, sides, sides[1:])))
        case ast.IfExp(test, body, orelse):
            return Conditional(inner(test), inner(body), inner(orelse))
        case ast.Subscript(of, ast.List() as at):  # `x[[0, 1]]` is not `x[0, 1]`
            return Index(inner(of), (inner(at),))
        case ast.Subscript(of, at):
            return Index(inner(of), inner(at))
        case ast.Slice(lower, upper, step):
            return Slice(inner(lower), inner(upper), inner(step))
        case ast.Attribute(of, id):
            return Attribute(inner(of), id)
        case ast.keyword(str() as id, argument):
            return Keyword(id, inner(argument))
        case ast.Call(ast.Name("int"), [argument], []):
            written = inner(argument)
            if (choice := as_choice(written)) != written:
                return _int_of_each(choice)
            return FunctionCall("int", (written,))
        case ast.Call(ast.Name() | ast.Attribute() as callee, args, keywords):
            function = callee.id if isinstance(callee, ast.Name) else inner(callee)
            assert isinstance(function, str | Expr)
            return FunctionCall(function, tuple(map(inner, (*args, *keywords))))
    help = "use arithmetic, comparisons, and, or, not, lists and the listed functions"
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitXor):
        help = "write ** for a power"
    if isinstance(tree, ast.Compare):  # It has `is`.
        help = "ask for an optional input beside the layer: `when: pad is not None`"
    raise bad_expression("an expression cannot hold this kind of Python", help)
