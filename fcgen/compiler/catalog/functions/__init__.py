"""The functions that a tensor formula may call: one entry each."""

from fcgen.compiler.catalog.functions import (
    creation,
    elementwise,
    indexing,
    operators,
    products,
    reductions,
    resizing,
    selection,
    shaping,
)
from fcgen.compiler.catalog.functions.function import Function

_TOPICS = (
    elementwise,
    reductions,
    shaping,
    indexing,
    selection,
    resizing,
    products,
    creation,
)
FUNCTIONS: dict[str, Function] = {
    each.name: each for topic in _TOPICS for each in topic.FUNCTIONS
}
# By `Application.function`. Only "index" and "if" have no entry.
ENTRIES = FUNCTIONS | operators.OPERATORS | {"$add": operators.SUM_OF_RESULTS}

# `view` fails on some layouts of memory; `reshape` is a view wherever that can be.
SYNONYMS = {"view": "reshape", "concat": "cat", "bmm": "matmul", "mm": "matmul"}

# What to write for functions that people reach for, and that formulas do not have.
INSTEAD = {
    "max": "use amax(x, dim) along a dimension, maximum(a, b), or clamp(x, min=0)",
    "min": "use amin(x, dim) along a dimension, minimum(a, b), or clamp(x, max=0)",
    "dropout": "use the dropout layer, which is off in eval mode",
    "glu": "use the glu layer",
    "rrelu": "use the rrelu layer, which is not random in eval mode",
    "fill": "use full_like(x, value)",
    "outer": "write einsum('i,j->ij', a, b)",
    "randperm": "write rand(n).argsort()",
    "tensor": "put literal values under `tensors`, as a `value`",
    "len": "use x.shape[0]",
    **dict.fromkeys(("to", "type"), "use .float(), .long(), .bool() or .type_as(x)"),
    **dict.fromkeys(("add", "sub", "mul", "div"), "use the operators + - * /"),
}
