"""An expression in a spec means what it means in Python, for any arguments."""

from itertools import product

import pytest
import torch

from tests.compiler.lint.marked import codes, spec
from tests.tools import class_of, compile_text, source_of

PARAMS = "params: {ratio: 2.0, count: 3, on: true, off: false}\nignore: [unused]"
ARGUMENTS = [
    {"ratio": ratio, "count": count, "on": on, "off": off}
    for ratio, count, on, off in product((0.0, 2.5), (0, 3), *[(True, False)] * 2)
]


@pytest.mark.parametrize(
    "text",
    [
        "int(ratio or 4)",
        "int(8 * (count or 0.5))",
        "int(count and ratio or 7)",
        "int(on or off)",
        *("int(on and 3)", "int(off or 4)", "int(on and 8 or off)", "int(on or ratio)"),
        *("int((off or 4) if on else off)", "[1, int(off or 4)][1]"),
        *("int([*[1, 2], count or 4][-1])", "int([count or 4, None][0])"),
        *(
            "int([on or off, off][0])",
            "int([bool(off or count)][0])",
            "int([count and on][0])",
        ),
        "int(on and off or count > 1)",
        "2 if on and count or ratio else 5",
        "2 if (on and off) == off else 5",
        "2 if (count or 0.5) > 1 else 5",
        "int(10.0 ** 30 / 1e29)",
    ],
)
def test_a_size_and_a_factor_are_pythons(text):
    layers = f"linear: '1 + ({text})'; expr: 'ones_like(prev) * ({text})'"
    model = class_of(spec("[4]", layers, PARAMS))
    for arguments in ARGUMENTS:
        value = eval(text, dict(arguments))
        assert model(**arguments)(torch.ones(1, 4)).tolist() == [[value] * (1 + value)]


def test_a_flag_is_asked_once():
    text = spec("[4]", "linear: int(off or 4); relu; linear: int(on and 8)", PARAMS)
    assert "nn.Linear(1 if off else 4, 8 if on else 0)" in source_of(text)


def test_a_boolean_or_a_number_is_not_compared():
    layer = "linear: 2 if (on and count) == on else 3"
    assert codes(spec("[4]", layer, PARAMS)) == ["bad-expression"]


@pytest.mark.parametrize(
    "layer",
    [
        "linear: 2 if (on and count) == 3 else 3",
        "linear: 'int([on, off or 4][1])'",
        "linear: 'int([[off or 4, 2]][0][0])'",
        "expr: 'prev * int([(off or 4) if on else off][0])'",
        "module: {class: a.B, args: {k: range(count) and on}}",
        "expr: 'prev * int(([off or 4] + [2])[0])'",
        "repeat: {for: w, in: [off or 4], layers: [linear: int(w)]}",
        "repeat: {for: w, in: '[off or 4]', layers: [linear: int(w)]}",
        "module: {class: torch.nn.LeakyReLU, args: {negative_slope: off or 4}}",
    ],
)
def test_a_boolean_or_a_number_is_refused_where_its_value_counts(layer):
    text = spec("[4]", layer, PARAMS)
    assert codes(text) == ["bad-expression"]
    assert "bool(a or b)" in compile_text(text).diagnostics[0].help


def test_nested_lists_of_booleans_are_read_once():
    text = "off"
    for _ in range(20):
        text = f"[{text} or off][0]"
    assert codes(spec("[4]", f"expr: 'prev * int({text})'", PARAMS)) == []


@pytest.mark.parametrize("times", ["T % 2 or 2", "1 + int(on in [T > 3 or off])"])
def test_an_item_may_ask_a_free_size(times):
    text = spec("[T, 2]", f"expr: 'prev.repeat((1, {times}, 1))'", PARAMS)
    model = class_of(text)()
    assert [model(torch.ones(1, n, 2)).shape[1] for n in (3, 4)] == [3, 8]


@pytest.mark.parametrize("factor", ["count or 0.5", "ratio and 2"])
def test_either_number_is_a_float_if_one_is(factor):
    text = spec("{ids: {shape: [4], dtype: int64}}", f"expr: ids * ({factor})", PARAMS)
    assert compile_text(text).require().outputs[0].type.is_float
    assert class_of(text)()(torch.ones(1, 4).long()).is_floating_point()


@pytest.mark.parametrize(
    "layer", ["linear: 2 if {} else 3", "expr: prev if {} else -prev"]
)
def test_a_condition_on_two_numbers_reads_as_it_was_written(layer):
    text = spec("[4]", layer.format("count and ratio"), PARAMS)
    assert " if count and ratio else " in source_of(text).replace("self.", "")


def test_a_comparison_of_conditions_reads_as_it_was_written():
    text = spec("[4]", "linear: 2 if (on or off) == off else 3", PARAMS)
    assert "2 if (on or off) == off else 3" in source_of(text)


@pytest.mark.parametrize("level", ["int({} or 2)", "(1 + {} or 2)"])
@pytest.mark.parametrize(
    "layer",
    [
        "linear: {}",
        "expr: prev * {}",
        "reshape: [0 * {} + 4]",
        "module: {{class: a.B, args: {{k: {}}}}}",
    ],
)
def test_an_or_that_doubles_with_each_level_meets_a_limit(level, layer):
    text = "count"
    for depth in range(1, 25):
        text = level.format(text)
        if depth in (4, 24):
            found = codes(spec("[4]", layer.format(text), PARAMS))
            assert found == ([] if depth == 4 else ["limit"])
