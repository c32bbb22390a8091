from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file, save_model

import fcgen
from fcgen.compiler.pipeline import compile_spec
from fcgen.errors import Refusal, UsageError
from fcgen.runtime.weights import load_weights, read_weights

TIED = """\
name: Tied
input: [4]
layers:
  - {name: first, linear: 4}
  - batch_norm
  - {name: second, linear: 4, tie: first}
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A model with a tied weight, whose spec lies in the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("tied.yaml").write_text(TIED)
    return fcgen.load("tied.yaml")()


def loaded(name):
    model = fcgen.load("tied.yaml")()
    load_weights(model, compile_spec("tied.yaml").require(), Path(name))
    return model.state_dict()


def without(state, dropped):
    return {key: value.clone() for key, value in state.items() if key != dropped}


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state,
        lambda state: {"epoch": 3, "model": state, "optimizer": {"state": {}}},
        lambda state: {f"_orig_mod.module.{k}": v for k, v in state.items()},
        lambda state: without(state, "first.weight"),
        lambda state: without(state, "second.weight"),
        lambda state: without(state, "bn1.num_batches_tracked"),
    ],
)
def test_checkpoints_load_as_people_save_them(saved, change):
    torch.save(change(saved.state_dict()), "w.pt")
    torch.testing.assert_close(loaded("w.pt"), saved.state_dict(), rtol=0, atol=0)


def test_safetensors_gives_both_names_of_a_tied_weight(saved):
    save_model(saved, "noted.safetensors")
    save_file(without(saved.state_dict(), "second.weight"), "plain.safetensors")
    state = dict(saved.state_dict())
    torch.testing.assert_close(read_weights(Path("noted.safetensors")), state)
    torch.testing.assert_close(loaded("plain.safetensors"), state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: without(s, "first.bias"), "it lacks first.bias"),
        (lambda s: s | {"extra": torch.ones(1)}, "the model has no extra"),
        (lambda s: s | {"first.bias": torch.ones(5)}, r"\(5,\) instead of \(4,\)"),
        (lambda s: s | {"second.weight": torch.ones(4, 4)}, "differ .* but are tied"),
        (lambda s: s | {"first.bias": torch.ones(4, device="meta")}, "does not fit"),
        (lambda s: {"model": s, "ema": s}, "it has model, ema"),
        (lambda s: list(s.values()), "is not a state dict"),
        (lambda s: torch.nn.Linear(2, 2), "such as a whole model"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(saved, change, message):
    torch.save(change(dict(saved.state_dict())), "w.pt")
    with pytest.raises(Refusal, match=message):
        loaded("w.pt")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_later_pickle_protocol_is_not_called_damage(saved, zipped):
    options = {"pickle_protocol": 4, "_use_new_zipfile_serialization": zipped}
    torch.save(saved.state_dict(), "w.pt", **options)
    with pytest.raises(Refusal, match="pickle protocol 4"):
        loaded("w.pt")


def test_the_rest_of_a_training_checkpoint_is_not_dropped_unasked(saved):
    torch.save({"epoch": 3, "model": saved.state_dict()}, "w.pt")
    with pytest.raises(Refusal, match="more than a state dict"):
        read_weights(Path("w.pt"))


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
def test_files_that_are_not_weights(saved, name):
    path = Path(name)
    with pytest.raises(UsageError, match="cannot open"):
        read_weights(path)
    torch.save(saved.state_dict(), "whole")
    for content in (b"", b"a,b\n1,2\n", Path("whole").read_bytes()[:500]):
        path.write_bytes(content)
        with pytest.raises(Refusal, match="damaged"):
            read_weights(path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Refusal, match="LFS pointer"):
        read_weights(path)
