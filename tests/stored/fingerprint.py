"""A model's keys and outputs, on weights and inputs that need no random numbers."""

import zlib

import torch


def wave(shape, name):
    steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return (steps * 1.7 + zlib.crc32(name.encode()) % 100).sin().reshape(shape)


def inputs_of(types):
    inputs = []
    for at, (shape, dtype) in enumerate(types):
        values = wave([2, *shape], str(at))
        if dtype == "bool":
            values = (values > 0.5) & (torch.arange(shape[-1] if shape else 1) > 0)
        elif dtype != "float32":
            values = (values > 0) if shape else torch.ones(2)
        inputs.append(values.to(getattr(torch, dtype)))
    return inputs


def outputs_of(model, types):
    """A few values from all over each output."""
    with torch.no_grad():
        returned = model.eval()(*inputs_of(types))
    outputs = returned if isinstance(returned, tuple) else (returned,)
    flat = [out.flatten().double() for out in outputs]
    return [out[:: max(len(out) // 6, 1)].tolist() for out in flat]


def load_waves(model, shapes):
    """Load strictly a checkpoint that has these keys and shapes."""
    state = {key: wave(shape, key) / 3 for key, shape in shapes.items()}
    for key in state:
        if key.endswith("running_var"):
            state[key] += 1
    model.load_state_dict(state)
