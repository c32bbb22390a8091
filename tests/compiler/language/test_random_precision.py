"""Random specs in half precision and under autocast, against hand-written precision.

Hand-written code leaves integers to PyTorch, which makes them float32, and casts what
goes into a layer. FCGEN_PRECISION_SPECS=3000 makes it a long run.
"""

import copy
import json
import os
import random
import warnings
from collections import Counter

import torch

from fcgen.compiler.emit import render
from fcgen.runtime.loading import load_source
from tests.compiler.language.drawing import draw_spec
from tests.compiler.language.interpreter import Interpreter, TooLarge, value
from tests.compiler.language.test_random_specs import as_list, compiled

COUNT = int(os.environ.get("FCGEN_PRECISION_SPECS", "50"))
FREE = {"seq": 300, "height": 8, "wide": 9}
# Angles that half precision cannot hold, along the sequence where there is one.
PLACES = "0.37 * arange(3000, 3000 + prev.shape[1])"
ANGLES = {"expr": f"(prev.transpose(1, -1) + {PLACES}).transpose(1, -1)"}
WAVES = {"expr": "prev.sin()"}
UPCAST = {"expr": "prev.float() + 3000"}
DETOURS = [
    [ANGLES, WAVES],
    [UPCAST, {"expr": "prev - 3000"}],
    [ANGLES, "identity", {"dropout": 0.5}, WAVES],
    [{"sequential": [ANGLES]}, {"sequential": [WAVES]}],
    [ANGLES, {"expr": "prev + 1", "when": "flag"}, WAVES],
    [ANGLES, {"repeat": {"times": "depth", "layers": [{"expr": "prev + 1"}]}}, WAVES],
    [UPCAST, {"residual": [{"expr": "prev / 2"}]}, WAVES],
]


def with_detours(part, rng):
    """The spec, with steps that need precision put into some of its lists of layers."""
    if isinstance(part, list):
        return [with_detours(each, rng) for each in part]
    if not isinstance(part, dict):
        return part
    changed = {key: with_detours(each, rng) for key, each in part.items()}
    for key in ("layers", "sequential", "residual"):
        if key in changed and rng.random() < 0.7:
            at = rng.randint(0, len(changed[key]))
            changed[key][at:at] = rng.choice(DETOURS)
    return changed


def draw_inputs(spec):
    shape = value(spec.get("input") or spec["inputs"]["input"], spec["params"] | FREE)
    x = torch.randn(2, *shape).bfloat16().float()
    lengths = torch.randint(1, shape[0] + 1, (2,))
    masks = [torch.arange(shape[0]) >= lengths[:, None], lengths]
    return [x, *masks] if "inputs" in spec else [x]


def cast(tensors, dtype):
    return tuple(
        each.to(dtype) if torch.is_tensor(each) and each.is_floating_point() else each
        for each in tensors
    )


def by_hand(interpreter, inputs, dtype):
    interpreter = copy.deepcopy(interpreter)
    for module in interpreter.modules.values():
        module.to(dtype).register_forward_pre_hook(lambda _, args: cast(args, dtype))
    result = interpreter.block(interpreter.spec, {}, cast(inputs, dtype))
    return cast(as_list(result), dtype)


def distance(outputs, exact):
    pairs = zip(outputs, exact, strict=True)
    return max(((a - b).norm() / (b.norm() + 1)).item() for a, b in pairs)


def check(spec, outcomes):
    network = compiled(spec).network
    if not (network and compiled(spec, FREE).network):
        return
    torch.manual_seed(0)
    inputs, interpreter = draw_inputs(spec), Interpreter(spec)
    torch.manual_seed(0)
    exact = as_list(interpreter.block(spec, {}, inputs))
    torch.manual_seed(0)
    model = load_source(render(network, "net.json"), "Net")().eval()
    for dtype, low in (
        (torch.float32, torch.bfloat16),
        (torch.bfloat16, torch.bfloat16),
        (torch.float16, torch.float16),
    ):
        with torch.autocast("cpu", low, enabled=dtype != low):
            try:
                allowed = 4 * distance(by_hand(interpreter, inputs, dtype), exact)
            except RuntimeError:  # The CPU lacks some kernels in half precision.
                outcomes["PyTorch cannot"] += 1
                continue
            outputs = as_list(copy.deepcopy(model).to(dtype)(*cast(inputs, dtype)))
        assert dtype != low or {each.dtype for each in outputs} == {dtype}
        if allowed < 0.2:
            assert distance(outputs, exact) <= allowed + 8 * torch.finfo(low).eps, dtype
        outcomes["compared" if allowed < 0.2 else "ill-conditioned"] += 1


def test_random_specs_are_as_precise_as_by_hand():
    outcomes = Counter()
    for seed in range(COUNT):
        spec = with_detours(draw_spec(seed), random.Random(seed))
        try:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                check(spec, outcomes)
        except TooLarge:
            outcomes["too large"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(spec)}")
            raise
    print(outcomes)
    assert outcomes["compared"] > COUNT
