from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import fcgen
from fcgen.cli import main

PAIR = """
name: Pair
inputs:
  mean: [seq, 3]
  tokens: {shape: [seq], dtype: int64}
layers:
  - {name: words, from: tokens, embedding: {num_embeddings: 5, embedding_dim: 3}}
  - {name: each, expr: "words + mean"}
  - {name: pooled, expr: "each.mean(1)"}
  - batch_norm
  - {name: linear, linear: 2}
outputs: [each, linear]
"""
EXPORT = ["export", "net.yaml", "--weights", "net.pt", "-o", "net.onnx"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(spec):
    Path("net.yaml").write_text(spec)
    model = fcgen.load("net.yaml")()
    torch.save(model.state_dict(), "net.pt")
    return model.eval()


@pytest.mark.skipif(torch.__version__ < "2.7", reason="it cannot export a batch norm")
def test_a_spec_keeps_its_names_and_its_free_sizes(capsys):
    model = saved(PAIR)
    assert main(EXPORT) == 0
    assert "tokens: int64 [batch, seq]" in capsys.readouterr().out
    onnx.checker.check_model("net.onnx", full_check=True)
    assert torch.__path__[0].encode() not in Path("net.onnx").read_bytes()
    session = onnxruntime.InferenceSession("net.onnx")
    assert [(each.name, each.shape) for each in session.get_outputs()] == [
        ("each", ["batch", "seq", 3]),
        ("linear", ["batch", 2]),
    ]
    for batch, seq in [(1, 1), (7, 11)]:
        mean, tokens = torch.randn(batch, seq, 3), torch.randint(5, (batch, seq))
        found = session.run(None, {"mean": mean.numpy(), "tokens": tokens.numpy()})
        for got, expected in zip(found, model(mean, tokens), strict=True):
            np.testing.assert_allclose(got, expected.detach(), atol=1e-5)


def test_an_export_that_disagrees_is_not_written(capsys):
    saved("{name: Noisy, input: [3], layers: [expr: 'prev + randn_like(prev)']}")
    assert main(EXPORT) == 1
    assert "is not what the model gives" in capsys.readouterr().err
    assert not Path("net.onnx").exists()


def test_a_wrong_argument_is_named_and_no_file_is_lost(capsys):
    saved(PAIR)
    Path("net.onnx").write_text("someone's model")
    for line, cause in [
        (EXPORT, "fcgen did not export"),
        ([*EXPORT[:-1], "net.pt"], "end its name in .onnx"),
        (["export", "net.yaml", "-o", "new.onnx"], "--weights"),
    ]:
        assert main(line) == 2 and cause in capsys.readouterr().err
    assert Path("net.onnx").read_text() == "someone's model"


def test_parametrized_weights_and_computed_tensors():
    model = saved("""
        name: Net
        input: [3]
        tensors:
          pairs: {expr: "tril_indices(4, 4, -1)", buffer: true, persistent: false}
        layers:
          - {name: first, linear: 4, parametrize: orthogonal}
          - expr: einsum('bi,bj->bij', prev, prev)[:, pairs[0], pairs[1]]
          - {linear: 4, parametrize: spectral_norm}
          - expr: (prev.tanh() @ first.weight).topk(2).values
          - {linear: 2, parametrize: weight_norm}
    """)
    assert main(EXPORT) == 0
    session, x = onnxruntime.InferenceSession("net.onnx"), torch.randn(5, 3)
    (output,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    torch.testing.assert_close(torch.from_numpy(output), model(x))


def test_an_export_that_holds_only_for_squares_is_not_written(capsys):
    Path("fold.py").write_text(
        "from torch import nn\n"
        "class Fold(nn.Module):\n"
        "    def forward(self, x): return x.mT if x.shape[1] == x.shape[2] else x\n"
    )
    layer = "module: {class: fold.Fold, output: [height, width]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(".")
        saved(f"{{name: Net, input: [height, width], layers: [{layer}]}}")
        assert main(EXPORT) == 1
    assert "--set height=N --set width=N" in capsys.readouterr().err
    assert not Path("net.onnx").exists()
