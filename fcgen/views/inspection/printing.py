"""A trace as text or JSON: small tensors in full, large ones as statistics."""

import json
import math
import sys
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import torch
from torch import Tensor

from fcgen.compiler.resolve.network import Result
from fcgen.text import printable, width
from fcgen.views.inspection.tracing import LayerValues, Trace
from fcgen.views.notation import formula_text, is_sampled

MOST_VALUES = 64
_PIECE = 2**20  # Statistics are taken in float64, a piece at a time.
_LINE_LENGTH = 80


def _sample(values: Tensor, result: Result) -> Tensor:
    return values[0] if is_sampled(result.type) else values


def _statistics(values: Tensor) -> dict[str, float]:
    """Of the finite values, with a count of any others."""
    count = zeros = 0
    mean = squares = 0.0
    least, most = math.inf, -math.inf
    for piece in torch.split(values.flatten(), _PIECE):
        finite = piece.double().numpy()
        finite = finite[np.isfinite(finite)]
        if finite.size:
            shift, share = finite.mean() - mean, finite.size / (count + finite.size)
            squares += finite.var() * finite.size + shift**2 * count * share
            mean, count = mean + shift * share, count + finite.size
            least, most = min(least, finite.min()), max(most, finite.max())
            zeros += int((finite == 0).sum())
    found: dict[str, float] = {}
    if count:
        spread = math.sqrt(squares / count)
        found = {"min": least, "max": most, "mean": mean, "std": spread}
    return found | {"zeros": zeros, "not_finite": values.numel() - count}


def _numbers(values: Tensor, room: int) -> str:
    is_float = values.is_floating_point()
    array = (values.double() if is_float else values).numpy()
    largest = np.abs(array[np.isfinite(array)]).max(initial=0) if is_float else 0
    return np.array2string(
        array,
        max_line_width=room,
        precision=4,
        suppress_small=bool(largest >= 0.01),
        separator=", ",
        floatmode="fixed",
        threshold=sys.maxsize,
    )


def _lines(tensors: dict[str, Tensor], full: bool) -> Iterator[str]:
    shapes = {name: str(list(values.shape)) for name, values in tensors.items()}
    names_width, shapes_width = max(map(width, shapes)), max(map(len, shapes.values()))
    for name, values in tensors.items():
        space = " " * (names_width - width(name))
        start = f"  {printable(name)}{space}  {shapes[name]:<{shapes_width}}  "
        indent, room = " " * width(start), max(_LINE_LENGTH - width(start), 40)
        if full or values.numel() <= MOST_VALUES:
            rows = _numbers(values, room).split("\n")
        else:
            rows = _wrapped_statistics(values, room)
        yield start + rows[0]
        yield from (indent + row if row else "" for row in rows[1:])


def _wrapped_statistics(values: Tensor, room: int) -> list[str]:
    rows: list[str] = []
    for name, value in _statistics(values).items():
        if name in ("zeros", "not_finite"):
            if not value:
                continue
            text = f"{name.replace('_', ' ')} {value:,}"
        else:
            text = f"{name} {value:.4g}"
        if rows and len(rows[-1]) + 2 + len(text) <= room:
            rows[-1] += f"  {text}"
        else:
            rows.append(text)
    return rows


def _heading(step: LayerValues, before: Result | None) -> str:
    node = step.node
    is_inline = node.title == "expr"
    what = formula_text(node) if is_inline else node.title
    heading = what if what == node.path else f"{node.path}: {what}"
    if node.inputs and node.inputs != (before,):
        heading += f", from {', '.join(each.label for each in node.inputs)}"
    if node.reuses and node.form != "formula":
        heading += f", with the weights of {node.reuses}"
    if node.parametrization:
        heading += f", with {node.parametrization}"
    ties = (f", tied to {entry.shares}" for entry in node.stored if entry.shares)
    return heading + "".join(ties)


def _inputs(trace: Trace) -> dict[str, Tensor]:
    given = zip(trace.network.inputs, trace.inputs, strict=bool(trace.inputs))
    return {result.label: _sample(values, result) for result, values in given}


def _outputs(trace: Trace) -> dict[str, Tensor]:
    network = trace.network
    given = zip(
        network.output_names, network.outputs, trace.outputs, strict=bool(trace.inputs)
    )
    return {name: _sample(values, result) for name, result, values in given}


def write_text(trace: Trace, file: TextIO, full: bool = False) -> None:
    def section(heading: str, *groups: dict[str, Tensor]) -> None:
        tensors = {name: values for group in groups for name, values in group.items()}
        if tensors:
            print("", printable(heading), *_lines(tensors, full), sep="\n", file=file)

    network = trace.network
    print(printable(f"{network.name} in eval mode, with {trace.origin}"), file=file)
    section("Given", _inputs(trace))
    section("Tensors", trace.tensors)
    before = network.inputs[0]
    for step in trace.steps:
        if step.output is None:
            section(_heading(step, step.node.inputs[0]), step.stored)
            continue
        result = step.node.outputs[0]
        # The arrow keeps it apart from a custom module's parameter called `output`.
        output = {"→ output": _sample(step.output, result)}
        section(_heading(step, before), step.stored, output)
        before = result
    section("Returned", _outputs(trace))


def _plain(value: Any) -> Any:
    """JSON has no infinity or NaN, so those become text."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return (
        str(value) if isinstance(value, float) and not math.isfinite(value) else value
    )


def write_json(trace: Trace, file: TextIO, full: bool = False) -> None:
    def data(values: Tensor) -> dict[str, Any]:
        found = {"shape": list(values.shape), "statistics": _statistics(values)}
        is_shown = full or values.numel() <= MOST_VALUES
        return found | {"values": _plain(values.tolist()) if is_shown else None}

    def each(tensors: dict[str, Tensor]) -> dict[str, Any]:
        return {name: data(values) for name, values in tensors.items()}

    layers = [
        {
            "path": node.path,
            "type": node.title,
            "from": [result.label for result in node.inputs],
            "reuses": node.reuses,
            "state": each(stored),
            "output": None
            if output is None
            else data(_sample(output, node.outputs[0])),
        }
        for node, stored, output in trace.steps
    ]
    whole = {
        "name": trace.network.name,
        "inputs": each(_inputs(trace)),
        "tensors": each(trace.tensors),
        "layers": layers,
        "outputs": each(_outputs(trace)),
    }
    print(json.dumps(whole), file=file)
