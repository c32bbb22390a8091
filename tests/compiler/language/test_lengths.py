"""A published model's spec is no longer than its twin in plain PyTorch.

Length is in characters other than spaces. Neither side's docs, comments or imports
count, and nor does `expect`, which is a test. What a spec includes counts, and so do
the classes and functions that a twin uses.
"""

import ast
import re
from pathlib import Path

import pytest
import yaml

from tests.tools import ROOT

HERE = Path(__file__).parent
GALLERY = HERE.parent / "gallery/twins.py"
TWINS = {
    "sac": "SAC",
    "dlrm": "DLRM",
    "dcn_v2": "DCN",
    "mixture_of_experts": "MixtureOfExperts",
    "tabm": "TabM",
    "periodic_mlp": "PeriodicMLP",
    "real_nvp": "RealNVP",
    "ddpm": "DDPM",
    "recurrent_ppo": "RecurrentAgent",
    "vae": "VAE",
    "sn_discriminator": "Discriminator",
    "gpt2": "GPT2",
    "whisper_encoder": "WhisperEncoder",
    "vit": "ViT",
}


def length(text):
    return len("".join(re.sub(r"#.*", "", text).split()))


def spec_length(path):
    text = path.read_text()

    def uncounted(node):
        if isinstance(node, yaml.SequenceNode):
            return sum(map(uncounted, node.value))
        return sum(
            length(text[key.start_mark.index : value.end_mark.index])
            if key.value in ("doc", "expect")
            else uncounted(value)
            for key, value in (node.value if isinstance(node, yaml.MappingNode) else ())
        )

    included = [path.parent / each for each in yaml.safe_load(text).get("include", [])]
    return (
        length(text) - uncounted(yaml.compose(text)) + sum(map(spec_length, included))
    )


def twin_length(name):
    definitions = {
        node.name: (node, text)
        for path in (GALLERY, *HERE.glob("test_published_*.py"))
        for text in [path.read_text()]
        for node in ast.parse(text).body
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
    }
    names, total = [name], 0
    for node, text in map(definitions.get, names):  # `names` grows on the way.
        total += length(
            re.sub(r'(?s)""".*?"""', "", ast.get_source_segment(text, node))
        )
        used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        names += used.intersection(definitions).difference(names)
    return total


def lengths(stem):
    folder = (
        ROOT / "specs" if (ROOT / f"specs/{stem}.yaml").exists() else HERE / "published"
    )
    return spec_length(folder / f"{stem}.yaml"), twin_length(TWINS[stem])


@pytest.mark.parametrize("stem", TWINS)
def test_the_spec_is_no_longer_than_its_twin(stem):
    spec, twin = lengths(stem)
    assert spec <= twin
