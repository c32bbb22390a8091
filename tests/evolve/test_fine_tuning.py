"""The last section of docs/evolving.md, on the published weights."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tests.tools import ROOT

pytestmark = pytest.mark.online


def test_resnet18_learns_ten_classes_and_its_trunk_stays(run, tmp_path, monkeypatch):
    section = (ROOT / "docs/evolving.md").read_text().partition("## Fine-tuning")[2]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    shutil.copy(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"), ".")
    Path("specs").mkdir()
    shutil.copy(ROOT / "specs/resnet18.yaml", "specs")
    Path("specs/pets.yaml").write_text(blocks["yaml"])
    random = np.random.default_rng(0)
    labels = np.arange(200) % 10
    images = random.normal(size=(10, 3, 32, 32))[labels]
    images += 0.1 * random.normal(size=images.shape)
    np.savez("pets.npz", x=images.astype("float32"), y=labels)

    for command in blocks["sh"].replace("\\\n", "").splitlines():
        status, _, err = run(*shlex.split(command)[1:])
        assert status == 0, err

    published, first = load_file("model.safetensors"), load_file("start.safetensors")
    trained = load_file("runs/pets/weights.safetensors")
    assert trained.keys() == published.keys()
    for key in published.keys() - {"fc.weight", "fc.bias"}:
        assert torch.equal(trained[key], published[key]), key
    assert trained["fc.weight"].shape == first["fc.weight"].shape == (10, 512)
    assert not torch.equal(trained["fc.weight"], first["fc.weight"])
    scores = run("evaluate", "runs/pets", "--data", "pets.npz", "--format", "json").out
    assert json.loads(scores)["accuracy"] > 0.9
