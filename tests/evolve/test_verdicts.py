"""Each kind of edit, with the verdict that it must get."""

import shutil

import pytest

from fcgen.compiler.diagnostics import Findings
from fcgen.compiler.read.reader import read_spec
from fcgen.compiler.resolve.network import Progress
from fcgen.compiler.resolve.resolver import resolve
from fcgen.evolve.compare.graph import ValueGraph
from fcgen.evolve.compare.verdict import Pair
from tests.tools import ROOT

MLP = "layers: [linear: 4, relu, linear: 4]"
CHAIN = f"style: sequential\n{MLP}"
NAMED = "layers: [{name: a, linear: 4}, relu, {name: b, linear: 4}]"
TWO = "layers: [{name: a, linear: 4}, {name: b, from: input, linear: 4}"
TIED = NAMED.replace("b, linear: 4", "b, linear: 4, tie: a")
USED = "layers: [{name: a, linear: 4}, relu, use: a]"
IMAGE = "input: [2, 8, 8]\nlayers: "
CONV = IMAGE + "[conv2d: {out_channels: 2, kernel_size: 3}]"
GAIN = "layers: [{name: g, module: {class: tests.evolve.custom.Gain, args: {size: 4}}}]"
PAIR = "inputs: {a: [4], b: [4]}\nlayers: [expr: a - b]"
SEQUENCE = "input: [seq, 4]\nlayers: [expr: prev / sqrt(seq)]"
SHIFT = "tensors: {s: {shape: [4], init: zeros}}\nlayers: [expr: prev + s]"
COMPUTED = "tensors: {a: {expr: arange(4) / 2, buffer: true, persistent: false}, s: {expr: sin(a), buffer: true, persistent: false}}\nlayers: [linear: 4, expr: prev + s]"
SAVED = "tensors: {s: {expr: arange(4) / 2, buffer: true}}\nlayers: [expr: prev + s]"
NORMED = NAMED.replace("a, linear: 4", "a, linear: 4, parametrize: weight_norm")
DECODED = NORMED.replace("}]", "}, expr: prev @ a.weight]")
NOISE = (
    "layers: [{name: a, expr: randn_like(input)}, {name: b, expr: randn_like(input)}"
)
ATTENTION = (
    "input: [2, 3, 4]\n"
    "layers:\n- expr: scaled_dot_product_attention(prev, prev, prev, dropout_p=0.1)"
)
DECODER = (
    "inputs: {x: [3, 4], p: {shape: [3], dtype: bool}, q: {shape: [3], dtype: bool}}\n"
    "layers: [{from: [x, x], transformer_decoder_layer: {nhead: 2, MASKS}}]"
)
MASKS = "padding_mask: p, memory_padding_mask: q"
BAG = "input: {shape: [3], dtype: int64}\nlayers: [KIND: {num_embeddings: 5, embedding_dim: 2}]"
BLOCK = (
    "blocks:\n  B: {input: [n], tensors: {s: {shape: [n]}}, layers: [expr: prev + s]}\n"
    "layers: [{name: a, B: {}}, tanh, use: a]"
)
WHILE_TRAINING = (
    "params: {p: 0.5}\nlayers: [expr: 2 * prev if training else tanh(prev)]"
)

FIELDS = TWO + "]\noutputs: {p: a, q: b}"
METHOD = NAMED + "\nmethods: {finish: {from: a, to: b}}"
SIDE_METHOD = (
    TWO + ", {name: c, relu: }]\noutputs: a\nmethods: {side: {from: input, to: c}}"
)
BLOCK_METHOD = (
    "blocks:\n  B: {input: [n], layers: [{name: z, linear: 4}, {name: t, tanh: }, "
    "{name: o, linear: 4}], methods: {decode: {from: t, to: o}}}\n"
    "layers: [{name: coder, B: }, relu, use: coder]"
)
OPTIONAL = "inputs: {x: [4], y: {shape: [4], optional: true}}\nlayers: [linear: 4, {when: y is not None, relu: }]"
STATE = "input: [3, 4]\nlayers: [{name: core, lstm: 4}]\noutputs: core.h"

# The old spec, a piece of it, and what takes that piece's place.
EDITS = {
    "compatible": {
        "names for the outputs": (TWO + "]\noutputs: [a, b]", "[a, b]", "{p: a, q: b}"),
        "a layer without weights in a block's method": (
            BLOCK_METHOD,
            "{name: o,",
            "dropout, {name: o,",
        ),
        "a method added": (NAMED, NAMED, METHOD),
        "an input made optional": (
            "inputs: {x: [4], y: [4]}\nlayers: [gru_cell: {hidden_size: 4, state: y}]",
            "y: [4]",
            "y: {shape: [4], optional: true}",
        ),
        "an optional input added": (
            "inputs: {x: [4]}\nlayers: [gru_cell: {hidden_size: 4}, tanh]",
            "}\nlayers: [gru_cell: {hidden_size: 4}",
            ", y: {shape: [4], optional: true}}\nlayers: [gru_cell: {hidden_size: 4, state: y}, {when: y is not None, relu: }",
        ),
        "the formula of a buffer that checkpoints hold": (SAVED, "/ 2", "/ 3"),
        "the name of a buffer that they do not": (
            COMPUTED,
            "a: {expr: arange(4) / 2, buffer: true, persistent: false}, s: {expr: sin(a)",
            "t: {expr: arange(4) / 2, buffer: true, persistent: false}, s: {expr: sin(t)",
        ),
        "a comment": (MLP, "layers", "# Hello\nlayers"),
        "an inserted dropout": (MLP, "relu", "relu, dropout: 0.5"),
        "a condition on training, turned round": (
            WHILE_TRAINING,
            "2 * prev if training else tanh(prev)",
            "tanh(prev) if not training else 2 * prev",
        ),
        "two results by mode, turned round": (
            TWO + ", expr: a if training else b]",
            "a if training else b",
            "b if not training else a",
        ),
        "a condition that eval mode settles": (
            WHILE_TRAINING,
            "training",
            "training and p > 0",
        ),
        "noise while training": (WHILE_TRAINING, "2 * prev", "randn_like(prev)"),
        "a dropout rate": (ATTENTION, "0.1", "0.3"),
        "init and frozen": (NAMED, "a,", "a, frozen: true, init: {bias: 1.0},"),
        "a harmless inplace": (MLP, "relu", "relu: {inplace: true}"),
        "a momentum": ("layers: [batch_norm: {}]", "{}", "{momentum: 0.5}"),
        "a named activation": (MLP, "relu", "{name: act, relu: {}}"),
        "a spelt-out size": (CONV, "size: 3", "size: [3, 3], padding: valid"),
        "a pool's own stride": (
            IMAGE + "[max_pool2d: 2]",
            "d: 2",
            "d: {kernel_size: 2, stride: 2}",
        ),
        "a dim from the end": ("layers: [softmax: 1]", "1", "-1"),
        "a sum's order": (TWO + ", add: [a, b]]", "[a, b]", "[b, a]"),
        "a free size's name": (SEQUENCE, "seq", "steps"),
        "the class's name": ("name: Net\n" + SEQUENCE, "Net", "Other"),
        "a size set free": (CONV, "8, 8", "height, width"),
        "a tensor's first value": (SHIFT, "zeros", "ones"),
        "a reused block's result": (BLOCK, "use: a", "{name: again, use: a}"),
        "masks in another order": (
            DECODER.replace("MASKS", MASKS),
            MASKS,
            "memory_padding_mask: q, padding_mask: p",
        ),
        "an embedding's padding": (
            BAG.replace("KIND", "embedding"),
            "2}",
            "2, padding_idx: 0}",
        ),
    },
    "renamed": {
        "a block that has a method": (BLOCK_METHOD, "coder", "other"),
        "a layer inside a method": (METHOD, METHOD, METHOD.replace(": b", ": c")),
        "a parametrized layer whose weight is read": (
            DECODED,
            DECODED,
            DECODED.replace("name: a", "name: c").replace("a.weight", "c.weight"),
        ),
        "a name": (NAMED, "name: a", "name: first"),
        "a style": (CHAIN, "sequential", "subclass"),
        "a dropout in a chain": (CHAIN, "relu", "relu, dropout: 0.5"),
        "a container": (CHAIN, "layers", "container: null\nlayers"),
        "an mlp": (MLP, "linear: 4, relu", "mlp: [4]"),
        "a lost tie": (TIED, ", tie: a", ""),
        "a copy for a reuse": (USED, "use: a", "linear: 4"),
        "a custom module's name": (GAIN, "name: g", "name: h"),
        "an unused layer's name": (TWO + "]", "name: a", "name: c"),
    },
    "different": {
        "the name of an output": (FIELDS, "q:", "r:"),
        "two outputs' names swapped": (FIELDS, "p: a, q: b", "q: a, p: b"),
        "a method removed": (METHOD, METHOD, NAMED),
        "a block's method removed": (BLOCK_METHOD, "decode", "finish"),
        "where a block's method starts": (BLOCK_METHOD, "from: t", "from: z"),
        "where a method starts": (METHOD, "from: a", "from: relu1"),
        "a step that only a method runs": (SIDE_METHOD, "relu", "tanh"),
        "whether a step waits for an input": (OPTIONAL, "when: y is not None, ", ""),
        "an input no longer optional": (
            "inputs: {x: [4], y: {shape: [4], optional: true}}\nlayers: [gru_cell: {hidden_size: 4, state: y}]",
            ", optional: true",
            "",
        ),
        "which part of the state is returned": (STATE, "core.h", "core.c"),
        "what a non-persistent buffer is computed from": (COMPUTED, "/ 2", "/ 3"),
        "the dtype of a buffer": (SAVED, " / 2", ""),
        "whose weight is read": (DECODED, "a.weight", "b.weight"),
        "the result for eval mode": (
            "inputs: {a: [4], b: [4]}\nlayers: [expr: a if training else b]",
            "training",
            "not training",
        ),
        "the branch for eval mode": (WHILE_TRAINING, "training", "not training"),
        "an activation": (MLP, "relu", "tanh"),
        "a stride": (CONV, "size: 3", "size: 3, stride: 2"),
        "a norm's eps": ("layers: [layer_norm: {}]", "{}", "{eps: 0.1}"),
        "swapped names": (
            NAMED,
            "a, linear: 4}, relu, {name: b",
            "b, linear: 4}, relu, {name: a",
        ),
        "an edge": (TWO + ", add: [a, b]]", "from: input", "from: a"),
        "a join's order": (TWO + ", concat: [a, b]]", "[a, b]", "[b, a]"),
        "a difference's order": (TWO + ", expr: a - b]", "a - b", "b - a"),
        "the outputs' order": (TWO + "]\noutputs: [a, b]", "[a, b]", "[b, a]"),
        "the inputs' order": (PAIR, "a: [4], b: [4]", "b: [4], a: [4]"),
        "the inputs' names": (
            PAIR,
            PAIR,
            "inputs: {b: [4], a: [4]}\nlayers: [expr: b - a]",
        ),
        "a size made fixed": (SEQUENCE.replace("sqrt(seq)", "2"), "seq", "5"),
        "a new tie": (NAMED, NAMED, TIED),
        "a formula's constant": (SEQUENCE, "(seq)", "(seq + 1)"),
        "one draw for two": (
            NOISE + ", {name: c, expr: a * 1}, expr: c - b]",
            "c - b",
            "c - a",
        ),
        "swapped masks": (
            DECODER.replace("MASKS", MASKS),
            MASKS,
            "memory_padding_mask: p, padding_mask: q",
        ),
        "a bag's padding": (
            BAG.replace("KIND", "embedding_bag"),
            "2}",
            "2, padding_idx: 0}",
        ),
        "a default under a root": (
            "params: {s: 4}\nlayers: [expr: prev / sqrt(s)]",
            "4",
            "9",
        ),
        "a default": ("params: {s: 0.1}\nlayers: [leaky_relu: s]", "0.1", "0.2"),
    },
    "incompatible": {
        "a buffer that is no longer saved": (SAVED, "true", "true, persistent: false"),
        "an added parametrization": (NAMED, NAMED, NORMED),
        "another parametrization": (NORMED, "weight_norm", "orthogonal"),
        "a width": (MLP, "[linear: 4", "[linear: 5"),
        "a bias": (MLP, "[linear: 4", "[linear: {out_features: 4, bias: false}"),
        "a new layer": (MLP, "relu", "batch_norm, relu"),
        "a name and an activation": (
            NAMED,
            "a, linear: 4}, relu",
            "c, linear: 4}, tanh",
        ),
        "a reuse for a copy": (NAMED, NAMED, USED),
        "a lost unused layer": (TWO + "]", "{name: a, linear: 4}, ", ""),
        "a tensor's shape": (SHIFT, "shape: [4]", "shape: [1]"),
        "a custom module's args": (GAIN, "size: 4", "size: 1"),
    },
}


@pytest.mark.parametrize(
    ("verdict", "edit"),
    [(verdict, edit) for verdict in EDITS for edit in EDITS[verdict]],
)
def test_verdict(diff, verdict, edit):
    old, piece, replacement = EDITS[verdict][edit]
    assert piece in old
    entry = diff(old, old.replace(piece, replacement))
    assert entry["verdict"] == verdict
    assert bool(entry["reasons"]) == (verdict != "compatible")


@pytest.mark.parametrize(
    "spec", sorted(ROOT.glob("specs/*.yaml")), ids=lambda p: p.stem
)
def test_a_gallery_spec_is_compatible_with_itself(spec, tmp_path, run):
    shutil.copytree(ROOT / "specs/blocks", tmp_path / "blocks")
    copy = tmp_path / "copy.yaml"
    copy.write_text(
        "# Every line moves.\n" + spec.read_text().replace("name: ", "name:  ")
    )
    status, out, _ = run("diff", spec, copy, "--no-vary")
    assert status == 0
    assert not [
        line for line in out.split("\n") if line[2:4] in ("+ ", "- ", "~ ", "> ")
    ]


@pytest.mark.parametrize(
    "old", [GAIN.replace("size: 4", "size: 1"), "layers: [{name: g, linear: 4}]"]
)
def test_what_is_unknown_is_not_called_certain(diff, old):
    entry = diff(old, GAIN)
    assert (entry["certain"], entry["summary"]) == (False, "checkpoints may not load")


def test_writing_over_a_value_that_is_read_later_counts():

    def unlinted(inplace, between):
        layers = f"[{{name: a, linear: 4}}, {between}, relu: {{inplace: {inplace}}}, add: [a, prev]]"
        findings = Findings()
        text = f"name: N\ninput: 4\nlayers: {layers}"
        spec = read_spec(text.encode(), "spec.yaml", findings)
        return resolve(spec, findings, {}, False, Progress())

    assert (
        Pair(unlinted(False, "dropout"), unlinted(True, "dropout")).judgement.verdict
        == "different"
    )
    assert not ValueGraph(unlinted(True, "linear: 4"), {}).is_ordered


@pytest.mark.parametrize(
    ("old", "piece", "replacement", "verdict", "arguments"),
    [
        (
            "params: {f: false}\nlayers: [linear: 2, {when: f, relu: {}}]",
            "relu",
            "tanh",
            "different",
            {"f": True},
        ),
        (
            "params: {h: []}\nlayers: [mlp: {hidden: h}, linear: 2]",
            "h}",
            "h, norm: layer_norm}",
            "incompatible",
            {"h": [4]},
        ),
        (
            "params: {n: 0}\nlayers: [repeat: {times: n, layers: [relu]}, linear: 2]",
            "relu",
            "tanh",
            "different",
            {"n": 1},
        ),
        (
            "params: {w: 8}\nlayers: [linear: w, relu, linear: w]",
            "w]",
            "8]",
            "incompatible",
            {"w": 16},
        ),
        (
            "params: {w: 8}\nlayers: [linear: w, {when: w > 500, relu: {}}]",
            "500",
            "600",
            "different",
            {"w": 501},
        ),
        (
            "params: {m: 'tanh'}\nlayers: [gelu: {approximate: m}, gelu: {approximate: m}]",
            "m}]",
            "tanh}]",
            "different",
            {"m": "none"},
        ),
    ],
)
def test_other_arguments_count(diff, old, piece, replacement, verdict, arguments):
    new = old.replace(piece, replacement)
    entry = diff(old, new)
    assert (entry["verdict"], entry["arguments"]) == (verdict, arguments)
    assert diff(old, new, "--no-vary")["verdict"] == "compatible"


def test_a_param_that_is_set_is_not_varied(diff):
    old = "params: {f: false}\nlayers: [linear: 2, {when: f, relu: {}}]"
    new = old.replace("relu", "tanh")
    assert diff(old, new, "--set", "f=false")["verdict"] == "compatible"
    assert diff(old, new, "--set", "f=true")["verdict"] == "different"


def test_a_changed_layer_that_no_trial_runs_is_not_called_compatible(diff):
    old = (
        "params: {w: 8}\nlayers: [linear: w, {when: w % 97 == 60 and w > 99, relu: {}}]"
    )
    entry = diff(old, old.replace("relu", "tanh"))
    assert (entry["verdict"], entry["certain"]) == ("incompatible", False)
    assert diff(old, old + "\ndoc: The same.")["verdict"] == "compatible"


@pytest.mark.parametrize(
    "new",
    [
        "params: {width: 8}\nlayers: [linear: width]",
        "params: {w: 8, norm: false}\nlayers: [linear: w, {when: norm, layer_norm: {}}]",
        "params: {w: 8, more: []}\nlayers: [linear: w, mlp: more]",
        "params: {w: 8}\nblocks: {B: {params: {on_: false}, input: [n], layers: [{when: on_, linear: n}]}}\nlayers: [linear: w, B]",
    ],
)
def test_a_renamed_or_a_new_param_strands_nothing(diff, new):
    assert diff("params: {w: 8}\nlayers: [linear: w]", new)["verdict"] == "compatible"


def test_a_changed_default_can_be_passed_back(diff):
    old = "params: {w: 8}\nlayers: [linear: w]"
    entry = diff(old, old.replace("8", "16"))
    assert entry["verdict"] == "incompatible"
    assert entry["notes"][0].endswith("old defaults: w=8")
    assert entry["parameters"] == {"old": 40, "new": 80}
    assert entry["constructor"] == {"old": "Net(w: int = 8)", "new": "Net(w: int = 16)"}
    assert entry["forward"] == {"old": "(x: [4]) -> [8]", "new": "(x: [4]) -> [16]"}
