"""Checkpoints from huggingface.co load into the generated classes."""

import pytest
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tests.compiler.gallery.models import generated

pytestmark = pytest.mark.online


def resnet_forward(weights, x):
    """ResNet-18 from the checkpoint's own keys, with no module."""

    def normed(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(normed(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{number}." for stage in "1234" for number in "01"):
        shrinks = f"{block}downsample.0.weight" in weights
        y = normed(x, f"{block}conv1", f"{block}bn1", 1 + shrinks).relu()
        y = normed(y, f"{block}conv2", f"{block}bn2", 1)
        if shrinks:
            x = normed(x, f"{block}downsample.0", f"{block}downsample.1", 2)
        x = (x + y).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@torch.no_grad()
def test_resnet18():
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    model, x = generated("resnet18")().eval(), torch.randn(2, 3, 224, 224)
    model.load_state_dict(weights, strict=True)
    torch.testing.assert_close(
        model(x), resnet_forward(weights, x), atol=1e-4, rtol=1e-4
    )


@torch.no_grad()
def test_gpt2_continues_a_prompt_as_transformers_does():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "openai-community/gpt2"
    published = load_file(hf_hub_download(name, "model.safetensors"))
    weights = {
        key: value.T if ".c_" in key and key.endswith("weight") else value
        for key, value in published.items()
        if not key.endswith(".attn.bias")  # A stored causal mask.
    }
    model = generated("gpt2")().eval()
    model.load_state_dict(weights | {"lm_head.weight": weights["wte.weight"]})
    prompt = AutoTokenizer.from_pretrained(name)("A network is", return_tensors="pt")
    tokens = prompt.input_ids
    for _ in range(16):
        tokens = torch.cat([tokens, model(tokens)[:, -1:].argmax(-1)], dim=1)
    theirs = AutoModelForCausalLM.from_pretrained(name).eval()
    expected = theirs.generate(**prompt, max_new_tokens=16, do_sample=False)
    assert tokens.tolist() == expected.tolist()
