"""The words and figures of a summary for people, before they are laid out."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Network, Node, Stored
from fcgen.compiler.resolve.plan import MethodPlan
from fcgen.compiler.symbolic import Size, show
from fcgen.compiler.symbolic.nodes import symbols_in
from fcgen.text import listed, width
from fcgen.views.notation import is_sampled, shape_text, size_text
from fcgen.views.outline import Part, depth_that_fits, outline
from fcgen.views.summary.counts import BYTES_EACH, Counts, Tally, total

GAP = "  "
FIRST_FIGURE = 3  # Columns from this one on hold figures, and are set right.
_MOST_ROWS = 60  # when no depth is asked for
_MOST_TIES = 5
_LONGEST_FORMULA = 50


class Row(NamedTuple):
    name: str  # after the lines of the tree
    type: str
    output: str
    parameters: str = ""
    multiply_adds: str = ""


HEADINGS = Row("Layer", "Type", "Output", "Parameters", "Multiply-adds")


class Table:
    def __init__(self, network: Network, depth: int | None) -> None:
        self.network, self.tally = network, Tally()
        self.counts = self.tally(network.root)
        parts = outline(network, self._traits)
        self.depth = depth or depth_that_fits(parts, _MOST_ROWS, count_open=True)
        self._is_cut = self._has_passes = self._has_whole_shapes = False
        self.rows = [HEADINGS]
        for each in network.inputs:
            kind = "optional input" if each in network.optional_inputs else "input"
            self.rows.append(Row(each.label, kind, self._shape(each.type)))
        self.rows += self._rows(network.root, parts, 1, "")

    @property
    def is_counted(self) -> bool:
        """Whether the multiply-adds are plain numbers."""
        return isinstance(self.counts.multiply_adds, int)

    def cells(self, room: int) -> list[list[str]]:
        """Formulas for multiply-adds get their column only where there is room for it."""
        cells = list(map(list, self.rows))
        if self.is_counted or total_width(column_widths(cells)) <= room:
            return cells
        return [row[:-1] for row in cells]

    def _traits(self, node: Node) -> Hashable:
        return tuple(each.type for each in node.outputs), self.tally(node)

    def _shape(self, type_: TensorType) -> str:
        self._has_whole_shapes |= not is_sampled(type_)
        return shape_text(type_)

    def _rows(
        self, owner: Node, parts: list[Part], level: int, stem: str
    ) -> Iterator[Row]:
        entries: list[Stored | Part] = [*owner.stored, *parts]
        for number, entry in enumerate(entries, 1):
            twig, below = ("└ ", "  ") if number == len(entries) else ("├ ", "│ ")
            twig, below = (twig, below) if level > 1 else ("", "")
            if isinstance(entry, Stored):
                yield self._tensor(entry, stem + twig)
                continue
            yield self._layer(entry, stem + twig)
            if entry.children and level < self.depth:
                self._has_passes |= entry.times > 1
                yield from self._rows(
                    entry.node, entry.children, level + 1, stem + below
                )
            elif entry.children:
                self._is_cut = True

    def _tensor(self, entry: Stored, branch: str) -> Row:
        name = branch + entry.key.rpartition(".")[2]
        shape = self._shape(TensorType(entry.shape, entry.dtype))
        if entry.buffer:
            kind = "buffer" if entry.unsaved is None else "buffer, not persistent"
            return Row(name, kind, shape)
        kind = "parameter, frozen" if entry.frozen else "parameter"
        return Row(name, kind, shape, f"{entry.size:,}")

    def _layer(self, part: Part, branch: str) -> Row:
        node = part.node
        counts = total(map(self.tally, part.copies[: part.times]))
        marks = {
            "skipped": node.form == "skipped",
            f"only with {' and '.join(x.label for x in node.needs)}": node.needs,
            "reused": node.reuses and node.form not in ("formula", "skipped"),
            "tied": any(entry.shares for entry in node.stored),
            node.parametrization: node.parametrization,
            "frozen": counts.parameters and not counts.trainable,
        }
        applying = [mark for mark, applies in marks.items() if applies]
        return Row(
            branch + part.name,
            ", ".join([part.counted_title, *applying]),
            ", ".join(self._shape(each.type) for each in node.outputs),
            _figure(counts.parameters, counts, ""),
            _figure(counts.multiply_adds, counts, ""),
        )

    def totals(self) -> list[tuple[str, str]]:
        counts, network = self.counts, self.network
        returned = zip(network.output_names, network.outputs, strict=True)
        is_named = network.has_named_outputs
        outputs = (
            (f"{name} " if is_named else "") + shape_text(result.type)
            for name, result in returned
        )
        frozen = counts.parameters - counts.trainable
        shares = f" ({counts.trainable:,} trainable, {frozen:,} frozen)"
        size = f"{_bytes(counts.parameters * BYTES_EACH)} in float32"
        lines = {
            "Outputs" if is_named else "Output": ", ".join(outputs),
            "Methods": "; ".join(map(_signature, network.definition.plan.methods)),
            "Parameters": _figure(counts.parameters, counts) + shares,
            "Buffers": f"{counts.buffers:,}" if counts.buffers else "",
            "Weights": f"at least {size}" if counts.has_custom else size,
            "Multiply-adds": self._cost(),
            "Requires": "; ".join(network.requirements),
        }
        return [(name, text) for name, text in lines.items() if text]

    def _cost(self) -> str:
        text = _figure(self.counts.multiply_adds, self.counts)
        if self.is_counted or len(text) <= _LONGEST_FORMULA:
            return text
        sizes = sorted(map(show, symbols_in(self.counts.multiply_adds)))
        return f"depend on {' and '.join(sizes)}"

    def notes(self) -> list[str]:
        network = self.network
        notes = ["Shapes and multiply-adds are for one sample."]
        if self._has_whole_shapes:
            notes.append("A shape in round brackets is whole: no batch is implied.")
        if self._has_passes:
            notes.append("A row with × counts every pass; the rows in it show one.")
        ties = [f"{e.key} is {e.shares}" for e in network.state() if e.shares]
        if ties:
            notes.append(f"Counted once: {listed(ties, _MOST_TIES)}.")
        if self.counts.has_custom:
            notes.append("A ? stands for custom modules, whose counts are unknown.")
        if free := network.free_sizes:
            flags = " ".join(f"--set {size}=N" for size in free)
            notes.append(f"For plain numbers, add {flags}.")
        if self._is_cut:
            notes.append(f"To open the next level, add --depth {self.depth + 1}.")
        return notes


def column_widths(cells: list[list[str]]) -> list[int]:
    return [max(map(width, set(column))) for column in zip(*cells, strict=True)]


def total_width(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _signature(method: MethodPlan) -> str:
    takes, gives = (
        ", ".join(ref.name for ref in side) for side in (method.inputs, method.outputs)
    )
    return f"{method.name.value}({takes}) -> {gives}"


def _figure(value: Size | None, counts: Counts, zero: str = "0") -> str:
    if value is None:
        return "too many"
    text = f"{value:,}" if isinstance(value, int) else size_text(value)
    if counts.has_custom:
        return "?" if text == "0" else f"{text} + ?"
    return zero if text == "0" else text


def _bytes(count: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 2**power:
            return f"{count / 2**power:,.1f} {unit}"
    return f"{count} bytes"
