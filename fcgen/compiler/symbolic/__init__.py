"""Expressions: one parser, one algebra and one printer for sizes and formulas."""

from fcgen.compiler.symbolic.algebra import (
    all_of,
    any_of,
    choose,
    equal,
    invert,
    maximum,
    minimum,
    operate,
    product,
)
from fcgen.compiler.symbolic.nodes import BATCH, Condition, Expr, Size, Value, is_free
from fcgen.compiler.symbolic.printer import show, show_shape

__all__ = [
    "BATCH",
    "Condition",
    "Expr",
    "Size",
    "Value",
    "all_of",
    "any_of",
    "choose",
    "equal",
    "invert",
    "is_free",
    "maximum",
    "minimum",
    "operate",
    "product",
    "show",
    "show_shape",
]
