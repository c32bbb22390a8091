"""Each slip gives one error: its code, what is underlined, and a part of its help."""

import pytest

from tests.compiler.read.reading import HEAD, marked, read
from tests.tools import compile_text

BLOCK = "\nblocks: {Head: {params: {width: 1}, input: n, layers: [relu]}}"

SLIPS = {
    "unknown-kind": [
        ("- rleu", "rleu", "did you mean relu?"),
        ("- dense: 64", "dense", "did you mean linear?"),
        ("- units: 64", "units", "linear: 64"),
        ("- linear:64", "linear:64", "linear: 64"),
        ("- linear 64", "linear 64", "linear: 64"),
        ("- linear:\xa064", "linear:\xa064", "U+00A0"),
        ("- relu\ntrain: {loss: ｍｓｅ}", "ｍｓｅ", "fullwidth"),
        ("- nn.ReLU()", "nn.ReLU()", "- relu"),
        ("- nn.Linear(2, 3)", "nn.Linear(2, 3)", "- linear: 3"),
        ("- {type: Linear, out_features: 4}", "type", "- linear: "),
        ("- relu\n  - tanh", "relu", "line up the dashes"),
        ("- CrossEntropyLoss", "CrossEntropyLoss", "train"),
        ("- head" + BLOCK, "head", "did you mean Head?"),
        ("- mlp: {hidden: [3], activation: none}", "none", "identity"),
        ("- {linear: 4, init: {weight: {zero: }}}", "zero", "did you mean zeros?"),
        ("- relu\ninit: {weight: zeros}", "weight", "{linear: {weight"),
        ("- relu\ntrain: {optimizer: {lr: 1}}", "lr", "{adam: {lr"),
        ("- relu\ntrain: {loss: crossentrop}", "crossentrop", "cross_entropy?"),
    ],
    "unknown-option": [
        ("- linear: {units: 64}", "units", "out_features?"),
        ("- linear: {out_features: 4, bais: false}", "bais", "bias?"),
        ("- linear: {out_features:64}", "out_features:64", "out_features: 64"),
        ("- linear: {out_features: 4, name: a}", "name", "level with linear"),
        ("- lstm: {hidden_size: 3, batch_first: true}", "batch_first", "always"),
    ],
    "unknown-key": [
        ("- relu\nlr: 0.1", "lr", "train: {optimizer: {adam: {lr"),
        ("- relu\nepochs: 3", "epochs", "train: {epochs"),
        ("- relu\nparams: {sizes: {first: 3}}", "first", "do not nest"),
        ("- relu\nparams: {a: {default: b, choices: [b]}}", "choices", "one_of?"),
        ("- relu\nDoc: a", "Doc", "lower case"),
        ("- relu\ndtype: int64", "dtype", "input: {shape"),
        ("- relu\nwidth: 3", "width", "under params"),
        ("- linear:\n  out_features: 4", "out_features", "indent it further"),
        ("- dropout: 0.1\n  relu:", "relu", "put a dash"),
        ("- linear: 4\n  activation: relu", "activation", "layer of its own"),
        ("- {relu: , nmae: a}", "nmae", "name?"),
        ("- Head\nblock: {Head: {}}", "block", "blocks?"),
        ("- relu\ntrain: {patience: 2}", "patience", "stop"),
    ],
    "missing-key": [
        ("- linear", "linear", "linear: 8"),
        ("- conv2d: {out_channels: 2}", "conv2d", "kernel_size: 3"),
        ("- name: a\n- relu", "name: a", "one dash"),
        ("- repeat: {for: w, layers: [relu]}", "repeat", "in: [64, 32]"),
        ("- relu\nparams: {a: {doc: Units.}}", "a", "default: 64"),
    ],
    "wrong-type": [
        ("- leaky_relu: true", "true", "{inplace: true}"),
        ("- relu: true", "true", "{inplace: true}"),
        ("- linear: 64.0", "64.0", "write 64"),
        ("- conv2d: 3", "3", "{out_channels: 8, kernel_size: 3}"),
        ("- {relu: , name: no}", "no", '"no"'),
        ("- add: a, b", "a, b", "[a, b]"),
        ("  linear: 4", "linear: 4", "dash"),
        ("- {linear: 4, init: zeros}", "zeros", "{weight: "),
        ("- {linear: 4, init: {zeros}}", "zeros", "{weight: zeros}"),
        ("- {linear: 4, init: {bias:zeros}}", "bias:zeros", "bias: zeros"),
        ("- Head: {width:3}" + BLOCK, "width:3", "width: 3"),
        ("- relu\ntrain: {epochs: '3'}", "'3'", "remove the quotes"),
        ("- relu\nparams:\n- a: 1", "- a: 1", "no dashes"),
    ],
    "bad-value": [
        ("- relu\ntrain: {batch_size: [{a: 1}]}", "[{a: 1}]", "batch_size: 32"),
        ("- dropout: 50", "50", "dropout: 0.5"),
        ("- dropout: .nan", ".nan", "large number"),
        ("- max_pool2d: [2, 0]", "0", "max_pool2d: 3"),
        ("- max_pool2d: [2, 2, 2]", "[2, 2, 2]", "max_pool2d: 3"),
        ("- sequential: []", "[]", "relu"),
        ('- module: "a.B\\n"', '"a.B\\n"', "pkg.mod.Swish"),
        ("- repeat: {times: 2, for: i, layers: [relu]}", "times", "range(3)"),
        ("- relu\nstyle: Sequential", "Sequential", "sequential?"),
        ("- relu\nparams:\n  k: (3, 3)", "(3, 3)", "[3, 3]"),
        ("- relu\nparams: {a: {default: b, one_of: [b, 1]}}", "[b, 1]", "[relu"),
        ("- relu\nparams: {a: {default: b, one_of: [b, b]}}", "[b, b]", "[relu"),
        ("- relu\nparams: {a: 2 * b}", "2 * b", "literal"),
        ("- relu\ntrain: {optimizer: {name: sgd, lr: 1}}", "name: sgd, lr: 1", "{sgd:"),
    ],
    "duplicate-key": [
        ("- linear: 4\n  linear: 5", "linear", "dash"),
        ("- relu\ninputs: {a: 1}", "inputs", "keep input"),
        ("- relu\ninit: {linear: {}, Linear: {}}", "Linear", "keep one"),
    ],
    "yaml-syntax": [
        ("- max_pool2d: {kernel_size: (3, 3), stride: 1}", "(3, 3)", "write [3, 3]"),
        ("- max_pool3d: {kernel_size: (1, 2, 3)}", "(1, 2, 3)", "write [1, 2, 3]"),
        ("- reshape: [min(a, b), 2]", "min(a, b)", '"min(a, b)"'),
        ("- {linear: 4, init: {weight: 0,5}}", "0,5", "0.5"),
        ("- module: {class: a.B, args: {k:3}}", "k:3", "k: 3"),
        ("- linear: {out_features: sizes[-1]}", "sizes[-1]", '"sizes[-1]"'),
        ("- linear: {out_features: min(a, b[0])}", "min(a, b[0])", '"min(a, b[0])"'),
        ("- mlp: [w] * 5  # wide", "[w] * 5", '"[w] * 5"'),
        ("- mlp: {hidden: [a] + [b], dropout: 0}", "[a] + [b]", '"[a] + [b]"'),
        ("- {expr: x[:, 0], name: a}", "x[:, 0]", '"x[:, 0]"'),
        ("- linear: {{ width }}", "{ width }", "param"),
        ("\t- relu", "\t", "spaces"),
        ("- linear: 4\n - relu", "-", "line this up"),
        ("- linear:4\n  name: a", ":", "linear: 4"),
        ("- relu\n  name: a", ":", "relu:"),
        ("- relu\ndoc: Note: this", ":", "quotes"),
        ("- relu\ndoc: 'open", "'", "closing quote"),
        ('- relu\ndoc: "C:\\dir"', '"', "single quotes"),
        ("- reshape: [1, 2\n- relu", "[", "close it with ]"),
        ("- relu\n---\nname: Other", "---", "file of its own"),
        ("- reshape: !!python/tuple [1]", "!!python/tuple [1]", "write a list"),
        ("- !!python/name:os.getcwd", "!!python/name:os.getcwd", "plain data"),
        ("- &a [*a]", "*a", "inside"),
        ("– relu\n", "–", "en dash"),
        ("- relu\n```\n", "```", "delete it"),
        ("<<<<<<< a\n- relu\n=======\n- tanh\n>>>>>>> b", "<<<<<<< a", "one side"),
    ],
}


@pytest.mark.parametrize(
    ("code", "text", "place", "help"),
    [(code, *slip) for code, slips in SLIPS.items() for slip in slips],
)
def test_a_slip_is_placed_and_explained(code, text, place, help):
    [found] = read(HEAD + text)[1]
    assert (found.code, marked(HEAD + text, found)) == (code, place)
    assert help in found.help


@pytest.mark.parametrize(
    ("text", "help"),
    [
        ("", "name: Net"),
        ("# nothing\n---\n", "name: Net"),
        ("- relu", "under layers"),
        ("name: N\nlayers: [relu]", "input: [784]"),
        ("name: N\ninput: [-1, 3]\nlayers: [relu]", "leave the batch out"),
        ("name: N\ninput: {shape: 3, dtype: long}\nlayers: [relu]", "int64?"),
        ('// note\n{\n"name": "N"}', "delete it"),
    ],
)
def test_a_mistake_in_the_whole_file(text, help):
    [found] = read(text)[1]
    assert help in found.help


def test_a_spec_without_layers_and_input_hears_of_both():
    assert [each.message for each in read("name: Net")[1]] == [
        "a spec needs layers",
        "a spec needs input or inputs",
    ]


def test_a_long_one_of_with_two_types_is_one_mistake():
    items = ", ".join(f"w{n}, {n}" for n in range(2_000))
    [found] = read(f"{HEAD}- relu\nparams: {{a: {{default: 1, one_of: [{items}]}}}}")[1]
    assert found.code == "bad-value"


def test_a_duplicate_names_both_lines():
    [found] = read(f"{HEAD}- relu\nname: Other")[1]
    assert found.message == "name is given twice, on lines 1 and 5"


def test_a_block_in_lower_case_is_one_mistake_with_its_cure():
    text = HEAD + "- res_unit\nblocks: {res_unit: {input: [4], layers: [relu]}}"
    (found,) = read(text)[1]
    assert (found.code, found.line) == ("bad-name", 5)
    assert "ResUnit" in found.help


def test_a_merge_key_in_quotes_is_not_dropped_in_silence():
    compiled = compile_text(HEAD + '- linear: {out_features: 2, "<<": {bias: false}}')
    [found] = compiled.diagnostics
    assert (found.code, found.severity, found.column) == ("unused", "warning", 29)
    assert compiled.network is not None


def test_a_loop_variable_of_the_wrong_type_is_reported_once():
    text = HEAD + "- repeat: {for: 3, in: [4], layers: [relu]}"
    assert [found.code for found in compile_text(text).diagnostics] == ["wrong-type"]
