import os
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, load_model, save_file, save_model

import fcgen
from fcgen.evolve.compare.verdict import Pair
from tests.evolve.test_verdicts import CHAIN, EDITS, GAIN, NAMED, TIED, TWO
from tests.tools import ROOT

RENAMED = NAMED.replace("name: a", "name: first")


def trained(spec="old.yaml", **params):
    model = fcgen.load(spec)(**params).eval()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 10)
    return model


def assert_same_outputs(old, state, shape=(3, 4), **params):
    new, x = fcgen.load("new.yaml")(**params).eval(), torch.randn(shape)
    new.load_state_dict(state)
    assert torch.equal(new(x), old(x))


@pytest.mark.parametrize(
    "edit",
    [
        *EDITS["renamed"].values(),
        EDITS["different"]["swapped names"],
        EDITS["compatible"]["a comment"],
    ],
)
def test_migrated_weights_compute_the_same(write, migrate, edit):
    write(edit[0], edit[0].replace(*edit[1:]))
    torch.save((old := trained()).state_dict(), "w.pt")
    assert migrate().status == 0
    assert migrate("w.pt", "out.safetensors").status == 0
    assert_same_outputs(old, torch.load("out.pt"))
    assert_same_outputs(old, load_file("out.safetensors"))


def test_keys_that_shift_onto_each_other(write, migrate):
    old = "style: sequential\nlayers: [linear: 4, batch_norm, batch_norm, linear: 4]"
    write(old, old.replace("[linear", "[dropout, linear"))
    torch.save((model := trained()).state_dict(), "w.pt")
    assert "layers.1.running_var -> layers.2.running_var\n" in migrate().out
    assert_same_outputs(model, torch.load("out.pt"))


def test_set_gives_the_params_of_training(write, migrate):
    old = "params: {hidden: [4]}\nlayers: [mlp: hidden, linear: 2]"
    write(old, "style: sequential\n" + old)
    torch.save((model := trained(hidden=[3, 5])).state_dict(), "w.pt")
    status, _, err = migrate()
    assert (status, "--set" in err) == (1, True)
    assert migrate("w.pt", "out.pt", "--set", "hiden=[3, 5]").status == 2
    assert migrate("w.pt", "out.pt", "--set", "hidden=[3, 5]").status == 0
    assert_same_outputs(model, torch.load("out.pt"), hidden=[3, 5])


def test_dtypes_prefixes_notes_and_privacy_are_kept(write, migrate):
    write(NAMED, RENAMED)
    state = {f"module.{k}": v.bfloat16() for k, v in trained().state_dict().items()}
    save_file(state, "w.safetensors", {"epoch": "3"})
    os.chmod("w.safetensors", 0o600)
    assert migrate("w.safetensors", "out.safetensors").status == 0
    with safe_open("out.safetensors", "pt") as file:
        assert file.metadata() == {"epoch": "3"}
        moved = file.get_tensor("module.first.weight")
    torch.testing.assert_close(moved, state["module.a.weight"], rtol=0, atol=0)
    assert os.stat("out.safetensors").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("new", [TIED.replace(": a", ": z"), NAMED])
def test_a_tied_weight_saved_under_one_name(write, migrate, new):
    write(TIED, new)
    save_model(old := trained(), "w.safetensors")
    assert migrate("w.safetensors", "out.safetensors").status == 0
    load_model(model := trained("new.yaml"), "out.safetensors")
    assert_same_outputs(old, model.state_dict())


def test_untied_weights_stop_sharing_memory(write, migrate):
    write(TIED, NAMED)
    torch.save(trained().state_dict(), "w.pt")
    migrate()
    state = torch.load("out.pt")
    assert state["a.weight"].data_ptr() != state["b.weight"].data_ptr()


@pytest.mark.parametrize(
    ("name", "layer", "params"),
    [
        ("gpt2", "ln_f", {"vocab_size": 11, "context": 6, "width": 12, "depth": 2}),
        ("unet", "head", {"base": 2}),
        ("lstm_language_model", "", {}),
        ("vae", "", {}),
        ("ppo_agent", "", {}),
        ("wide_and_deep", "", {}),
    ],
)
def test_gallery_models_find_inputs_to_be_proved_on(
    write, migrate, name, layer, params
):
    text = (ROOT / f"specs/{name}.yaml").read_text()
    text = text[text.index("name:") :]
    write(text, text.replace(f"name: {layer}", "name: last") if layer else text)
    torch.save(trained(**params).state_dict(), "w.pt")
    status, out, err = migrate(
        "w.pt", "out.pt", *(f"--set={k}={v}" for k, v in params.items())
    )
    assert status == 0, err
    assert (f"{layer}.weight -> last.weight" in out) == bool(layer)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (NAMED, RENAMED.replace("relu", "tanh"), "do not compute the same"),
        (NAMED, TIED, "would have to be both"),
        (TWO + "]\noutputs: [a, b]", TWO + "]\noutputs: [b, a]", "changed places"),
        (TWO + "]", "layers: [{name: b, linear: 4}]", "would be lost"),
        (
            TWO + ", {name: c, from: input, linear: 2}]",
            TWO.replace("name: a", "name: p").replace("name: b", "name: q")
            + ", {name: c, from: input, linear: 2}]",
            "no old key is sure",
        ),
        (GAIN, GAIN.replace("size: 4", "size: 1"), "do not compute the same"),
        (
            *["layers: [linear: 4, module: {class: tests.evolve.custom.Forgetful}]"]
            * 2,
            "other outputs",
        ),
        (*["layers: [linear: 4, expr: log(-1 - abs(prev))]"] * 2, "no finite value"),
    ],
)
def test_it_refuses_what_is_not_certain(write, migrate, old, new, said):
    write(old, new)
    torch.save(trained().state_dict(), "w.pt")
    status, out, err = migrate()
    assert (status, out, said in err) == (1, "", True)


@pytest.mark.parametrize("end", ["", ", expr: input + 3e-5 * prev"])
def test_the_proof_catches_a_wrong_mapping(write, migrate, monkeypatch, end):
    spec = f"layers: [{{name: a, linear: 4}}, relu, {{name: b, linear: 4}}{end}]"
    write(spec, spec)
    torch.manual_seed(0)
    torch.save(trained().state_dict(), "w.pt")
    crossed = {
        f"{a}.{p}": f"{b}.{p}" for a, b in ("ab", "ba") for p in ("weight", "bias")
    }
    monkeypatch.setattr(Pair, "mapping", lambda self: crossed)
    assert "other outputs" in migrate().err


def test_it_never_overwrites_and_takes_only_the_old_weights(write, migrate):
    write(CHAIN, NAMED)
    torch.save(trained().state_dict(), "w.pt")
    assert migrate().status == 0
    for out in ("w.pt", "out.pt"):
        assert "never overwrites" in migrate("w.pt", out).err
    assert "does not fit" in migrate("out.pt", "twice.pt").err
    assert migrate("w.pt", "out.onnx").status == migrate("gone.pt", "x.pt").status == 2
    torch.save({"model": trained().state_dict(), "epoch": 3}, "all.pt")
    assert "--key model" in migrate("all.pt", "x.pt").err


def test_weights_inside_a_training_checkpoint_and_a_wrapper(write, migrate):
    write(NAMED, RENAMED)
    old = trained()
    state = {f"model.{k}": v for k, v in old.state_dict().items()}
    torch.save({"state_dict": state | {"loss.w": torch.ones(2)}, "epoch": 3}, "w.pt")
    save_file(state, "w.safetensors")

    def refusal(*options):
        return migrate("w.pt", "out.pt", *options).err

    assert "did you mean state_dict?" in refusal("--key=statedict")
    assert "no state dict under epoch" in refusal("--key=epoch")
    assert "did you mean model.?" in refusal("--key=state_dict", "--prefix=modle.")
    assert "--prefix" in migrate("w.safetensors", "out.pt", "--key=model").err
    status, _, err = migrate("w.pt", "out.pt", "--key=state_dict", "--prefix=model.")
    assert (status, "loss.w" in err) == (0, True)
    assert_same_outputs(old, torch.load("out.pt"))
    assert migrate("w.safetensors", "bare.pt", "--prefix=model").status == 0
    assert_same_outputs(old, torch.load("bare.pt"))


def test_a_weight_that_running_changes_is_written_as_it_was(write, migrate):
    table = "embedding: {num_embeddings: 3, embedding_dim: 9, max_norm: 0.1}"
    old = f"input: {{shape: [4], dtype: int64}}\nlayers: [{{name: a, {table}}}]"
    write(old, old.replace("name: a", "name: b"))
    torch.save(state := trained().state_dict(), "w.pt")
    assert migrate().status == 0
    assert torch.equal(torch.load("out.pt")["b.weight"], state["a.weight"])


def test_rounding_does_not_refuse_a_migration(write, migrate):
    """The scores are small beside their terms, and the weights move in memory."""
    text = (
        ROOT / "tests/compiler/language/published/sn_discriminator.yaml"
    ).read_text()
    Path("old.yaml").write_text(text)
    Path("new.yaml").write_text(text.replace("stages", "other"))
    for seed in range(3):
        torch.manual_seed(seed)
        save_model(fcgen.load("old.yaml")(), "w.safetensors")
        assert migrate("w.safetensors", f"out{seed}.pt").status == 0


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
def test_swapped_names_are_migrated_once_and_can_be_migrated_back(
    write, migrate, suffix
):
    spec, *edit = EDITS["different"]["swapped names"]
    write(spec, swapped := spec.replace(*edit))
    torch.save((old := trained()).state_dict(), "w.pt")
    assert migrate("w.pt", once := f"once{suffix}").status == 0
    for options in ((), ("--partial",)):
        assert "already been migrated" in migrate(once, "twice.pt", *options).err
    write(swapped, spec)
    assert migrate(once, "back.pt").status == 0
    assert_same_outputs(old, torch.load("back.pt"))
