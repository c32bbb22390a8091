"""A param's long form, and the words that a param without `one_of` implies."""

import inspect
import textwrap
from collections.abc import Sequence
from typing import Literal

import pytest
import torch

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.evolve.compare import compare
from fcgen.evolve.compare.verdict import Verdict
from fcgen.runtime.loading import load_source
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

PICKS = "{when: act == 'relu', relu: }, {when: act == 'tanh', tanh: }"
CELL = f"{{Cell: {{params: {{act: relu}}, input: [n], layers: [{PICKS}]}}}}"
LONG = """
    name: Net
    doc: A network.
    params:
      width: {default: 3, doc: Units in each hidden layer.}
      act: {default: relu, one_of: [relu, tanh, identity], doc: 'After "each" \\ layer.'}
      depth: {default: 1, one_of: [1, 2]}
      modes: {default: [zeros], one_of: [zeros, reflect]}
    input: [2, 4]
    blocks:
      Cell:
        params:
          act: {default: tanh, one_of: [relu, tanh, identity], doc: The block's own.}
          size: {default: 2, one_of: [2, 4]}
        input: [n, length]
        layers: [{when: act == 'relu', relu: }, {when: act == 'tanh', tanh: }, linear: size]
    layers:
      - repeat:
          for: mode
          in: modes
          layers: [conv1d: {out_channels: width, kernel_size: 3, padding: 1, padding_mode: mode}]
      - Cell: {act: act, size: 2 * depth}
"""


def net(layers, params="{act: relu}", blocks="{}"):
    head = f"name: Net\nparams: {params}\ninput: [4]\nblocks: {blocks}"
    return f"{head}\nlayers: [{layers}]"


def errors(text, overrides=None):
    found = compile_text(text, overrides).diagnostics
    return [each for each in found if each.severity == "error"]


def test_the_long_form_gives_types_and_docs():
    make = class_of(LONG)
    hints = {k: p.annotation for k, p in inspect.signature(make).parameters.items()}
    assert hints == {
        "width": int,
        "act": Literal["relu", "tanh", "identity"],
        "depth": Literal[1, 2],
        "modes": Sequence[Literal["zeros", "reflect"]],
    }
    assert (
        'Args:\n    width: Units in each hidden layer.\n    act: After "each" \\ layer.'
    ) in inspect.getdoc(make)
    model = make(act="identity", depth=2, modes=["reflect", "zeros"])
    assert model(torch.ones(5, 2, 4)).shape == (5, 3, 4)
    assert "act: The block's own." in inspect.getdoc(model.cell1)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"act": "gelu"}, "act must be 'relu', 'tanh' or 'identity', got 'gelu'"),
        ({"depth": 3}, "depth must be 1 or 2, got 3"),
        ({"depth": 1.5}, "depth must be 1 or 2, got 1.5"),
        ({"modes": ["zeros", "circular"]}, "'zeros' or 'reflect', got 'circular'"),
    ],
)
def test_any_other_value_is_refused(wrong, said):
    (error,) = errors(LONG, wrong)
    assert error.code == "bad-value"
    with pytest.raises(ValueError, match=said):
        class_of(LONG)(**wrong)


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("default: relu", "default: gelu", 5, "cannot be 'gelu'"),
        ("one_of: [1, 2]", "one_of: [1, two]", 6, "words"),
        ("default: [zeros]", "default: []", 7, "each choice of modes is a word"),
        ("default: 1,", "default: one,", 6, "its default is a word"),
        ("act: act,", "act: rleu,", 21, "did you mean relu"),
        ("act: act,", "act: gelu}\n        when: 'False'\n        #", 21, "'gelu'"),
        ("2 * depth", "3 * depth", 21, "size takes 2 or 4"),
        ("act == 'tanh'", "act == 'tanhh'", 12, "compared with 'tanhh'"),
    ],
)
def test_a_mistake_about_choices_is_reported_in_its_place(old, new, line, said):
    (error,) = errors(LONG.replace(old, new))
    assert error.line == line
    assert said in f"{error.message} {error.help}"


@pytest.mark.parametrize(
    ("text", "taken", "refused"),
    [
        (net(PICKS), ["relu", "tanh"], "gelu"),
        (net(PICKS, "{act: none}"), ["none", "tanh"], "gelu"),
        (net("""{when: "act in ['relu', 'rectifier']", relu: }"""), ["rectifier"], "gelu"),
        (net("Cell: {act: act}", "{act: none}", CELL), ["none", "tanh"], "gelu"),
        (net("Cell: {act: act}, {when: act == 'elu', elu: }", blocks=CELL), ["elu"], "gelu"),
        (net("{Cell: {act: act}, when: act != 'off'}", blocks=CELL), ["off", "tanh"], "gelu"),
        (net(f"repeat: {{for: act, in: acts, layers: [{PICKS}]}}", "{acts: [none]}"), [[], ["tanh", "none"]], ["relu", "gelu"]),
        (net(f"repeat: {{for: [n, act], in: rows, layers: [linear: n, {PICKS}]}}", "{rows: [[4, relu]]}"), [[[2, "tanh"]]], [[2, "gelu"]]),
    ],
)  # fmt: skip
def test_a_param_that_only_picks_takes_just_its_words(text, taken, refused):
    make = class_of(text)
    (name,) = inspect.signature(make).parameters
    for value in taken:
        assert not errors(text, {name: value})
        make(value)(torch.ones(2, 4))
    (error,) = errors(text, {name: refused})
    assert (error.code, "'gelu'" in error.message) == ("bad-value", True)
    with pytest.raises(ValueError, match="must be .*'relu'.*, got 'gelu'"):
        make(refused)


@pytest.mark.parametrize(
    "layers",
    [
        "{when: act == 'relu', relu: }",
        f"{PICKS}, {{when: act != 'none', linear: 2}}",
        f"{PICKS}, {{when: not act == 'none', linear: 2}}",
        f"{PICKS}, linear: 2 if act == 'relu' else 3",
        f"{PICKS}, expr: prev * 2 if act == 'relu' else prev",
        f"{PICKS}, module: {{class: tests.compiler.language.custom.Scale, args: {{factor: 2, note: act}}}}",
    ],
)
def test_a_param_that_gives_other_words_a_meaning_stays_open(layers):
    assert not errors(net(layers), {"act": "gelu"})
    class_of(net(layers))("gelu")(torch.ones(2, 4))


def test_a_caller_may_give_a_word_that_means_none_of_these():
    text = net(
        "Cell: {act: none}, {Cell: {act: linear}, when: flag}", "{flag: false}", CELL
    )
    found = compile_text(text).diagnostics
    assert [(d.severity, d.code) for d in found] == [("warning", "unused")] * 2
    x = torch.randn(2, 4)
    assert torch.equal(class_of(text)(flag=True)(x), x)


@pytest.mark.parametrize(
    ("text", "trained"),
    [
        (net(PICKS), {"act": "gelu"}),
        (net("Cell: {act: act}", blocks=CELL), {"act": "gelu"}),
        (net("repeat: {for: [m, n], in: 'zip(a, b)', layers: [expr: prev * m * n]}", "{a: [2], b: [3]}"), {"a": [1, 5], "b": [1]}),
    ],
)  # fmt: skip
def test_a_stored_model_keeps_the_values_that_it_was_trained_with(text, trained):
    data = textwrap.dedent(text).encode()
    assert compile_bytes(data, "net.yaml", trained).network is None
    network = compile_bytes(data, "net.yaml", trained, stored=True).require()
    model = load_source(render(network, "net.yaml"), "Net")(**network.params)
    x = torch.randn(2, 4)
    assert torch.equal(model(x), x)


@pytest.mark.parametrize(
    ("params", "old", "new"),
    [
        ("{n: {default: 4, one_of: [4, 77]}}", "{when: n % 7 == 0, tanh: }", "{when: n % 7 == 0, relu: }"),
        ("{a: [4, 4], b: [1, 1]}", *(f"repeat: {{for: [m, n], in: 'zip(a, b)', layers: [expr: prev * m * n * {k}]}}" for k in ("len(a)", "2"))),
    ],
)  # fmt: skip
def test_diff_tries_the_choices_and_keeps_zipped_lists_alike(params, old, new):
    def version(layers):
        return lambda given: compile_text(net(layers, params), given).require()

    verdict = compare(version(old), version(new), {}).judgement.verdict
    assert verdict is not Verdict.COMPATIBLE
    same = compare(version(old), version(old), {})
    assert (same.judgement.verdict, same.tried > 0) == (Verdict.COMPATIBLE, True)


def test_the_code_passes_ruff_and_mypy(tmp_path):
    table = f"repeat: {{for: [n, act], in: rows, layers: [linear: n, {PICKS}]}}"
    undocumented = LONG.replace("doc: A network.", "").replace("Units", "Units " * 20)
    texts = [LONG, undocumented, net(table, "{rows: [[4, relu]]}")]
    for number, text in enumerate(texts):
        (tmp_path / f"net{number}.py").write_text(source_of(text))
        (tmp_path / f"chain{number}.py").write_text(source_of(text, "sequential"))
    check_with_ruff_and_mypy(tmp_path)
