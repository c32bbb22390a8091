import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import torch
import yaml

import fcgen
from fcgen.project.starters import starter_names

SHAPES = {
    "autoencoder": ((784,), (784,)),
    "classifier": ((20,), (3,)),
    "cnn": ((1, 28, 28), (10,)),
    "regressor": ((10,), (1,)),
}


def linked_schema(spec):
    link = spec.read_text().splitlines()[0].split("yaml-language-server: $schema=")[1]
    return json.loads((spec.parent / link).read_text())


@pytest.mark.parametrize("starter", starter_names())
def test_a_starter_is_clean_builds_and_trains(tmp_path, monkeypatch, run, starter):
    monkeypatch.chdir(tmp_path)
    assert run("init", "my-net", "--template", starter).status == 0
    spec = Path("specs/my-net.yaml")
    jsonschema.validate(yaml.safe_load(spec.read_text()), linked_schema(spec))
    assert run("validate", "--strict").status == 0
    assert run("build").status == 0

    torch.manual_seed(0)
    model = runpy.run_path("generated/my_net.py")["MyNet"]()
    sample, result = SHAPES[starter]
    x = torch.randn(16, *sample)
    assert model(x).shape == (16, *result)
    y = {"autoencoder": x, "regressor": x[:, :1]}.get(starter, torch.arange(16) % 3)
    history = fcgen.fit(model, x, y, spec=spec, epochs=10, stop=None)
    assert history.loss[-1] < history.loss[0]


@pytest.mark.parametrize(
    ("name", "path", "called"),
    [
        ((), "specs/classifier.yaml", "Classifier"),
        (("TinyMLP",), "specs/TinyMLP.yaml", "TinyMLP"),
        (("a/b/net.v2.yml",), "a/b/net.v2.yml", "NetV2"),
        (("2d",), "specs/2d.yaml", "Model2d"),
        (("tensor",), "specs/tensor.yaml", "TensorModel"),
        (("yes",), "specs/yes.yaml", "YesModel"),
    ],
)
def test_any_name_gives_a_valid_spec(net, run, name, path, called):
    assert run("init", *name).status == 0
    assert fcgen.load(path).__name__ == called
    assert linked_schema(Path(path)) == json.loads(run("schema").out)


def test_nothing_is_overwritten(net, run):
    before = net.read_text()
    Path("fcgen.schema.json").write_text("{}")
    assert run("init", "net").status == 1
    assert run("init", "other").status == 0
    assert net.read_text() == before
    assert Path("fcgen.schema.json").read_text() == "{}"


@pytest.mark.parametrize("arguments", [["-t", "cnnn"], [""], [".."], ["net.json"]])
def test_a_wrong_call_writes_nothing(net, run, arguments):
    assert run("init", *arguments).status == 2
    assert sorted(map(str, Path().rglob("*.*"))) == ["pyproject.toml", str(net)]
