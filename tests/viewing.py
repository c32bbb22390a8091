"""What the tests of summary, diagram and inspect share."""

import io
import json
import textwrap
from pathlib import Path

import pytest
import torch

from fcgen.cli import main
from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes, compile_spec
from fcgen.runtime.loading import load_source
from fcgen.views.summary.formats import FORMATS
from tests.compiler.language.drawing import draw_spec
from tests.tools import ROOT

SPECS = sorted((ROOT / "specs").glob("*.yaml"))
SIZES = {"seq": 6, "height": 40, "wide": 9}
every_spec = pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)


@pytest.fixture(name="run")
def run_fixture(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, on a spec's path or on its text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(command, spec, *arguments, status=0):
        if isinstance(spec, str):
            Path("net.yaml").write_text(textwrap.dedent(spec), encoding="utf-8")
            spec = "net.yaml"
        got = main([command, str(spec), *map(str, arguments)])
        out, err = capsys.readouterr()
        assert got == status, err
        assert not (status and out) or "stops at a mistake" in out
        return err if status else out

    return run


def sized(path, **params):
    """The spec's network, with numbers for its free sizes."""
    shapes = [each.type.sample_shape for each in compile_spec(path).require().inputs]
    free = [size.id for s in shapes for size in s if not isinstance(size, int)]
    sizes = {name: SIZES.get(name, 24) for name in free}
    return compile_spec(path, sizes | params).require()


def random_networks(count):
    """Those of the first `count` random specs that are valid."""
    found = []
    for seed in range(count):
        spec = draw_spec(seed) | {"ignore": ["softmax-of-one", "unused"]}
        data, sizes = json.dumps(spec).encode(), SIZES | {"height": 8}
        if network := compile_bytes(data, f"seed {seed}", sizes).network:
            found.append(network)
    assert len(found) > count / 4
    return found


def model_of(network):
    torch.manual_seed(0)
    return load_source(render(network, "net"), network.name)(**network.params).eval()


def sample_for(network):
    """Random floats; integers that suit a token or a length; a mask that hides none."""
    makers = {"float32": torch.randn, "bool": torch.zeros}
    return [
        makers.get(type_.dtype, torch.ones)(
            type_.sample_shape, dtype=getattr(torch, type_.dtype)
        )
        for type_ in (each.type for each in network.inputs)
    ]


def as_tuple(returned):
    return returned if isinstance(returned, tuple) else (returned,)


def summary_as(format, network, depth=None):
    FORMATS.writer(format)(network, depth, stream := io.StringIO())
    return stream.getvalue()
