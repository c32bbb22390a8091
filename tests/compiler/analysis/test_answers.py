"""What analysis says of a network, against what its module does."""

import random

import pytest
import torch

from fcgen.compiler.analysis.axes import class_axis, origins, takes_channels_first
from fcgen.compiler.analysis.dataflow import Dataflow
from fcgen.compiler.analysis.modes import sample_mixer
from tests.compiler.lint.marked import spec
from tests.tools import class_of, compile_text

CONV = "conv1d: {out_channels: 5, kernel_size: 1}"


def network_of(text):
    return compile_text(text).require()


def draw_move(rng, rank):
    a, b = rng.randrange(1, rank), rng.randrange(1, rank)
    order = [0, *rng.sample(range(1, rank), rank - 1)]
    return rng.choice(
        [
            f"prev.transpose({a}, {b - rank})",
            f"prev.permute({order})",
            f"prev.unsqueeze({a})",
            f"prev.flatten({min(a, b)}, {max(a, b)})",
            f"prev.amax({a - rank})",
            f"prev[{':, ' * a}0]",
            f"prev[{':, ' * a}None, ..., :]",
            "prev[..., -1, None]",
            f"stack([prev, prev], {a})",
            f"unbind(prev, {a})[0]",
            "prev @ ones(prev.shape[-1], 7)",
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_an_axis_is_followed_to_where_its_values_land(seed):
    rng = random.Random(seed)
    sizes = rng.choices([2, 3], k=rng.randint(2, 4))
    text = spec(str(sizes), f"expr: '{draw_move(rng, len(sizes) + 1)}'")
    (last,) = Dataflow(network_of(text), training=True).outputs
    model, shape = class_of(text)(), (2, *sizes)
    found = origins(last)
    assert len(found) == last.rank and found[0] == 0
    for axis, origin in enumerate(found):
        if origin is not None:  # Number the items along it, and look for the numbers.
            x = (
                torch.arange(shape[origin]) + torch.zeros(shape).movedim(origin, -1)
            ).movedim(-1, origin)
            y = model(x).movedim(axis, -1).flatten(0, -2)
            assert (y == y[0]).all() and (y[0].diff() > 0).all()


@pytest.mark.parametrize(
    ("layers", "axis"),
    [
        ("linear: 5", 2),
        (f"{CONV}; relu", 1),
        ("linear: 5; expr: 2 * prev.mT; log_softmax: 1", 1),
        ("expr: 'input[:, None].expand(-1, 8, -1, -1)'; linear: 5; expr: prev.mean(2)", 2),
        ("flatten; linear: 10; reshape: [5, 2]; softmax: 1", 1),
        ("flatten; linear: 10; reshape: [5, 2]", None),
        ("relu", None),
        ("flatten", 1),
    ],
)  # fmt: skip
def test_class_axis(layers, axis):
    assert class_axis(network_of(spec("[3, 4]", layers))) == axis


@pytest.mark.parametrize(
    ("shape", "layers", "expected"),
    [
        ("[3, 8]", CONV, True),
        ("[3, 8]", f"expr: input / 255; {CONV}", True),
        ("[8, 3]", f"permute: [0, 2, 1]; {CONV}", False),
        ("[8, 3]", "lstm: 4", False),
        ("[3, 8, 8]", "flatten; linear: 2", True),
        ("[8, 8, 3]", "dropout; expr: 'prev.permute(0, 3, 1, 2)'; flatten", False),
    ],
)
def test_takes_channels_first(shape, layers, expected):
    assert takes_channels_first(network_of(spec(shape, layers))) == expected


@pytest.mark.parametrize(
    "layers",
    [
        "batch_norm",
        "batch_norm: {track_running_stats: false}",
        "softmax: 0",
        "expr: prev - prev.mean(0)",
        "expr: prev - prev.mean(0) if training else prev",
        "expr: prev if training else prev - prev.mean(0)",
        "expr: (prev.flip(0) if training else prev) - prev.mean(0)",
        "softmax: 0; expr: prev if training else input",
        "unflatten: {dim: 1, unflattened_size: [2, 2]}; flatten: {start_dim: 0, end_dim: 1}; expr: 'prev.reshape(batch, 4)'",
        "softmax: 0; {from: input, linear: 2}",
    ],
)
def test_sample_mixer(layers):
    text = spec("[4]", layers, "ignore: [samples-mix]")
    model, x = class_of(text)().eval(), torch.randn(6, 4)
    is_independent = torch.allclose(model(x)[:2], model(x[:2]), atol=1e-5)
    assert (sample_mixer(network_of(text)) is None) == is_independent
