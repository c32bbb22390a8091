"""Saying a constructor's finished statements as a person would."""

from collections import deque

from fcgen.compiler.emit.python.layout import METHOD_INDENT, fits_on_a_line
from fcgen.compiler.emit.python.statements import (
    Assign,
    Evaluate,
    For,
    If,
    Statement,
    Update,
    bodies,
)
from fcgen.compiler.symbolic import Value, invert
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Comprehension,
    Concatenation,
    Conditional,
    FunctionCall,
    ListDisplay,
    Name,
    Product,
    Starred,
    Sum,
    call,
    walk,
)


def idiomatic(
    statements: list[Statement], indent: int = METHOD_INDENT
) -> list[Statement]:
    kept: list[Statement] = []
    waiting = deque(statements)
    while waiting:
        statement = waiting.popleft()
        for body in bodies(statement):
            body[:] = idiomatic(body, indent + 4)
        if isinstance(statement, Assign):
            statement = _filled_at_once(statement, waiting)
        match statement:
            case Assign(name, Concatenation((first, *added))) if first is name:
                kept += (line for part in added for line in _added_to(name, part))
            case _:
                kept += _a_module_a_line(_as_change(statement), indent)
    return kept


def _added_to(sizes: Value, more: Value) -> list[Statement]:
    """Statements that put a list's items at the end of another."""
    match more:
        case tuple():
            return [Evaluate(call(Attribute(sizes, "append"), each)) for each in more]
        case Conditional(test, then, ()):
            return [If(test, _added_to(sizes, then), [])]
    return [Evaluate(call(Attribute(sizes, "extend"), more))]


def _a_module_a_line(statement: Statement, indent: int) -> list[Statement]:
    """An `append` for each module, where one `extend` would not fit on a line."""
    match statement:
        case Evaluate(FunctionCall(Attribute(of, "extend"), (ListDisplay(modules),))):
            if not fits_on_a_line(statement, indent):
                append = Attribute(of, "append")
                return [Evaluate(call(append, module)) for module in modules]
    return [statement]


def _as_change(statement: Statement) -> Statement:
    """`n += k` for `n = n + k`, and an `if` for `n = k if c else n`."""
    match statement:
        case Assign(Name() as name, Conditional(test, then, otherwise)):
            if otherwise is name:
                return If(test, [_as_change(Assign(name, then))], [])
            if then is name:
                return If(invert(test), [_as_change(Assign(name, otherwise))], [])
        case Assign(Name() as name, Binary("//", left, right)) if left is name:
            return Update(name, "//", right)
        case Assign(Name() as name, Sum(terms, constant)) if name in terms:
            others = tuple(each for each in terms if each is not name)
            if len(others) == 1 and not constant:
                return Update(name, "+", others[0])
            if others:
                return Update(name, "+", Sum(others, constant))
            return Update(name, "+" if constant > 0 else "-", abs(constant))
        case Assign(Name() as name, Product(times, factors)) if (
            factors.count(name) == 1
        ):
            others = tuple(each for each in factors if each is not name)
            if len(others) == 1 and times == 1:
                return Update(name, "*", others[0])
            return Update(name, "*", Product(times, others) if others else times)
    return statement


def _filled_at_once(made: Assign, following: deque[Statement]) -> Assign:
    """A new container, with what the next statements add. They leave `following`."""
    match made.value:
        case FunctionCall(_, (FunctionCall("OrderedDict"),)):
            return made
        case FunctionCall(str(container), given):
            modules = list(given)
        case _:
            return made
    while following and (added := _added_modules(following[0], made.target)):
        if container == "nn.ParameterList" and made.target in set(walk(added)):
            break  # This item starts from an earlier one.
        modules += added
        following.popleft()
    if container in ("nn.ModuleList", "nn.ParameterList") and modules:
        match modules:
            case [Starred(generator)]:
                return made._replace(value=call(container, generator))
        modules = [ListDisplay(tuple(modules))]
    elif len(modules) == len(given):
        return made
    return made._replace(value=call(container, *modules))


def _added_modules(statement: Statement, holder: Value) -> tuple[Value, ...] | None:
    """What the statement adds to the holder, as arguments; None if it does more."""
    match statement:
        case Evaluate(FunctionCall(Attribute(of, "append"), added)) if of is holder:
            return added
        case Evaluate(FunctionCall(Attribute(of, "extend"), (ListDisplay(added),))):
            return added if of is holder else None
        case For(targets, items, [Evaluate() as only]):
            match _added_modules(only, holder):
                case (module,):
                    return (Starred(Comprehension(module, targets, items, True)),)
    return None
