"""What each network of the gallery is known for."""

import pytest
import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fcgen
from tests.compiler.gallery import twins
from tests.compiler.gallery.models import (
    STEMS,
    available_device,
    generated,
    network,
    small,
)
from tests.tools import ROOT, check_with_ruff_and_mypy, compile_text


def count(model):
    return sum(p.numel() for p in model.parameters())


@pytest.mark.parametrize("stem", STEMS)
def test_the_committed_code_is_fresh_and_the_spec_draws_no_warning(stem):
    spec = ROOT / "specs" / f"{stem}.yaml"
    assert fcgen.validate(spec) == []
    assert fcgen.generate(spec) == (ROOT / "generated" / f"{stem}.py").read_text()


def test_the_committed_code_passes_ruff_and_mypy():
    check_with_ruff_and_mypy(ROOT / "generated")


@pytest.mark.parametrize("stem", ["fcn", "fcn_sequential"])
@pytest.mark.parametrize("hidden", [[], [7], [9, 8, 7, 6, 5]])
def test_fcn_takes_any_number_of_hidden_sizes(stem, hidden):
    model, x = generated(stem)(6, hidden, 10), torch.randn(4, 6)
    twin = twins.copy_weights(model, twins.FCN(6, hidden, 10))
    torch.testing.assert_close(model(x), twin(x))
    assert count(generated(stem)(6, [256, 256], 10)) == 71_178


def test_the_sequential_fcn_keeps_its_layers_in_the_network():
    layers = generated("fcn_sequential")().theNetwork
    assert len(layers) == 7
    assert layers[2].inplace


def test_fcn_with_batch_norm2d_fails_at_that_line():
    text = (ROOT / "specs/fcn.yaml").read_text().replace("batch_norm", "batch_norm2d")
    (error,) = compile_text(text).diagnostics
    assert text.splitlines()[error.line - 1][error.column - 1 :] == "batch_norm2d"
    assert error.code == "rank-mismatch"
    assert "batch_norm1d" in error.help


def test_one_neuron():
    out = generated("neuron")()(torch.tensor([[1.0, 2.0, 3.0]]))
    assert out.item() == pytest.approx(0.9707, abs=5e-5)


def test_both_two_three_twos_agree_from_one_seed():
    outputs, x = [], torch.randn(5, 2)
    for stem in ("two_three_two", "two_three_two_sequential"):
        make = generated(stem)
        torch.manual_seed(3)
        outputs.append(make()(x))
    assert torch.equal(*outputs)


@pytest.mark.filterwarnings("error")
def test_softmax_rows_sum_to_one_without_a_warning():
    sums = generated("softmax_net")()(torch.randn(4, 5)).sum(dim=1)
    torch.testing.assert_close(sums, torch.ones(4))


@pytest.mark.parametrize("seed", range(3))
def test_xor_is_learnt(seed):
    torch.manual_seed(seed)
    model = generated("xor")(hidden_size=8)
    x = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    y = torch.tensor([[0.0], [1], [1], [0]])
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(1000):
        optimizer.zero_grad()
        (loss := F.mse_loss(model(x), y)).backward()
        optimizer.step()
    assert loss < 1e-4


def test_fcn_reads_real_digits():
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split((images / 16).astype("float32"), labels, random_state=0)
    x, held_x, y, held_y = (torch.tensor(p, device=available_device()) for p in parts)
    torch.manual_seed(0)
    model = generated("fcn")(64, [128], 10).to(x.device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(80):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    assert (model.eval()(held_x).argmax(1) == held_y).float().mean() >= 0.95


def test_the_vae_decoder_can_be_called_alone():
    assert generated("vae")().decoder(torch.randn(2, 20)).shape == (2, 784)


def test_the_ppo_towers_start_orthogonal():
    agent = generated("ppo_agent")()
    for layer, gain in [(agent.value.linear2, 2**0.5), (agent.mean.linear3, 0.01)]:
        rows = layer.weight.detach() / gain
        torch.testing.assert_close(rows @ rows.T, torch.eye(len(rows)))
        assert not layer.bias.any()


def test_unet_takes_any_size_from_16():
    assert network("unet").requirements == (
        "height is at least 16",
        "width is at least 16",
    )
    model = generated("unet")(base=1).eval()
    for height in range(16, 34):
        assert model(torch.ones(1, 3, height, 49 - height)).shape == (
            1,
            2,
            height,
            49 - height,
        )
    with pytest.raises(RuntimeError):
        model(torch.ones(1, 3, 15, 16))


def test_whispers_positions_are_its_sinusoids():
    """Copying weights to the twin copies this buffer, and so cannot show it."""
    model, _ = small("whisper_encoder")
    torch.testing.assert_close(model.positions, twins.sinusoids(7, 12))
