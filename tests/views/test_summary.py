import json
import re
import subprocess
import sys
from collections import Counter

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fcgen.compiler.pipeline import compile_spec
from fcgen.text import width
from fcgen.views.summary.formats.text import as_text
from tests.tools import ROOT, compile_text
from tests.viewing import (
    as_tuple,
    every_spec,
    model_of,
    random_networks,
    run_fixture,  # noqa: F401
    sample_for,
    sized,
    summary_as,
)


def flattened(layers):
    for layer in layers:
        yield layer
        yield from flattened(layer["layers"])


def cells(text):
    """The rows of a text table, by their names."""
    rows = re.split("─+\n", text)[1].splitlines()
    split = (re.split(" {2,}", row.lstrip("│├└ ")) for row in rows)
    return {name: rest for name, *rest in split}


def total(text, name):
    return re.search(f"^{name} +(.*)", text.rpartition("─")[2], re.MULTILINE)[1]


@every_spec
def test_shapes_counts_and_multiply_adds_are_pytorchs(path):
    network = sized(path)
    summary = json.loads(summary_as("json", network))
    # On the meta device nothing is fused, so flop_counter sees recurrent layers too.
    with torch.device("meta"):
        model = model_of(network)
        inputs = [each[None] for each in sample_for(network)]
    shapes, flops, counter = {}, {}, FlopCounterMode(display=False)
    for name, module in model.named_modules():

        def before(module, args, name=name):
            flops[name] = -counter.get_total_flops()

        def after(module, args, output, name=name):
            shapes[name] = list(as_tuple(output)[0].shape)
            flops[name] += counter.get_total_flops()

        module.register_forward_pre_hook(before)
        module.register_forward_hook(after)
    with counter, sdpa_kernel(SDPBackend.MATH):
        outputs = as_tuple(model(*inputs))

    assert summary["outputs"] == [list(each.shape[1:]) for each in outputs]
    assert summary["parameters"] == sum(p.numel() for p in model.parameters())
    assert summary["parameter_bytes"] == sum(p.nbytes for p in model.parameters())
    assert summary["buffers"] == sum(b.numel() for b in model.buffers())
    assert 2 * summary["multiply_adds"] == counter.get_total_flops() > 0
    layers = {layer["path"]: layer for layer in flattened(summary["layers"])}
    assert shapes.keys() - layers.keys() <= {"", network.container}
    for name in shapes.keys() & layers.keys():
        layer, (shape,) = layers[name], layers[name]["outputs"]
        assert shapes[name] in ([1, *shape], shape)
        assert 2 * layer["multiply_adds"] == flops[name]
        own = (p for k, p in model.named_parameters() if k.startswith(f"{name}."))
        assert layer["parameters"] == sum(p.numel() for p in own)


@every_spec
def test_formulas_for_free_sizes_give_the_same_numbers(path):
    free = json.loads(summary_as("json", compile_spec(path).require()))
    fixed = json.loads(summary_as("json", sized(path)))
    names = dict(zip(free["inputs"][0], fixed["inputs"][0], strict=True))
    for one, other in zip(flattened([free]), flattened([fixed]), strict=True):
        formulas = [one["multiply_adds"], *one["outputs"][0]]
        numbers = [eval(str(each), dict(names)) for each in formulas]
        assert numbers == [other["multiply_adds"], *other["outputs"][0]]


@every_spec
def test_it_fits_a_terminal(path):
    for network in (compile_spec(path).require(), sized(path)):
        for depth in (None, 1, 9):
            assert max(map(width, as_text(network, depth).splitlines())) <= 80


@pytest.mark.parametrize("sizes", [{}, {"source_length": 512}])
def test_long_names_continue_on_further_lines(sizes):
    spec = """
        name: Net
        input: [source_length, 512]
        layers: [repeat: {times: 6, layers: [transformer_encoder_layer: {nhead: 8}]}]
    """
    network = compile_text(spec, sizes).require()
    narrow, wide = (
        as_text(network, room=room).split("Output  ")[1] for room in (72, 94)
    )
    assert (
        max(map(width, narrow.splitlines())) <= 72 < max(map(width, wide.splitlines()))
    )
    assert Counter(re.findall(r"\w", narrow)) == Counter(re.findall(r"\w", wide))


def test_the_rows_of_random_networks_add_up():
    for network in random_networks(120):
        model, text = model_of(network), as_text(network, depth=1, room=999)
        count = sum(p.numel() for p in model.parameters())
        trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
        table = (
            summary_as("markdown", network, depth=1).split("\n\n")[1].splitlines()[2:]
        )
        shown = [re.sub(r"\D", "", row.split("|")[4]) for row in table]
        assert sum(int(each or 0) for each in shown) == count
        assert f"({trainable:,} trainable, {count - trainable:,} frozen)" in text
        assert as_text(network, depth=99).count("\n") >= text.count("\n") - 1


def test_free_sizes_stay_names_until_they_are_set(run):
    resnet = ROOT / "specs/resnet18.yaml"
    free = run("summary", resnet)
    assert cells(free)["maxpool"][1] == "[64, ⌈height/4⌉, ⌈width/4⌉]"
    assert total(free, "Multiply-adds") == "depend on height and width"
    fixed = run("summary", resnet, "--set", "height=224", "--set", "width=224")
    assert cells(fixed)["maxpool"][1] == "[64, 56, 56]"
    assert total(fixed, "Multiply-adds") == "1,814,073,344"
    assert total(fixed, "Weights") == "44.6 MiB in float32"
    unet = run("summary", ROOT / "specs/unet.yaml")
    assert cells(unet)["down2"][1] == "[256, ⌊height/4⌋, ⌊width/4⌋]"
    assert "height is at least 16" in total(unet, "Requires")


def test_depth_folds_blocks(run):
    gpt2 = ROOT / "specs/gpt2.yaml"
    shallow, deeper = (run("summary", gpt2, "--depth", depth) for depth in (1, 2))
    assert cells(shallow)["h"][:3] == ["12 × Block", "[seq, 768]", "85,054,464"]
    assert "attn" in cells(deeper).keys() - cells(shallow).keys()
    assert "c_attn" not in cells(deeper)
    assert "--depth 3" in deeper
    data = json.loads(run("summary", gpt2, "--depth", 1, "--format", "json"))
    assert not any(layer["layers"] for layer in data["layers"])


@pytest.mark.parametrize(
    ("style", "name", "kind"),
    [
        ("subclass", "1-4999", "4,999 × block"),
        ("sequential", "2-9999", "4,999 × group"),
    ],
)
def test_only_passes_that_are_alike_fold(style, name, kind):
    spec = "{name: Deep, input: 3, layers: [mlp: '[4] * 5000']}"
    rows = cells(as_text(compile_text(spec, style=style).require()))
    assert rows[name] == [kind, "[4]", f"{4999 * 20:,}", f"{4999 * 16:,}"]
    assert len(rows) < 9


def test_shared_and_frozen_weights(run):
    spec = """
        name: Net
        input: 4
        tensors: {scale: {shape: [4], init: ones}}
        layers:
          - {name: first, linear: 4, frozen: true}
          - relu
          - {name: tied, linear: 4, tie: first}
          - expr: relu(prev) * scale
          - {name: again, use: tied}
    """
    text = run("summary", spec)
    assert total(text, "Parameters") == "28 (8 trainable, 20 frozen)"
    assert total(text, "Multiply-adds") == "48"
    assert cells(text)["scale"] == ["parameter", "(4,)", "4"]
    assert cells(text)["first"] == ["linear, frozen", "[4]", "20", "16"]
    assert cells(text)["tied"] == ["linear, tied", "[4]", "4", "16"]
    assert cells(text)["again"] == ["linear, reused", "[4]", "16"]
    assert "tied.weight is first.weight" in text


def test_a_custom_module_is_unknown_and_never_imported(run):
    spec = "{name: Net, input: 4, layers: [linear: 2, module: {class: absent.Swish}]}"
    text = run("summary", spec)
    assert cells(text)["module1"] == ["Swish", "[2]", "?", "?"]
    assert total(text, "Parameters").startswith("10 + ?")
    data = json.loads(run("summary", spec, "--format", "json"))
    assert (data["parameters"], data["known_parameters"]) == (None, 10)
    assert [layer["parameters"] for layer in data["layers"]] == [10, None]


def test_wide_letters_keep_the_columns_in_line(run):
    spec = "{name: Net, input: 4, layers: [{name: 隐藏层一二, linear: 2}, linear: 2]}"
    rows = [row for row in run("summary", spec).splitlines() if " linear " in row]
    assert width(rows[0]) == width(rows[1])


def test_markdown_keeps_text_as_text(run):
    spec = "{name: Net__, input: [n, 4], layers: [{name: a__b__, linear: 2}]}"
    lines = run("summary", spec, "--format", "markdown").splitlines()
    assert lines[0] == r"### Net\_\_"
    assert r"| `a__b__` | linear | `[n, 2]` | 10 | 8 \* n |" in lines


def test_a_cost_past_the_integer_limit_is_no_crash(run):
    spec = "{name: Net, input: [2**30, 2**20], layers: [linear: 2**20]}"
    assert total(run("summary", spec), "Multiply-adds") == "too many"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--format", "jsno"], 2, "did you mean json?"),
        (["--set", "colour=1"], 2, "cannot set colour"),
        (["--set", "height=4"], 1, "error["),
        (["--depth", "0"], 2, "--depth"),
    ],
)
def test_wrong_calls(run, arguments, status, message):
    assert message in run(
        "summary", ROOT / "specs/unet.yaml", *arguments, status=status
    )


@pytest.mark.parametrize("command", ["summary", "diagram"])
def test_torch_is_not_imported(command):
    script = (
        "import sys; from fcgen.cli import main; "
        f"assert not main([{command!r}, 'specs/vae.yaml']); "
        "assert not {'torch', 'numpy', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
