"""Casts from floats to floats, which matter only in a half-precision model."""

import torch

from fcgen.importer.record.graph import (
    ModuleTrace,
    Readers,
    TracedCall,
    TracedTensor,
    has_state,
)


def is_float_cast(call: TracedCall) -> bool:
    x = call.args[0] if call.args else None
    is_float = isinstance(x, TracedTensor) and x.dtype == torch.float32
    return is_float and call.name == "float"


def keep_cast(cast: TracedCall, trace: ModuleTrace, readers: Readers) -> bool:
    """Whether the spec must say it. A cast back down becomes `type_as`."""
    x, result = cast.args[0], cast.outputs[0]
    # A spec casts whatever goes into a layer with weights to the model's dtype.
    is_for_layers = all(
        each and each.module and not each.trace and has_state(each.module)
        for each in readers.get(result, ())
    )
    if result.is_wide is None:
        is_upcast = cast.function is torch.Tensor.float
    else:
        is_upcast = result.is_wide and not x.is_wide
    if is_upcast and is_for_layers:
        what = "this cast: a layer with weights works in the model's dtype"
        trace.left_out.append((what, cast.call_site))
    if is_upcast or is_for_layers:
        return not is_for_layers
    if x.is_wide and result.is_wide is False:
        floats = (each for each in trace.inputs if each.dtype == torch.float32)
        if narrow := next((each for each in floats if not each.is_wide), None):
            cast.name, cast.args = "type_as", (x, narrow)
            return True
    return False
