"""Writing calls of tensor functions as formulas."""

import ast
import math
from collections.abc import Callable, Mapping

import torch

from fcgen.compiler.catalog.functions import FUNCTIONS, INSTEAD
from fcgen.compiler.catalog.functions.function import parameters
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.catalog.options import REQUIRED
from fcgen.importer.record.graph import (
    Arithmetic,
    AxisSize,
    BatchSize,
    ByMode,
    Passed,
    TracedCall,
    TracedTensor,
    Unsupported,
    is_computed,
)
from fcgen.importer.record.sizes import ARITHMETIC
from fcgen.importer.write.entries import MemberOf, ResultRef, SizeOf
from fcgen.importer.write.expressions import unparsed
from fcgen.importer.write.spellings import CASTS, variadic

_OPERATORS = ARITHMETIC | {"matmul": "@", "and": "&", "or": "|", "eq": "==", "ne": "!="}
_OPERATORS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_PATTERNS = {
    **{name: f"{{}} {sign} {{}}" for name, sign in _OPERATORS.items()},
    "neg": "-{}",
    "invert": "~{}",
    "T": "{}.T",
    "mT": "{}.mT",
}
_STRUCTURAL = ("dim", "dims", "switch")
_KEEP_LEADING_SIZES = ("linear", "layer_norm", "rms_norm", "dropout", "embedding")
PIECES = ("chunk", "split", "unbind")


class FormulaTemplate:
    """Text in which `_0`, `_1`... stand for results, sizes and numbers, its `parts`.

    `find` gives the result that holds a value, or None if it is computed in line.
    """

    def __init__(
        self, find: Callable[[TracedTensor], ResultRef | MemberOf | None]
    ) -> None:
        self.find = find
        self.parts: dict[str, Passed] = {}

    def part(self, held: Passed) -> str:
        name = f"_{len(self.parts)}"
        self.parts[name] = held
        return name

    def operand(self, given: Passed) -> str:
        match given:
            case TracedTensor(varies=False, contents=torch.Tensor() as constant) if (
                not given.shape and not (given.made_by and given.made_by.reads())
            ):
                return self.operand(constant.item())
            case TracedTensor():
                ref = self.find(given)
                return self.part(ref) if ref else f"({self.result(given)})"
            case BatchSize():
                return "batch"
            case AxisSize() | Arithmetic() if (plainer := _traced_back(given)) != given:
                return self.operand(plainer)
            case AxisSize(value, axis):
                if isinstance(ref := self.find(value), ResultRef):
                    return self.part(SizeOf(ref, axis))
                return f"{self.operand(value)}.shape[{axis}]"
            case ByMode(a, b):
                return f"({self.operand(a)} if training else {self.operand(b)})"
            case Arithmetic(op, a, b):
                return f"({self.operand(a)} {op} {self.operand(b)})"
            case tuple() | list():
                return f"[{', '.join(map(self.operand, given))}]"
            case None | bool() | str():
                return repr(given)
            case int() | float() if not math.isnan(given):
                return self.part(given) if given != -1 else f"({given})"
        raise Unsupported(f"a formula cannot hold {str(given)[:40]}")

    def result(self, value: TracedTensor) -> str:
        call = value.made_by
        assert call is not None
        try:
            if call.unsupported:
                raise Unsupported(call.unsupported)
            text, number = self._call(call), call.outputs.index(value)
            if call.name in PIECES:
                return f"{text}[{number}]"
            if call.name in ("topk", "sort"):
                return f"{text}.{'indices' if number else 'values'}"
            if number:
                raise Unsupported(f"a formula has only the first result of {call.name}")
            return text
        except Unsupported as error:
            error.call_site = error.call_site or call.call_site
            raise

    def _call(self, call: TracedCall) -> str:
        args = call.args
        kwargs = {key: value for key, value in call.kwargs.items() if value is not None}
        dtype = kwargs.pop("dtype", None)
        if call.name == "if":
            return self.operand(ByMode(*args))
        if call.name == "getitem":
            at = args[1] if type(args[1]) is tuple else (args[1],)
            while len(at) > 1 and at[-1] == slice(None) and ... not in at:
                at = at[:-1]
            return f"{self.operand(args[0])}[{', '.join(map(self._index, at))}]"

        if call.name == "arange" and len(args) == 2 and args[0] == 0:
            args = args[1:]
        pattern = _PATTERNS.get(call.name, "")
        if pattern.count("{}") == len(args) > 0 and not kwargs:
            return pattern.format(*map(self.operand, args))
        x = args[0] if args and isinstance(args[0], TracedTensor) else None
        is_like = call.name.endswith("_like")
        is_upcast = dtype and call.outputs[0].is_wide and not is_like
        if x and is_upcast and not x.is_wide:  # as in `softmax(dtype=torch.float32)`
            args = TracedCall("float", (x,), {}, call.call_site).giving(x), *args[1:]
        text = self._function(call.name, args, kwargs)
        usual = torch.int64 if call.name == "arange" else torch.float32
        if dtype not in (None, args[0].dtype if is_like else usual):
            if dtype not in CASTS:
                raise Unsupported(f"a formula has no {dtype}")
            return f"{text}.{CASTS[dtype]}()"
        return text

    def _function(self, name: str, args: tuple[Passed, ...], kwargs: Passed) -> str:
        if name not in FUNCTIONS and find_kind(name):
            reason = f"a spec has {name} only as a layer, with fixed options"
            raise Unsupported(reason, "use the module of torch.nn instead")
        if name not in FUNCTIONS:
            how = f" with {', '.join(kwargs)}" if name in _PATTERNS else ""
            raise Unsupported(f"a spec has no {name}{how}", INSTEAD.get(name, ""))
        function = FUNCTIONS[name]
        wanted, written, by_position = parameters(function.signature), [], True
        if wanted[-1].variadic and len(args) >= len(wanted):
            args = *args[: len(wanted) - 1], variadic(args[len(wanted) - 1 :])
        given = dict(zip((each.name for each in wanted), args, strict=False)) | kwargs
        for each in wanted:
            value = given.pop(each.name, each.default)
            if value is REQUIRED:
                raise Unsupported(f"a formula's {name} needs its {each.name}")
            if value is None or value == each.default:
                by_position = False
                continue
            is_choice = isinstance(value, ByMode)
            if each.name == "dropout_p" and is_choice and value.in_eval == 0:
                value = value.in_training  # A formula turns it off in eval mode.
            items = value if each.variadic else [value]
            is_literal = each.kind in _STRUCTURAL and not is_computed(value)
            text = ", ".join(map(_literal if is_literal else self.operand, items))
            by_position &= each.default is REQUIRED or name == "arange"
            is_keyword = each.name == "dim" and bool(function.module)
            is_named = is_keyword or not (by_position or each.variadic)
            by_position &= not is_named
            written.append(f"{each.name}={text}" if is_named else text)
        unknown = [k for k, v in given.items() if v is not False]
        if unknown or len(args) > len(wanted):
            extra = unknown[0] if unknown else "further argument"
            raise Unsupported(f"a formula's {name} takes no {extra}")
        if function.module:
            return f"{name}({', '.join(written)})"
        return f"{written[0]}.{name}({', '.join(written[1:])})"

    def _index(self, at: Passed) -> str:
        if isinstance(at, slice):
            bounds = at.start, at.stop, *([at.step] if at.step else [])
            return ":".join(map(self._bound, bounds))
        if at is ... or (isinstance(at, int) and at < 0):
            return "..." if at is ... else str(at)
        return self.operand(at)

    def _bound(self, end: Passed) -> str:
        """A slice's end counts from the back only if it starts with a minus sign."""
        if type(end) is int and end < 0:
            return f"-{self.part(-end)}"
        return "" if end is None else self.operand(end)


def _traced_back(size: Passed) -> Passed:
    """The size as a number, or as that of an earlier tensor: an input's have names."""
    if isinstance(size, Arithmetic):
        left, right = _traced_back(size.left), _traced_back(size.right)
        if type(left) is type(right) is int and size.operator in ("*", "//"):
            return left * right if size.operator == "*" else left // right
        return Arithmetic(size.operator, left, right)
    if not (isinstance(size, AxisSize) and (call := size.tensor.made_by)):
        return size
    shape, axis = size.tensor.shape, size.axis
    source = call.args[0] if call.args else None
    is_last = axis == len(shape) - 1
    if call.name == "linear" and call.options is not None and is_last:
        return shape[axis]
    keeps_size = call.name in _KEEP_LEADING_SIZES and call.options is not None
    if keeps_size and isinstance(source, TracedTensor) and not is_last:
        return _traced_back(AxisSize(source, axis))
    if call.name == "chunk" and isinstance(source, TracedTensor):
        whole = _traced_back(AxisSize(source, axis))
        if type(whole) is int:
            return shape[axis]
        if call.given(2, "dim") in (-1, len(shape) - 1) and not is_last:
            return whole
    return size


def _literal(value: Passed) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)


def filled(template: str, parts: Mapping[str, object]) -> str:
    """The formula with its parts put in, and no more brackets than it needs."""

    class Fill(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.parse(str(parts.get(node.id, node.id)), mode="eval").body

    return unparsed(Fill().visit(ast.parse(template, mode="eval")))
