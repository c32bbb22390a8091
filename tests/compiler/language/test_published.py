"""Published networks that the gallery lacks, held against their known sizes."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_spec
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import symbols_in
from fcgen.runtime.loading import load_source
from tests.tools import check_with_ruff_and_mypy

FOLDER = Path(__file__).parent / "published"
LLAMA = {"vocab": 11, "dim": 24, "depth": 2, "heads": 6, "kv_heads": 2, "hidden": 10}
# The published parameter count, and smaller arguments to run with.
NETWORKS = {
    "vit": (86_567_656, {"image_size": 20, "patch": 8, "width": 12, "depth": 2}),
    "mobilenet_v2": (
        3_504_872,
        {"stages": [[1, 32, 2, 1], [2, 8, 0, 2], [3, 8, 2, 2]]},
    ),
    "densenet": (7_978_856, {"growth": 3, "depths": [2, 0, 3]}),
    "llama": (1_100_048_384, LLAMA),
    "nerf": (595_844, {"width": 8, "depth": 3, "skip": 1}),
    "dcgan": (3_576_704, {"latent": 5, "width": 2}),
}


def source(name):
    network = compile_spec(FOLDER / f"{name}.yaml").require()
    return render(network, name), network.name


def build(name, **arguments):
    return load_source(*source(name))(**arguments)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_count_is_the_published_one(name):
    with torch.device("meta"):
        model = build(name)
    assert sum(p.numel() for p in model.parameters()) == NETWORKS[name][0]


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.iterdir()))
def test_it_runs_with_the_reported_shapes(name):
    arguments = NETWORKS[name][1] if name in NETWORKS else {}
    compiled = compile_spec(FOLDER / f"{name}.yaml", arguments)
    assert compiled.diagnostics == []
    network, model = compiled.network, build(name, **arguments)

    def shape(result):
        free = dict.fromkeys(symbols_in(result.type.shape), 5)
        return substitute(result.type.shape, free)

    inputs = [
        torch.ones(shape(each), dtype=getattr(torch, each.type.dtype))
        for each in network.inputs
    ]
    outputs = model(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    assert [out.shape for out in outputs] == list(map(shape, network.outputs))
    assert network.parameter_count() == sum(p.numel() for p in model.parameters())


def test_llama_is_a_decoder_with_rotations_and_shared_heads():
    model, tokens = build("llama", **LLAMA), torch.randint(11, (2, 7))
    angles = torch.outer(torch.arange(7.0), torch.tensor([1.0, 0.01]))
    turns = torch.polar(torch.ones(7, 2), angles)

    def norm(x):
        return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt()

    def head(x, number, rotated=True):
        x = x[..., 4 * number : 4 * number + 4]
        z = torch.complex(x[..., :2], x[..., 2:]) * turns
        return torch.cat([z.real, z.imag], -1) if rotated else x

    x = model.embed.weight[tokens]
    for block in model.decoder:
        a, f, heads = block.attention, block.feed_forward, []
        q, k, v = a.wq(norm(x)), a.wk(norm(x)), a.wv(norm(x))
        for number in range(6):
            scores = head(q, number) @ head(k, number // 3).mT / 2
            scores = scores + torch.full((7, 7), -torch.inf).triu(1)
            heads.append(scores.softmax(-1) @ head(v, number // 3, rotated=False))
        x = x + a.wo(torch.cat(heads, -1))
        x = x + f.down(F.silu(f.gate(norm(x))) * f.up(norm(x)))
    torch.testing.assert_close(model(tokens), model.head(norm(x)))


def test_nerf_reads_its_encoded_position_again_at_the_sixth_layer():
    model, position, direction = build("nerf"), torch.rand(4, 3), torch.rand(4, 3)

    def encode(x, bands):
        waves = [
            f(x * 2**band) for band in range(bands) for f in (torch.sin, torch.cos)
        ]
        return torch.cat([x, *waves], 1)

    x = encoded = encode(position, 10)
    for number, block in enumerate(model.trunk):
        x = block.linear1(torch.cat([encoded, x], 1) if number == 5 else x).relu()
    seen = torch.cat([model.feature(x), encode(direction, 4)], 1)
    colour = model.linear4(model.linear3(seen).relu()).sigmoid()
    expected = colour, model.linear1(x).relu()
    torch.testing.assert_close(model(position, direction), expected)


def test_the_code_is_clean(tmp_path):
    for path in FOLDER.iterdir():
        text, _ = source(path.stem)
        assert max(map(len, text.splitlines())) <= 88
        (tmp_path / f"{path.stem}.py").write_text(text)
    check_with_ruff_and_mypy(tmp_path)
    # Its `when` rules the clash out.
    assert "one shape" not in source("mobilenet_v2")[0]
