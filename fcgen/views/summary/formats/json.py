"""For scripts: the summary as JSON. Nothing is folded unless a depth is given."""

import json
from typing import TextIO

from fcgen.compiler.resolve.network import Network, Result
from fcgen.compiler.symbolic import Expr, Size, show
from fcgen.views.outline import Part, outline
from fcgen.views.summary.counts import BYTES_EACH, Counts, Tally


def write(network: Network, depth: int | None, stream: TextIO) -> None:
    tally = Tally()

    def layer(part: Part, level: int) -> dict[str, object]:
        node = part.node
        children = part.children if level != depth else []
        return {
            "path": node.path,
            "type": node.title if node.form == "custom" else part.title,
            "form": node.form,
            "outputs": _shapes(node.outputs),
            **_counts(tally(node)),
            "tied": {each.key: each.shares for each in node.stored if each.shares},
            "reuses": node.reuses,
            "layers": [layer(child, level + 1) for child in children],
        }

    counts = tally(network.root)
    summary = {
        "name": network.name,
        "inputs": _shapes(network.inputs),
        "outputs": _shapes(network.outputs),
        **_interface(network),
        **_counts(counts),
        "known_parameters": counts.parameters,
        "parameter_bytes": _known(counts, counts.parameters * BYTES_EACH),
        "buffers": _known(counts, counts.buffers),
        "requirements": network.requirements,
        "layers": [layer(part, 1) for part in outline(network, None)],
    }
    print(json.dumps(summary, indent=2), file=stream)


def _interface(network: Network) -> dict[str, object]:
    """The keys that only some networks have."""
    found: dict[str, object] = {
        "optional_inputs": [each.label for each in network.optional_inputs],
        "output_names": network.output_fields,
        "methods": {
            name: {"inputs": _shapes(each.inputs), "outputs": _shapes(each.outputs)}
            for name, each in network.methods.items()
        },
    }
    return {key: value for key, value in found.items() if value}


def _size(size: Size | None) -> int | str | None:
    return show(size) if isinstance(size, Expr) else size


def _shapes(results: tuple[Result, ...]) -> list[list[int | str | None]]:
    return [list(map(_size, each.type.sample_shape)) for each in results]


def _known(counts: Counts, value: Size | None) -> int | str | None:
    return None if counts.has_custom else _size(value)


def _counts(counts: Counts) -> dict[str, object]:
    return {
        "parameters": _known(counts, counts.parameters),
        "trainable": _known(counts, counts.trainable),
        "frozen": _known(counts, counts.parameters - counts.trainable),
        "multiply_adds": _known(counts, counts.multiply_adds),
    }
