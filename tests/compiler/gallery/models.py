"""Every module in `generated/`, with small arguments, inputs and a hand-written twin."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from fcgen.compiler.pipeline import compile_spec
from tests.compiler.gallery import twins
from tests.compiler.gallery.twins import Dense
from tests.tools import ROOT

STEMS = sorted(path.stem for path in (ROOT / "generated").glob("*.py"))


class Case(NamedTuple):
    parameters: int  # at the defaults, counted apart from fcgen
    twin: Callable
    inputs: list  # a sample's shape; with a number first, integers below that number
    small: dict | None = None


def dense(parameters, sizes, shape=None, **activations):
    return Case(parameters, partial(Dense, sizes, **activations), [shape or sizes[:1]])


SIGMOIDS = {"between": torch.sigmoid, "last": torch.sigmoid}
SMALL_GPT = {"vocab_size": 50, "context": 16, "width": 16, "depth": 2, "heads": 2}
SMALL_ENCODER = {"width": 12, "depth": 1, "heads": 2}
SMALL_VIT = SMALL_ENCODER | {"image_size": 8, "patch": 4, "classes": 3}
SMALL_WHISPER = SMALL_ENCODER | {"mels": 5, "context": 7}
SMALL_DDPM = {"base": 32, "multipliers": [1], "blocks": 1, "attend": []}
CASES = {
    "autoencoder": Case(437_664, twins.autoencoder, [[784]]),
    "classifier": dense(9_794, [10, 128, 64, 2]),
    "ddpm": Case(35_746_307, twins.DDPM, [[3, 4, 6], (10, [])], SMALL_DDPM),
    "dlrm": Case(29_057, twins.DLRM, [[13], (7, [4])]),
    "fcn": Case(70_917, twins.FCN, [[10]]),
    "fcn_sequential": Case(70_917, twins.FCN, [[10]]),
    "gpt2": Case(124_439_808, twins.GPT2, [(50, [7])], SMALL_GPT),
    "lstm_language_model": Case(
        7_332_078, twins.LanguageModel, [(50, [7])], {"vocab_size": 50, "width": 16}
    ),
    "mnist_cnn": Case(1_199_882, twins.MnistCNN, [[1, 28, 28]]),
    "mnist_linear": dense(7_850, [784, 10], [1, 28, 28]),
    "mnist_mlp": dense(55_050, [784, 64, 64, 10], [1, 28, 28]),
    "neuron": dense(4, [3, 1], **SIGMOIDS),
    "periodic_mlp": Case(29_809, twins.PeriodicMLP, [[10]]),
    "ppo_agent": Case(11_085, twins.PPOAgent, [[17]]),
    "resnet18": Case(11_689_512, twins.ResNet18, [[3, 33, 40]], {"num_classes": 4}),
    "softmax_net": dense(115, [5, 10, 5], last=lambda x: x.softmax(1)),
    "two_three_two": dense(17, [2, 3, 2], **SIGMOIDS),
    "two_three_two_sequential": dense(17, [2, 3, 2], **SIGMOIDS),
    "unet": Case(31_037_698, twins.UNet, [[3, 21, 38]], {"base": 2}),
    "vae": Case(652_824, twins.VAE, [[784]]),
    "vit": Case(5_717_416, twins.ViT, [[3, 8, 8]], SMALL_VIT),
    "whisper_encoder": Case(7_632_384, twins.WhisperEncoder, [[5, 14]], SMALL_WHISPER),
    "wide_and_deep": Case(40_933, twins.WideAndDeep, [[100], (1000, [8])]),
    "xor": dense(9, [2, 2, 1], **SIGMOIDS),
}


def available_device():
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def network(stem):
    return compile_spec(ROOT / "specs" / f"{stem}.yaml").require()


def generated(stem):
    return getattr(importlib.import_module(f"generated.{stem}"), network(stem).name)


def draw_inputs(shapes, batch):
    return tuple(
        torch.randint(each[0], (batch, *each[1]))
        if isinstance(each, tuple)
        else torch.randn(batch, *each)
        for each in shapes
    )


def small(stem, batch=4):
    """A seeded model at its small size, and inputs for it."""
    torch.manual_seed(0)
    case = CASES[stem]
    return generated(stem)(**case.small or {}), draw_inputs(case.inputs, batch)


def as_tuple(outputs):
    return outputs if isinstance(outputs, tuple) else (outputs,)
