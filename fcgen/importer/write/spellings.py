"""PyTorch has many ways to write one operation: `x.div_(2)`, `x / 2`. This picks one."""

import torch

from fcgen.compiler.catalog.functions import SYNONYMS
from fcgen.importer.record.graph import AxisSize, Passed, TracedCall, TracedTensor

_SPELLINGS = {
    **SYNONYMS,
    **dict.fromkeys(("div", "divide", "true_divide"), "truediv"),
    "multiply": "mul",
    "subtract": "sub",
    "negative": "neg",
    "t": "T",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "concatenate": "cat",
    "logical_not": "invert",
    **dict.fromkeys(("bitwise_and", "iand"), "and"),
    **dict.fromkeys(("bitwise_or", "ior"), "or"),
    "data": "detach",
    "swapaxes": "transpose",
    "clamp_min": "clamp",
    "log_sigmoid": "logsigmoid",
    "special_erf": "erf",
    "_threshold": "threshold",
    "linalg_vector_norm": "norm",
    "bitwise_not": "invert",
}
_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "ord": "p"}
_IDLE_KEYWORDS = {"device", "inplace", "memory_format", "non_blocking", "_stacklevel"}
_IDLE_KEYWORDS |= {"requires_grad"}
_REFLECTED = {"rsub", "rdiv", "rtruediv", "rpow", "rfloordiv", "rmod", "rmatmul"}
CASTS = {torch.float32: "float", torch.int64: "long", torch.int32: "int"}
CASTS |= {torch.bool: "bool"}


def respell(call: TracedCall) -> None:
    name = call.name
    name = name[2:-2] if name.startswith("__") else name.removesuffix("_")
    if name in _REFLECTED:
        name, call.args = name[1:], call.args[::-1]
    name, args = _SPELLINGS.get(name, name), call.args
    kwargs = {_KEYWORDS.get(key, key): value for key, value in call.kwargs.items()}
    for key in _IDLE_KEYWORDS:
        kwargs.pop(key, None)
    for key in ("input", "tensors", "other", "dims", "shape"):
        position = 0 if key in ("input", "tensors") else 1
        if key in kwargs and len(args) == position:
            args = *args, kwargs.pop(key)
    result = call.outputs[0] if call.outputs else None
    x = args[0] if args and isinstance(args[0], TracedTensor) else None
    if name in ("max", "min") and x:
        is_pair = len(args) > 1 and isinstance(args[1], TracedTensor)
        name = f"{name}imum" if is_pair else f"a{name}"
    elif name in ("to", "type", "type_as", "cpu", "as_tensor") and x and result:
        name, args, kwargs = CASTS.get(result.dtype, f"to {result.dtype}"), (x,), {}
    elif name == "view_as" and args[0] is args[1]:
        name, args = "identity", args[:1]
    elif name in ("view_as", "reshape_as") and isinstance(args[1], TracedTensor):
        axes = range(1, len(args[1].shape))
        name, args = "reshape", (x, -1, *(AxisSize(args[1], i) for i in axes))
    elif name in ("column_stack", "hstack") and all(len(t.shape) > 1 for t in args[0]):
        name, args = "cat", (args[0], 1)
    elif name == "arange" and all(type(x) is not float or x.is_integer() for x in args):
        if any(type(x) is float for x in args):  # A formula counts in integers.
            kwargs["dtype"] = kwargs.get("dtype") or torch.float32
        args = tuple(int(x) if type(x) is float else x for x in args)
    elif name in ("new_zeros", "new_ones"):
        name, args = name[4:], args[1:]
    elif name == "squeeze" and x and len(args) == 1 and not kwargs:
        axes_of_one = tuple(i for i, size in enumerate(x.shape) if size == 1)
        args = x, axes_of_one[0] if len(axes_of_one) == 1 else axes_of_one
    elif name == "where" and call.function is torch.Tensor.where:
        args = args[1], args[0], *args[2:]
    elif name in ("std", "var"):
        kwargs |= dict(zip(("unbiased", "keepdim"), args[2:], strict=False))
        args = args[:2]
    elif name == "norm" and kwargs.get("p") == "fro":
        kwargs["p"] = 2
    call.name, call.args, call.kwargs = name, args, kwargs


def variadic(args: tuple[Passed, ...]) -> tuple[Passed, ...]:
    """The items of `f(1, 2)` and of `f((1, 2))` alike."""
    is_listed = len(args) == 1 and isinstance(args[0], tuple | list)
    return tuple(args[0]) if is_listed else args
