"""What `diff` makes of includes, variants and chosen layers."""

import json
import os
from pathlib import Path

import pytest

from tests.cli.test_include import LIBRARY, network, write
from tests.evolve.test_diff import against, commit

__all__ = ["against"]

FAMILY = "params: {width: 4}\nlayers: [linear: width]\nvariants: "
CHOSEN = """
params: {act: {default: relu, one_of: [relu, Cell]}}
blocks: {Cell: {input: [n], layers: [linear: n, tanh]}}
layers: [linear: 4, layer: act]
"""


def test_a_change_in_a_library_shows_in_the_specs_that_use_it(against, run):
    write("specs/parts/cell.yaml", LIBRARY)
    write("specs/user.yaml", network("parts/cell.yaml", name="User"))
    commit()
    assert "2 specs unchanged" in run("diff", "--against", "HEAD").out
    write("specs/parts/cell.yaml", LIBRARY.replace("relu", "tanh"))
    verdicts = {"specs/net.yaml": "compatible", "specs/user.yaml": "different"}
    assert against() == (1, verdicts)
    assert run("diff", "specs/parts", "--against", "HEAD").status == 2

    Path("specs/parts/cell.yaml").unlink()
    write("cell.yaml", LIBRARY)
    write("specs/user.yaml", network("../cell.yaml", name="User"))
    assert against()[0] == 0


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_link_at_the_ref_does_not_leave_the_project(against, run):
    write("../cell.yaml", LIBRARY)
    Path("cell.yaml").symlink_to("../cell.yaml")
    write("specs/net.yaml", network("../cell.yaml"))
    commit()
    Path("cell.yaml").unlink()
    write("cell.yaml", LIBRARY)
    assert "cannot include" in run("diff", "--against", "HEAD").err


def test_two_files_of_one_text_may_include_different_ones(run, tmp_path):
    for side, kind in (("a", "relu"), ("b", "tanh")):
        write(tmp_path / side / "cell.yaml", LIBRARY.replace("relu", kind))
        write(tmp_path / side / "net.yaml", network("cell.yaml"))
    specs = tmp_path / "a/net.yaml", tmp_path / "b/net.yaml"
    [report] = json.loads(run("diff", *specs, "--format", "json").out)
    assert report["verdict"] == "different"


@pytest.mark.parametrize(
    ("new", "verdict", "note"),
    [
        ("{big: {width: 9}}", "incompatible", "set width=8, and now sets width=9"),
        ("{large: {width: 8}}", "incompatible", "the variant big is gone"),
        (
            "{big: {width: 8}, tiny: {width: 1}}",
            "compatible",
            "the variant tiny is new",
        ),
    ],
)
def test_a_changed_variant(diff, new, verdict, note):
    report = diff(FAMILY + "{big: {width: 8}}", FAMILY + new, "--no-vary")
    assert report["verdict"] == verdict
    assert any(note in each for each in report["notes"])


def test_one_variant_can_be_compared_with_a_spec_of_its_own(diff):
    old, new = "layers: [linear: 8]", FAMILY + "{big: {width: 8}}"
    assert diff(old, new, "--variant", "big")["verdict"] == "compatible"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("[relu, Cell]", "[relu, gelu, Cell]", "compatible"),
        ("layer: act", "{layer: act, doc: Chosen.}", "compatible"),
        ("[relu, Cell]", "[relu]", "incompatible"),
        ("n, tanh", "n, sigmoid", "different"),
        ("layer: act", "{name: other, layer: act}", "renamed"),
    ],
)
def test_every_choice_is_compared(diff, old, new, verdict):
    assert diff(CHOSEN, CHOSEN.replace(old, new))["verdict"] == verdict
