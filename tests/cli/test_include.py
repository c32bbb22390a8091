"""Several files, as the commands meet them."""

import json
import os
from pathlib import Path

import pytest
import torch

import fcgen
from fcgen.compiler import limits
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.read import includes
from fcgen.compiler.read.files import SpecFiles

CELL = "{params: {size: 4}, input: [n], layers: [linear: size, relu]}"
LIBRARY = f"blocks:\n  Cell: {CELL}\n  Spare: {CELL}\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def network(include, layers="Cell", name="Net", more=""):
    return f"name: {name}\ninclude: [{include}]\ninput: [4]\nlayers: [{layers}]\n{more}"


@pytest.fixture
def project(net):
    write("specs/parts/cell.yaml", LIBRARY)
    write(net, network("parts/cell.yaml"))
    return net


def found(spec):
    return [(each.path, each.line, each.code) for each in fcgen.validate(spec)]


def test_the_module_is_that_of_one_file_with_the_blocks_it_uses(project):
    assert found(project) == []
    included = fcgen.generate(project)
    write(project, network("", more=f"blocks: {{Cell: {CELL}}}"))
    assert included == fcgen.generate(project)


def test_a_whole_spec_is_a_block_that_starts_as_it_does_alone(project):
    more = "init: {linear: {bias: 0.5}}\nexpect: {output: [4]}"
    write("specs/inner.yaml", network("parts/cell.yaml", name="Inner", more=more))
    more = "init: {linear: {weight: eye, bias: 2}}"
    write(project, network("inner.yaml", "Inner, linear: 4", more=more))
    assert found(project) == []
    model = fcgen.load(project)()
    assert model.inner1.cell1.linear1.bias.tolist() == [0.5] * 4
    assert model(torch.ones(1, 4)).tolist() == [[3.5] * 4]


def test_two_includers_must_start_a_shared_layer_alike(project):
    for name, bias in (("A", 1), ("B", 2)):
        more = f"init: {{linear: {{bias: {bias}}}}}"
        write(f"specs/{name}.yaml", network("parts/cell.yaml", name=name, more=more))
    write(project, network("A.yaml, B.yaml", "A, B"))
    assert {code for *_, code in found(project)} == {"bad-init"}
    write("specs/parts/cell.yaml", LIBRARY + "init: {linear: {bias: 3}}")
    assert fcgen.load(project)().b1.cell1.linear1.bias.tolist() == [3] * 4


def test_a_files_ignore_covers_its_own_layers_only(project):
    library = LIBRARY.replace("relu", "linear: 4")
    write("specs/parts/cell.yaml", library)
    write(project, network("parts/cell.yaml", "Cell, relu, linear: 4, linear: 4"))
    assert len(found(project)) == 2
    write("specs/parts/cell.yaml", library + "ignore: [stacked-linear]")
    assert found(project) == [(str(project), 4, "stacked-linear")]


def test_a_lint_in_a_library_names_the_file_of_the_other_layer(project):
    write(project, network("parts/cell.yaml", "linear: 4, Cell"))
    [warning] = fcgen.validate(project)
    assert warning.path == str(Path("specs/parts/cell.yaml"))
    assert f"linear on line 4 of {project}" in warning.message


def test_a_diagnostic_names_the_file_and_the_use(project, run):
    write("specs/parts/cell.yaml", LIBRARY.replace("relu", "unflatten: {dim: 1, unflattened_size: [2, 2]}"))  # fmt: skip
    write(project, network("parts/cell.yaml", "Cell: {size: 5}"))
    assert found("specs/parts/cell.yaml") == []
    [error] = fcgen.validate(project)
    assert (error.path, error.line) == (str(Path("specs/parts/cell.yaml")), 2)
    assert f"used as cell1 on line 4 of {project}" in error.notes[-1]

    write("specs/parts/cell.yaml", LIBRARY.replace("relu", "rellu", 1))
    [error] = fcgen.validate(project)
    assert error.notes == (f"included on line 2 of {project}",)
    assert len(json.loads(run("validate", "--format", "json").out)) == 1


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (LIBRARY.replace("linear: size", "linear: sise"), "unknown-name"),
        (LIBRARY + "train: {epochs: 1}", "unknown-key"),
        (LIBRARY + "init: {linear: {wieght: ones}}", "bad-init"),
        (LIBRARY + "input: [4]", "missing-key"),
        (LIBRARY.replace("relu", "Own"), "unknown-kind"),
        ("blocks: [", "yaml-syntax"),
    ],
)
def test_a_library_is_checked_without_a_caller(project, text, code):
    write("specs/parts/cell.yaml", text)
    assert {each for *_, each in found("specs/parts/cell.yaml")} == {code}


@pytest.mark.parametrize(
    ("include", "reason"),
    [
        ("gone.yaml", "no such file"),
        ("../../outside.yaml", "outside the project"),
        ("../../{folder}/specs/parts/cell.yaml", "outside the project"),
        ("/parts/cell.yaml", "must be relative"),
        ("../pyproject.toml", "must end in"),
        ("link.yaml", "leads out of the project"),
        ("away/outside.yaml", "leads out of the project"),
        ("settings.yaml", "other than a spec"),
        ("pipe.yaml", "no such file"),
        ("knot.yaml", "no such file"),
        ("net.yaml", "specs/net.yaml -> specs/net.yaml"),
        ("back.yaml", "specs/net.yaml -> specs/back.yaml -> specs/net.yaml"),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_what_cannot_be_included(project, tmp_path_factory, include, reason):
    outside = tmp_path_factory.mktemp("elsewhere") / "outside.yaml"
    write(outside, LIBRARY)
    Path("specs/link.yaml").symlink_to(outside)
    Path("specs/away").symlink_to(outside.parent)
    Path("specs/settings.yaml").symlink_to("../pyproject.toml")
    Path("specs/knot.yaml").symlink_to("knot.yaml")
    os.mkfifo("specs/pipe.yaml")
    write("specs/back.yaml", "include: net.yaml")
    write(project, network(include.format(folder=Path.cwd().name)))
    [error] = fcgen.validate(project)
    assert error.code == "bad-include" and reason in error.message


def test_without_a_project_includes_stay_in_the_first_specs_folder(project):
    write("specs/parts/net.yaml", network("../parts/cell.yaml"))
    assert found("specs/parts/net.yaml") == []
    Path("pyproject.toml").unlink()
    assert found(project) == []
    assert [code for *_, code in found("specs/parts/net.yaml")] == ["bad-include"]


def test_one_name_is_one_block(project):
    write("specs/again.yaml", "include: parts/cell.yaml")
    write("specs/copy.yaml", LIBRARY)
    write(project, network("parts/cell.yaml, again.yaml, copy.yaml"))
    assert found(project) == []
    for other in (LIBRARY.replace("4", "4.0"), LIBRARY + "init: {linear: {bias: 0}}"):
        write("specs/copy.yaml", other)
        assert (str(project), 2, "duplicate-name") in found(project)
    write(project, network("parts/cell.yaml", name="Spare"))
    assert [code for *_, code in found(project)] == ["duplicate-name"]


def test_limits(project):
    def codes(*names):
        write(project, network(", ".join(f"{name}.yaml" for name in names), "relu"))
        return {code for *_, code in found(project)}

    for number in range(limits.INCLUDED_FILES + 1):
        write(f"specs/flat{number}.yaml", "blocks: {}")
        write(f"specs/deep{number + 1}.yaml", f"include: deep{number}.yaml")
    write("specs/deep0.yaml", "blocks: {}")
    assert codes("deep15") == set()
    assert codes("deep16") == codes("deep8", "deep16") == {"limit"}
    assert codes(*(f"flat{n}" for n in range(100))) == set()
    assert codes(*(f"flat{n}" for n in range(101))) == {"limit"}


def test_build_writes_nothing_for_a_library(project, run):
    write("specs/parts/net.yaml", LIBRARY)  # It shares its name with a spec.
    assert run("build").status == run("build", "--check").status == 0
    assert os.listdir("generated") == ["net.py"]
    assert run("build", "--stdout").out == Path("generated/net.py").read_text()
    assert run("validate", "--set", "size=3").status == 2
    for command in (["summary"], ["build", "--stdout"]):
        status, _, err = run(*command, "specs/parts/cell.yaml")
        assert status == 2 and "is a library" in err

    write("specs/parts/cell.yaml", LIBRARY.replace("relu", "tanh"))
    assert "stale" in run("build", "--check").err
    write(project, LIBRARY)
    status, _, err = run("build", "--check")
    assert status == 1 and "orphaned" in err


def test_an_editor_can_give_unsaved_text(project):
    class Unsaved(SpecFiles):
        def fetch(self, name):
            return super().fetch(name).replace(b"size: 4", b"size: 7")

    compilation = compile_bytes(project.read_bytes(), "net", files=Unsaved(project))
    assert compilation.require().outputs[0].type.sample_shape == (7,)


def test_an_included_network_keeps_its_named_outputs_and_optional_input(project):
    write(
        "specs/inner.yaml",
        """
        name: Inner
        params: {size: 2}
        inputs: {x: [4], shift: {shape: [4], optional: true}}
        layers: [{expr: x + shift, when: shift is not None}, {name: mu, linear: size}, relu]
        outputs: {mean: mu, positive: relu1}
        methods: {rectify: {from: mu, to: relu1}}
        variants: {big: {size: 3}}
        """,
    )
    write(project, network("inner.yaml", "Inner, expr: inner1.positive - inner1.mean"))
    model, x = fcgen.load(project)(), torch.randn(3, 4)
    torch.testing.assert_close(model(x), torch.relu(-model.inner1.mu(x)))


def test_an_unused_block_is_checked_only_with_its_own_file(project):
    library = f"blocks:\n  Cell: {CELL}\n  Spare: {CELL.replace('relu', 'rellu')}\n"
    write("specs/parts/cell.yaml", library + "  Outer: {input: [n], layers: [Spare]}")
    mistake = [(str(Path("specs/parts/cell.yaml")), 3, "unknown-kind")]
    assert (found(project), found("specs/parts/cell.yaml")) == ([], mistake)
    chooses = "params: {part: {default: Cell, one_of: [Cell, Spare]}}"
    for layers, more in (
        ("Spare: {size: 2}", ""),
        ("Outer", ""),
        ("layer: part", chooses),
    ):
        write(project, network("parts/cell.yaml", layers, more=more))
        assert found(project) == mistake


def test_a_library_is_parsed_once_for_all_who_include_it(project, run, monkeypatch):
    parsed, parse = [], includes.parse_document
    monkeypatch.setattr(
        includes, "parse_document", lambda *a: parsed.append(a[1]) or parse(*a)
    )
    write("specs/parts/cell.yaml", f"{LIBRARY}doc: {Path.cwd().name}")
    for name in ("Cell", "Spare"):
        write(f"specs/with{name}.yaml", network("parts/cell.yaml", name))
    assert run("build").status == 0
    assert parsed == [str(Path("specs/parts/cell.yaml"))]
    assert "class Spare(" in Path("generated/withSpare.py").read_text()


def test_an_edit_to_a_library_is_seen_in_the_same_process(project):
    write(project, network("parts/cell.yaml", "Cell"))
    for activation, codes in (("relu", []), ("rellu", ["unknown-kind"]), ("relu", [])):
        write(
            "specs/parts/cell.yaml",
            f"blocks:\n  Cell: {CELL.replace('relu', activation)}",
        )
        assert [code for *_, code in found(project)] == codes
