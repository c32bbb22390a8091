"""`frozen` holds a norm's running statistics, and `init` spares a padding row."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn

import fcgen
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

TRUNK = "[linear: 6, batch_norm, dropout: 0.1]"
FROZEN = {
    "a layer": "layers: [{batch_norm: , frozen: %s}",
    "a norm without parameters": "layers: [{batch_norm: {affine: false}, frozen: %s}",
    "a group": f"layers: [{{sequential: {TRUNK}, frozen: %s}}",
    "a residual": f"layers: [{{residual: {TRUNK}, frozen: %s}}",
    "a repeat": f"layers: [{{repeat: {{times: 2, layers: {TRUNK}}}, frozen: %s}}",
    "inside a repeat": "layers: [repeat: {times: 2, layers: [{batch_norm: , frozen: %s}]}",
    "an mlp": "layers: [{mlp: {hidden: [6], norm: batch_norm}, frozen: %s}",
    "a block": f"blocks: {{B: {{input: [6], layers: {TRUNK}}}}}, layers: [{{B: , frozen: %s}}",
    "an instance norm": "layers: [reshape: [2, 3], "
    "{instance_norm: {track_running_stats: true}, frozen: %s}, flatten",
}
STYLES = ["", "style: sequential,", "style: sequential, container: null,"]


def spec(name, style="", frozen="hold"):
    return (
        f"{{name: N, params: {{hold: true}}, ignore: [unused], input: [6], {style} "
        f"{FROZEN[name] % frozen}, linear: 3, batch_norm]}}"
    )


def moved(model):
    """For each norm, whether a forward pass changes its statistics."""
    before = copy.deepcopy(model.state_dict())
    model(torch.randn(8, 6) + 3)
    means = [key for key in before if key.endswith("running_mean")]
    return [not torch.equal(before[key], model.state_dict()[key]) for key in means]


def assert_held(model):
    *frozen, free = moved(model)
    assert (set(frozen), free) == ({False}, True)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", FROZEN)
def test_frozen_statistics_never_move(name, style):
    make = class_of(spec(name, style))
    model = make()
    assert_held(model)
    assert_held(model.eval().train())
    for part in model.modules():
        part.train()
    assert_held(model)
    assert all(each.training for each in model.modules() if type(each) is nn.Dropout)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_held(twin.eval().train())
        assert {*map(id, twin.modules())} == {
            id(each.train()) for each in twin.modules()
        }
    thawed = make(hold=False)
    assert all(moved(thawed))
    assert list(thawed.state_dict()) == list(model.state_dict())


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ["a layer", "a repeat", "a block"])
def test_only_the_parameters_can_be_frozen(name, style):
    text = spec(name, style, "parameters")
    model = class_of(text)()
    assert all(moved(model))
    trainable = sum(each.numel() for each in model.parameters() if each.requires_grad)
    assert trainable == compile_text(text).network.parameter_count(trainable=True) == 27


def test_another_process_can_open_a_frozen_sequential():
    model = class_of(spec("a layer", STYLES[2]))()
    check = "import pickle, sys; assert not pickle.load(sys.stdin.buffer).train()[0].training"
    subprocess.run([sys.executable, "-c", check], input=pickle.dumps(model), check=True)


@pytest.mark.parametrize("start", ["train", "eval"])
def test_fit_leaves_a_frozen_trunk_as_it_was(start):
    model = getattr(class_of(spec("a group"))(), start)()
    before = copy.deepcopy(model.sequential1.state_dict())
    head = model.linear1.weight.clone()
    fcgen.fit(model, torch.randn(64, 6) + 3, torch.randint(3, (64,)), epochs=2)
    torch.testing.assert_close(model.sequential1.state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(model.linear1.weight, head)


WORDS = "{name: N, params: {pad: 2}, input: {shape: [5], dtype: int64}, "
TABLE = "{num_embeddings: 3, embedding_dim: 2, padding_idx: pad}"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("kind", ["embedding", "embedding_bag"])
@pytest.mark.parametrize("init", ["{normal: {std: 0.5}}", "ones", "0.5"])
def test_init_leaves_the_padding_row_at_zero(init, kind, style):
    by_kind = f"init: {{{kind}: {{weight: {init}}}}}, layers: [{kind}: {TABLE}]}}"
    own = f"layers: [{{{kind}: {TABLE}, init: {{weight: {init}}}}}]}}"
    for text in (by_kind, own):
        for pad in (0, 2, -1):
            (weight,) = class_of(WORDS + style + text)(pad=pad).parameters()
            assert weight.any(dim=1).tolist() == [row != pad % 3 for row in range(3)]


@pytest.mark.parametrize(
    ("init", "is_zero"),
    [
        ("{}", True),
        ("{weight: ones}", True),
        ("{weight: [[1, 2], [3, 4], [5, 6]]}", False),
    ],
)
def test_a_tie_leaves_the_padding_row_at_zero_unless_it_is_a_literal(init, is_zero):
    model = class_of(
        WORDS
        + f"""layers: [
        {{name: a, embedding: {{num_embeddings: 3, embedding_dim: 2}}, init: {init}}},
        {{name: b, from: input, embedding: {TABLE}, tie: a}}, add: [a, b]]}}"""
    )()
    assert model.b.weight is model.a.weight
    assert model.b.weight.any(dim=1).tolist() == [True, True, not is_zero]


def test_literal_values_fill_the_padding_row():
    rows = [[1, 2], [3, 4], [5, 6]]
    text = WORDS + f"layers: [{{embedding: {TABLE}, init: {{weight: {rows}}}}}]}}"
    assert class_of(text)().embedding1.weight.tolist() == rows


def test_the_code_is_clean(tmp_path):
    texts = [spec(name, style) for name in FROZEN for style in STYLES]
    texts += [WORDS + f"layers: [{{embedding: {TABLE}, init: {{weight: ones}}}}]}}"]
    for number, text in enumerate(texts):
        (tmp_path / f"net{number}.py").write_text(source_of(text))
    check_with_ruff_and_mypy(tmp_path)
