"""What `fcgen diff` prints, from files and against git."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.cli.conftest import NET
from tests.cli.test_main import HEAVY, modules_after

OLD = "layers: [{name: a, linear: 8}, relu, dropout: 0.1, {name: b, linear: 2}]"


def test_text_lists_each_change(write, run):
    new = "layers: [{name: a, linear: 8, frozen: true}, layer_norm, gelu, dropout: 0.2, {name: c, linear: 2}]"
    status, out, _ = run("diff", *write(OLD, new))
    assert (status, out.split("\n")) == (
        1,
        [
            "old.yaml -> new.yaml: incompatible",
            "  Checkpoints will not load:",
            "    they lack norm1.weight, norm1.bias, c.weight and 1 more",
            "    the model no longer has b.weight, b.bias",
            "  ~ a (Linear): frozen False -> True (no effect in eval mode)",
            "  + norm1 (LayerNorm)",
            "  ~ gelu1: type ReLU -> GELU",
            "  ~ dropout1 (Dropout): p 0.1 -> 0.2 (no effect in eval mode)",
            "  > b -> c (Linear)",
            "  parameters: 58 -> 74 (+16)",
            "",
        ],
    )


def test_edges_ties_inits_and_tensors_are_listed(diff):
    old = "tensors: {s: {shape: [4]}}\nlayers: [{name: a, linear: 4}, relu, {name: b, linear: 4}, expr: prev * s + relu1]"
    new = old.replace("b, ", "b, from: a, tie: a, init: {bias: 1.0}, ").replace(
        "[4]", "[1]"
    )
    entry = diff(old, new)
    (layer,) = entry["layers"]
    assert {d["what"]: (d["old"], d["new"]) for d in layer["details"]} == {
        "reads": ("relu1", "a"),
        "shares weights with": (None, "a"),
        "init": (None, "bias=1.0"),
    }
    assert [tensor["key"] for tensor in entry["tensors"]] == ["s"]


def test_statistics_that_start_to_move_are_listed(diff):
    old = "layers: [linear: 4, {batch_norm: , frozen: true}]"
    (layer,) = diff(old, old.replace("true", "parameters"))["layers"]
    (detail,) = layer["details"]
    assert (detail["old"], detail["new"]) == ("True", "parameters")


def test_an_upcast_is_listed(diff):
    old = "layers: [expr: prev.pow(2)]"
    entry = diff(old, old.replace("prev", "prev.float()"))
    assert entry["verdict"] == "compatible"
    assert [each["what"] for each in entry["layers"][0]["details"]] == ["upcasts"]


def test_a_change_at_the_end_of_a_long_formula_is_shown(write, run):
    old = f"layers: [expr: prev{'.tanh()' * 20}.sin()]"
    out = run("diff", *write(old, old.replace("sin", "cos"))).out
    assert ".tanh().sin() -> ..." in out
    assert ".tanh().cos()\n" in out


def test_a_long_repeat_takes_one_line(write, run):
    old = "layers: [repeat: {times: 1500, layers: [linear: 4, relu]}]"
    out = run("diff", *write(old, old.replace("relu", "tanh"))).out
    assert "~ repeat1.0.tanh1: type ReLU -> Tanh, and 1,499 more like it" in out


def test_what_a_user_wrote_stays_text(write, run):
    old = "layers: [module: {class: a.B, args: {note: x}}]"
    write(old, old.replace("x}", '"```\\n<img> @me \\e[2J"}'))
    hostile = Path("new.yaml").rename("`[a](b)\x1b.yaml")
    assert "\x1b" not in run("diff", "old.yaml", hostile).out
    heading, _, *lines = run(
        "diff", "old.yaml", hostile, "--format", "markdown"
    ).out.splitlines()
    assert heading == "### `` old.yaml -> `[a](b)\\x1b.yaml ``: incompatible"
    assert (lines[0], lines[-1]) == ("````diff", "````")
    assert not any("````" in line for line in lines[1:-1])


def test_a_spec_with_errors_is_never_compatible(write, run):
    for specs in ((OLD, "layers: [rleu]"), ("layers: [rleu]", OLD)):
        status, out, err = run("diff", *write(*specs))
        assert (status, ": invalid" in out, "relu" in err) == (1, True, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["old.yaml"], "two specs"),
        (["old.yaml", "gone.yaml"], "cannot open"),
        (["old.yaml", "new.yaml", "--set", "wdth=1"], "cannot set wdth"),
        (["old.yaml", "new.yaml", "--format", "md"], "no format"),
        (["old.yaml", "--against", "HEAD"], "git failed"),
    ],
)
def test_wrong_calls(write, run, arguments, said):
    write(OLD, OLD)
    status, out, err = run("diff", *arguments)
    assert (status, out, said in err) == (2, "", True)


def test_diff_never_imports_torch(write):
    specs = write(OLD, OLD.replace("0.1", "0.2"))
    loaded = modules_after(
        f"from fcgen.cli import main; assert not main(['diff', *{specs}])"
    )
    assert "fcgen.evolve.compare" in loaded
    assert not loaded & HEAVY


def git(*arguments):
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)


def commit():
    git("add", "-A")
    git("commit", "--no-gpg-sign", "-m", "Specs")


@pytest.fixture
def against(tmp_path, monkeypatch, run):
    """A repository whose project is in a subfolder, with specs/net.yaml committed."""
    (tmp_path / "project/specs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    Path("pyproject.toml").write_text("")
    Path("specs/net.yaml").write_text(NET)
    Path("specs/.hidden.yaml").write_text("not a spec")
    git("init", "..")
    commit()

    def against(*paths):
        status, out, _ = run("diff", *paths, "--against", "HEAD", "--format", "json")
        return status, {e["new"] or e["old"]: e["verdict"] for e in json.loads(out)}

    return against


def test_the_working_tree_is_compared_with_the_ref(against, run, monkeypatch):
    assert run("diff", "--against", "HEAD")[:2] == (
        0,
        "1 spec unchanged, and so compatible.\n",
    )
    Path("specs/net.yaml").write_text(NET.replace("relu", "tanh"))
    for paths in ([], ["specs"], ["specs/net.yaml"], ["specs", "specs/net.yaml"]):
        assert against(*paths) == (1, {"specs/net.yaml": "different"})
    monkeypatch.chdir("specs")
    assert against() == (1, {"../specs/net.yaml": "different"})
    assert against(".") == (1, {"net.yaml": "different"})


def test_a_new_spec_passes_and_a_deleted_one_fails(against):
    Path("specs/网 [1].yaml").write_text(NET.replace("Net", "Other"))
    added = {"specs/网 [1].yaml": "added"}
    assert against() == (0, added | {"specs/net.yaml": "compatible"})
    commit()
    Path("specs/网 [1].yaml").unlink()
    assert against("specs/网 [1].yaml") == (
        1,
        {"HEAD:project/specs/网 [1].yaml": "removed"},
    )
    Path("specs/net.yaml").unlink()
    assert list(against()[1].values()) == ["removed", "removed"]


def test_a_moved_spec_is_followed(against):
    Path("specs").rename("models")
    Path("pyproject.toml").write_text('[tool.fcgen]\nspecs = "models"')
    assert against() == (0, {"models/net.yaml": "compatible"})
    Path("models/net.yaml").unlink()
    Path("models/wide.yml").write_text(NET.replace("8", "16"))
    assert against() == (1, {"models/wide.yml": "incompatible"})


@pytest.mark.parametrize("tree", [None, ".."])
def test_a_hooks_variables_change_nothing(against, monkeypatch, tree):
    Path("../package.json").write_text("{}")
    commit()
    Path("specs/net.yaml").write_text(NET.replace("relu", "tanh"))
    monkeypatch.setenv("GIT_DIR", "../.git" if tree else str(Path("../.git").resolve()))
    monkeypatch.setenv("GIT_INDEX_FILE", "../.git/index")
    if tree:
        monkeypatch.setenv("GIT_WORK_TREE", tree)
    assert against() == (1, {"specs/net.yaml": "different"})


def test_links_are_followed_at_the_ref_too(against):
    Path("linked").symlink_to("specs")
    Path("one.yaml").symlink_to("specs/net.yaml")
    commit()
    Path("specs/net.yaml").write_text(NET.replace("relu", "tanh"))
    assert against("linked") == (1, {"linked/net.yaml": "different"})
    assert against("one.yaml") == (1, {"one.yaml": "different"})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--against", "mian"], "no commit mian"),
        (["--against", ""], "no commit"),
        (["--against=--all"], "no commit --all"),
        (["spces", "--against", "HEAD"], "did you mean specs"),
    ],
)
def test_a_mistyped_ref_or_path_cannot_pass(against, run, arguments, said):
    status, out, err = run("diff", *arguments)
    assert (status, out, said in err) == (2, "", True)
