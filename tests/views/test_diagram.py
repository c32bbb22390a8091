import json
import shutil
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fcgen.compiler.pipeline import compile_spec
from fcgen.views.diagram import Diagram, as_mermaid, as_picture, diagram_of
from fcgen.views.diagram.graph import Arrow, Box, Cluster
from tests.tools import ROOT, compile_text
from tests.viewing import (
    SPECS,
    every_spec,
    random_networks,
    run_fixture,  # noqa: F401
)

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

AWKWARD_NAMES = r"""
name: flowchart
doc: "<b>&amp; \"quoted\" \\N \\G %%{init: {}}%% ]]> \e[2J \u202e 网络 </table> \\"
inputs: {end: [style, 4], click: [style, 4]}
blocks:
  TB: {input: [n, 4], layers: [{name: subgraph, linear: 4}, {name: default, relu: }]}
layers:
  - {name: direction, TB: {}}
  - {name: a__b__, repeat: {times: 2, layers: [TB]}}
  - {name: classDef, expr: "where((prev < 0) & (click > 1), prev * 2 * end, -prev**2)"}
  - {name: 层, module: {class: www.example.Layer_}}
  - {name: linkStyle, expr: "prev[:, ::2, 1:] @ prev[:, :3, :]"}
"""
AWKWARD_TEXTS = [
    *('say "end"', "<b>bold</b>", "a & b &amp; #35;", "*a* **b** _c_ __d__ ~~e~~"),
    *("`code`", "[a](b)", "1. one", "- dash", "+ plus", "# hash", "a | b"),
    *("direction TB", "%%{init: {}}%%", "%% note", "style a:#f;", "-->"),
    *("www.example.com", r"\N \G \\", "]])}", "网络 × ⌈h/2⌉", "[a]: b"),
]
AWKWARD = Diagram(
    "true",
    AWKWARD_TEXTS,
    [
        Cluster(f"g{n}", (text,), [Box(f"n{n}", "plain", (text, text))])
        for n, text in enumerate(AWKWARD_TEXTS)
    ],
    [Arrow(f"n{n}", f"n{n + 1}", text) for n, text in enumerate(AWKWARD_TEXTS[1:])],
)


def boxes(contents):
    for each in contents:
        yield from boxes(each.contents) if isinstance(each, Cluster) else [each]


def arrows(graph):
    """By the boxes' names; a junction is a dot."""
    names = {box.id: (*box.lines, ".")[0] for box in boxes(graph.contents)}
    return {(names[a.source], names[a.target]): a.shape for a in graph.arrows}


def drawn(name, depth=None):
    return diagram_of(compile_spec(ROOT / f"specs/{name}.yaml").require(), depth)


def svg_texts(graph):
    svg = ElementTree.fromstring(as_picture(graph, "svg"))
    return {(each.text or "").strip() for each in svg.iterfind(".//{*}text")}


def test_a_repeat_is_drawn_once_with_its_count():
    graph = drawn("fcn")
    assert graph.contents[1].heading == ("hidden", "2 × block")
    assert arrows(graph) == {
        ("input", "linear1"): "[10]",
        ("linear1", "bn1"): "[256]",
        ("bn1", "relu1"): "[256]",
        ("relu1", "head"): "[256]",
        ("head", "output"): "[5]",
    }


@pytest.mark.parametrize("style", ["subclass", "sequential"])
def test_passes_of_different_widths_show_each(style):
    spec = "{name: Net, input: 3, layers: [mlp: [8, 6, 4]]}"
    graph = diagram_of(compile_text(spec, style=style).require())
    assert [arrow.shape for arrow in graph.arrows] == ["[3]", "[8 | 6 | 4]", "[4]"]


def test_passes_that_run_other_layers_are_not_folded():
    spec = """
        name: Net
        input: 4
        layers:
          - repeat:
              for: i
              in: range(4)
              layers: [linear: 4, {relu: {}, when: i < 3}]
    """
    frame = diagram_of(compile_text(spec).require()).contents[1]
    inside = [(each.heading, len(each.contents)) for each in frame.contents]
    assert inside == [(("3 × block",), 2), (("block",), 1)]


def test_skips_and_merges_are_visible():
    unet = arrows(drawn("unet"))
    assert unet["stem", "up4"] == "[64, height, width]"
    assert {("down3", "up1"), ("down4", "up1"), ("down1", "up3")} <= unet.keys()
    assert {("mu", "z"), ("log_var", "z")} <= arrows(drawn("vae")).keys()
    gpt2 = arrows(drawn("gpt2"))
    assert {("drop", "."), (".", "add1"), ("add1", "add2")} <= gpt2.keys()
    assert ("drop", "add1") not in gpt2


@pytest.mark.parametrize("depth", [1, 2])
def test_what_every_pass_reads_from_outside_keeps_its_arrow(depth):
    spec = """
        name: Net
        inputs: {x: 4, context: 4}
        layers:
          - {name: r, repeat: {times: 3, layers: [linear: 4, add: [prev, context]]}}
    """
    graph = diagram_of(compile_text(spec).require(), depth)
    assert ("context", "r" if depth == 1 else "add1") in arrows(graph)


def test_boxes_say_what_they_do():
    def lines(name):
        return {box.lines[0]: box.lines[1:] for box in boxes(drawn(name, 1).contents)}

    assert lines("resnet18")["conv1"] == ("conv2d 7×7, stride 2",)
    assert lines("gpt2")["lm_head"] == ("linear 50257", "tied to wte")
    formula = "mu + randn_like(mu) * exp(0.5 * log_var) if training else mu"
    assert " ".join(lines("vae")["z"]) == formula


def reached(starts, before):
    seen, waiting = set(), list(starts)
    while waiting:
        seen.add(at := waiting.pop())
        waiting += set(before.get(at, ())) - seen
    return seen


def test_random_networks_keep_the_inputs_that_each_output_depends_on():
    for network in random_networks(200):
        reads = {leaf.outputs[0]: leaf.inputs for leaf in network.root.leaves()}
        for depth in (1, 2, 99):
            graph = diagram_of(network, depth)
            before = {box.id: [] for box in boxes(graph.contents)}
            for arrow in graph.arrows:
                before[arrow.target].append(arrow.source)
            assert len(list(TopologicalSorter(before).static_order())) == len(before)
            ports = [box.id for box in boxes(graph.contents) if box.look == "port"]
            inputs = dict(zip(ports, network.inputs, strict=False))
            for port, output in zip(ports[len(inputs) :], network.outputs, strict=True):
                shown = {inputs[id] for id in reached([port], before) & inputs.keys()}
                real = reached([output], reads) & set(network.inputs)
                assert shown == real if depth == 99 else shown >= real


@needs_dot
@every_spec
def test_graphviz_draws_every_spec(path):
    graph = drawn(path.stem)
    assert {graph.name, *(arrow.shape for arrow in graph.arrows)} <= svg_texts(graph)


@needs_dot
def test_text_stays_text_in_pictures():
    assert svg_texts(AWKWARD) - {""} == {AWKWARD.name, *AWKWARD_TEXTS}
    texts = svg_texts(diagram_of(compile_text(AWKWARD_NAMES).require()))
    assert any(text.startswith(r'<b>&amp; "quoted" \N \G %%') for text in texts)


@needs_dot
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.PNG", b"\x89PNG"),
        ("a.svg", b"<?xml"),
        ("a.dot", b"digraph"),
        ("a.mmd", b"---"),
    ],
)
def test_the_suffix_picks_the_format(run, name, start):
    assert run("diagram", SPECS[0], "-o", name) == ""
    assert Path(name).read_bytes().startswith(start)


def test_other_files_are_never_overwritten(run):
    Path("README.md").write_text("mine")
    assert ".svg" in run("diagram", SPECS[0], "-o", "README.md", status=2)
    assert Path("README.md").read_text() == "mine"


def test_without_graphviz_only_pictures_fail(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install graphviz" in run("diagram", SPECS[0], "-o", "a.svg", status=2)
    assert not Path("a.svg").exists()
    assert "flowchart TD" in run("diagram", SPECS[0])


def test_a_graph_too_large_to_draw_is_refused(run):
    spec = json.dumps({"name": "Long", "input": 2, "layers": ["tanh"] * 2001})
    assert "Mermaid draws at most 500" in run("diagram", spec, status=1)
    assert "limit is 2,000" in run("diagram", spec, "-o", "a.svg", status=1)


@needs_dot
def test_a_layout_that_takes_too_long_is_given_up(run, monkeypatch):
    monkeypatch.setattr("fcgen.views.diagram.graphviz._MOST_SECONDS", 0)
    assert "no layout" in run("diagram", SPECS[0], "-o", "a.svg", status=1)
    assert not Path("a.svg").exists()


def unspaced(texts):
    """Mermaid may break a line anywhere."""
    return sorted("".join(text.split()) for text in texts)


@pytest.mark.online
@pytest.mark.parametrize("version", ["11", "13"])
def test_mermaid_shows_exactly_the_labels(tmp_path, version):
    install = ["npm", "install", "--prefix", tmp_path, f"mermaid@{version}", "jsdom@26"]
    subprocess.run(install, check=True, capture_output=True)
    script = shutil.copy(Path(__file__).with_name("mermaid.mjs"), tmp_path)
    graphs = [AWKWARD, diagram_of(compile_text(AWKWARD_NAMES).require())]
    graphs += [drawn(path.stem) for path in SPECS]
    texts = json.dumps([as_mermaid(graph) for graph in graphs]).encode()
    shown = json.loads(subprocess.check_output(["node", script], input=texts))
    for graph, got in zip(graphs, shown, strict=True):
        labels = ("".join(box.lines) for box in boxes(graph.contents))
        assert unspaced(got["boxes"]) == unspaced(labels)
        assert unspaced(got["arrows"]) == unspaced(a.shape for a in graph.arrows)


def test_passes_that_choose_other_layers_are_not_folded():
    spec = """
        name: Net
        input: 4
        blocks:
          Act:
            params: {kind: {default: relu, one_of: [relu, tanh]}}
            input: [n]
            layers: [layer: kind]
        layers: [repeat: {for: word, in: "['relu', 'tanh']", layers: [Act: {kind: word}]}]
    """
    graph = diagram_of(compile_text(spec).require())
    assert {"relu", "tanh"} <= {x for box in boxes(graph.contents) for x in box.lines}
