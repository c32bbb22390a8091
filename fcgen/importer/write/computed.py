"""Writing the formula of a tensor that a constructor computed."""

import json

from fcgen.compiler.pipeline import compile_bytes
from fcgen.importer.record.graph import (
    Passed,
    TracedCall,
    TracedTensor,
    Unsupported,
    map_leaves,
)
from fcgen.importer.write.entries import OptionValue
from fcgen.importer.write.formulas import FormulaTemplate, filled
from fcgen.importer.write.spellings import respell


def computed_options(tensor: TracedTensor) -> dict[str, OptionValue] | None:
    """A formula with its parts, or None if no valid formula makes these calls."""
    template = FormulaTemplate(lambda each: None)
    try:
        text = template.result(_respelt(tensor))
    except Unsupported:
        return None
    expr = filled(text, template.parts)
    spec = {"name": "Net", "input": 1, "layers": ["identity"]}
    spec["tensors"] = {"computed": {"expr": expr, "buffer": True}}
    is_valid = compile_bytes(json.dumps(spec).encode(), "spec.json").network
    return {"formula": text, **template.parts} if is_valid else None


def _respelt(given: Passed) -> Passed:
    """A copy of the tensor, made by calls in the spelling of formulas."""
    if not isinstance(given, TracedTensor) or given.made_by is None:
        return given
    made_by = given.made_by
    if made_by.name == "__setitem__":
        return _interleaved(given, made_by)
    args, kwargs = map_leaves(_respelt, (made_by.args, made_by.kwargs))
    call = TracedCall(made_by.name, args, kwargs, None, function=made_by.function)
    result = call.giving(given)
    result.varies, result.contents = given.varies, given.contents
    respell(call)
    return result


def _interleaved(table: TracedTensor, last: TracedCall) -> TracedTensor:
    """`table[:, 0::2] = a` and then `table[:, 1::2] = b`, as sines and cosines are set."""
    first = last.args[0].made_by
    if first.name == "__setitem__" and (_start(first), _start(last)) == (0, 1):
        halves = [_respelt(each.args[2]) for each in (first, last)]
        if all(isinstance(each, TracedTensor) for each in halves):
            pairs = TracedCall("stack", (halves, -1), {}, None).giving(table)
            return TracedCall("reshape", (pairs, table.shape), {}, None).giving(table)
    raise Unsupported("a formula assigns nothing")


def _start(assignment: TracedCall) -> int | None:
    """Where it starts, if it sets every second column."""
    index = assignment.args[1]
    last = index[-1] if isinstance(index, tuple) else index
    return (last.start or 0) if isinstance(last, slice) and last.step == 2 else None
