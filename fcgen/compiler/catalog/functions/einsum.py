"""`einsum`: its equation, its shape and its cost."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import broadcast_sizes, one_dtype
from fcgen.compiler.catalog.functions.function import Call, Function
from fcgen.compiler.catalog.functions.operands import method
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import Size, product
from fcgen.compiler.symbolic.nodes import Binary, Index, Slice, Value
from fcgen.compiler.symbolic.nodes import call as call_code

_TERM = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
_EXAMPLE = "write a letter for each axis, the batch included, as in 'bi,io->bo'"


class Subscripts(NamedTuple):
    """A label for each axis: its letter, or under `...` its place from the right."""

    operands: tuple[tuple[str, ...], ...]
    result: tuple[str, ...]

    @property
    def only_multiplies(self) -> bool:
        """Whether it sums nothing and takes no diagonal, as an outer product."""
        return all(
            len(set(each).intersection(self.result)) == len(each)
            for each in self.operands
        )


def subscripts(equation: str, ranks: Sequence[int]) -> Subscripts:
    """Of an equation that the rule has accepted for operands of these ranks."""
    terms, result = _terms(equation)
    spans = [
        rank - len(term.replace("...", ""))
        for term, rank in zip(terms, ranks, strict=True)
    ]
    return Subscripts(tuple(map(_labels, terms, spans)), _labels(result, max(spans)))


def _terms(equation: str) -> tuple[list[str], str]:
    """Without `->`, the result has the letters that stand just once, in their order."""
    operands, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        counts = Counter(filter(str.isalpha, operands))
        result = "..." + "".join(sorted(each for each in counts if counts[each] == 1))
    return operands.split(","), result


def _labels(term: str, span: int) -> tuple[str, ...]:
    before, dots, after = term.partition("...")
    spanned = map(str, range(-span, 0)) if dots else ()
    return (*before, *spanned, *after)


def _check_equation(call: Call) -> None:
    equation = call["equation"]
    terms, result = _terms(equation)
    is_spaced = re.search(r"- +>|\. +\.", equation)
    if is_spaced or not all(re.fullmatch(_TERM, each) for each in (*terms, result)):
        raise call.problem("bad-argument", f"cannot read {equation!r}", _EXAMPLE)
    if len(terms) != len(call.tensors):
        message = f"has subscripts for {len(terms)} tensors, got {len(call.tensors)}"
        raise call.problem("bad-argument", message, _EXAMPLE)
    if len(terms) == 1:
        help = "for one tensor, use permute or sum"
        raise call.problem("bad-argument", "needs at least two tensors", help)
    for term, tensor in zip(terms, call.tensors, strict=True):
        letters = len(term.replace("...", ""))
        if letters > tensor.rank or (letters < tensor.rank and "..." not in term):
            message = f"names the axes {term!r} of {tensor}"
            raise call.problem("rank-mismatch", message, _EXAMPLE)
    for letter in result.replace("...", ""):
        if result.count(letter) > 1 or letter not in "".join(terms):
            raise call.problem(
                "bad-argument",
                f"cannot give the axis {letter} in {equation!r}",
                "after ->, write letters from before it, each just once",
            )


def _label_sizes(call: Call, labels: Subscripts) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for term, tensor in zip(labels.operands, call.tensors, strict=True):
        for label, size in zip(term, tensor.shape, strict=True):
            call.require(
                call.sizes.same(size, tensor.shape[term.index(label)]),
                partial("repeats {} for unequal sizes of {}".format, label, tensor),
                "a letter that stands twice takes a diagonal, so use another",
            )
            sizes[label] = broadcast_sizes(
                call, sizes.get(label, 1), size, partial(_axis_in_words, call, label)
            )
    return sizes


def _axis_in_words(call: Call, label: str) -> str:
    axis = f"the axis {label}" if label.isalpha() else "the axes under ..."
    return f"{axis} of {' and '.join(map(str, call.tensors))}"


def _multiply_adds(labels: Subscripts, sizes: Mapping[str, Size]) -> Size:
    """Pair by pair from the left. A pair that sums nothing is a `*`, which counts none."""
    total: Size = 0
    left = set(labels.operands[0])
    for number, right in enumerate(labels.operands[1:], start=2):
        needed_later = set(labels.result).union(*labels.operands[number:])
        summed = left.intersection(right) - needed_later
        left = left.union(right) & needed_later
        if summed:
            total += product(sizes[each] for each in sorted(left | summed))
    return total


def _einsum(call: Call) -> TensorType:
    _check_equation(call)
    dtype = one_dtype(call)
    labels = subscripts(call["equation"], [each.rank for each in call.tensors])
    sizes = _label_sizes(call, labels)
    for label, size in sizes.items():
        if has_batch(size) and label not in labels.result:
            call.mixes(f"sums over the batch, in {call['equation']!r}")
    call.site.add_cost(lambda: _multiply_adds(labels, sizes))
    codes = (each.code for each in call.tensors)
    call.code = call_code("torch.einsum", call["equation"], *codes)
    return TensorType(tuple(sizes[each] for each in labels.result), dtype)


def as_product(labels: Subscripts, codes: Sequence[Value]) -> Value:
    """An einsum that only multiplies, written with `*`."""
    factors = map(partial(_lined_up, labels.result), labels.operands, codes)
    return reduce(partial(Binary, "*"), factors)


def _lined_up(result: tuple[str, ...], term: tuple[str, ...], code: Value) -> Value:
    order = [term.index(each) for each in result if each in term]
    if order != sorted(order):
        code = method(code, "permute", *order)
    first = min(map(result.index, term), default=len(result))
    at = tuple(Slice(None, None, None) if x in term else None for x in result[first:])
    return Index(code, at) if None in at else code


EINSUM = Function(
    "einsum",
    "equation:text, *operands:tensors=None",
    _einsum,
    method=False,
    family=Family.EINSUM,
)
