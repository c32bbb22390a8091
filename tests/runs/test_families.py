"""A run holds what its spec includes, and remembers its variant."""

import shutil
from pathlib import Path

import fcgen as library
from tests.cli.test_include import write
from tests.runs.samples import clusters, write_table

CELL = "blocks: {Cell: {params: {size: 4}, input: [n], layers: [linear: size, relu]}}"
NET = """
name: Net
include: ../shared/cell.yaml
params: {inputs: 1, width: 4, outputs: 2}
input: [inputs]
layers: [Cell: {size: width}, linear: outputs]
variants: {wide: {width: 9}}
train: {epochs: 2}
"""


def test_a_run_can_be_moved(fcgen):
    write("project/pyproject.toml", "")
    write("project/shared/cell.yaml", CELL)
    write("project/specs/net.yaml", NET)
    write_table("data.csv", **clusters(["a", "b"]))
    train = "train project/specs/net.yaml --data data.csv -o run --variant"
    assert fcgen(f"{train} broad").status == 2
    assert fcgen(f"{train} wide").status == 0
    expected = fcgen("predict run --data data.csv").rows
    assert "finished already" in fcgen(f"{train} wide --resume").out
    write("project/shared/cell.yaml", CELL.replace("relu", "tanh"))
    assert "the network changed" in fcgen(f"{train} wide --resume").err

    shutil.rmtree("project")
    Path("run").rename("moved")
    assert fcgen("predict moved --data data.csv").rows == expected
    run = library.load_run("moved")
    assert (run.variant, run.models[0].cell1.linear1.out_features) == ("wide", 9)


def test_a_run_gives_its_trunk_to_a_new_head(fcgen, trained):
    Path("parts.yaml").write_text(
        "blocks: {Trunk: {params: {n: 1}, input: [m], layers: [{name: a, linear: n}]}}"
    )
    Path("net.yaml").write_text(
        "name: Net\ninclude: parts.yaml\nparams: {inputs: 1, width: 4, outputs: 9}\n"
        "input: [inputs]\nlayers: [Trunk: {n: width}, relu, {name: head, linear: outputs}]\n"
        "variants: {triple: {outputs: 3}}\ntrain: {epochs: 1}"
    )
    write_table("data.csv", **clusters("ab"))
    write_table("three.csv", **clusters("abc"))
    trained("--data data.csv --set width=6")
    parts = Path("parts.yaml")
    parts.write_text(parts.read_text().replace("name: a", "name: b"))

    migrate = "migrate run net.yaml run/weights.safetensors"
    assert "the outputs are equal" in fcgen(f"{migrate} -o same.pt").err
    assert "cannot set outptus" in fcgen(f"{migrate} -o no.pt --set outptus=3").err
    for out, change in (("a.pt", "--set outputs=3"), ("b.pt", "--variant triple")):
        outcome = fcgen(f"{migrate} -o {out} --partial {change}")
        assert "2 keys carried over, 2 fresh" in outcome.err
    tuned = fcgen("train net.yaml --data three.csv --set width=6 --weights b.pt")
    assert tuned.status == 0, tuned.err
