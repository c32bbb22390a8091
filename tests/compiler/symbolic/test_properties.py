"""Random expressions against Python's own arithmetic, and random text for crashes."""

import math
import os
import random
import subprocess
import sys

import pytest

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import BATCH, functions, show
from fcgen.compiler.symbolic.evaluation import evaluate, substitute
from fcgen.compiler.symbolic.nodes import Role, Symbol, type_of
from fcgen.compiler.symbolic.parser import parse
from fcgen.compiler.symbolic.polynomials import bounds
from fcgen.compiler.symbolic.types import ListOf
from tests.compiler.formulas.harness import resolve

COUNT = int(os.environ.get("FCGEN_EXPRESSIONS", "2000"))
SYMBOLS = {
    "a": Symbol("a", Role.PARAM),
    "n": Symbol("n", Role.SIZE),
    "t": Symbol("t", Role.FREE),
    "xs": Symbol("xs", Role.PARAM, ListOf(int)),
}
_LEAVES = str.split("a n t n t 1 2 2 3 4 -1 -2 0 xs[-1] len(xs)")
_FORMS = ["{} + {}", "{} - {}", "{} * {}", "{} // {}", "{} // 2", "{} // 3"] * 2 + [
    *("{} % {}", "{} % 4", "-{}", "{} ** 2", "min({}, {})", "max({}, {})", "abs({})"),
    *("{} if {} < {} else {}", "{} if not ({} == {} or {} >= 2) else {}"),
    *("int({} * 1.5)", "sum([{}, *xs])", "len(xs[{}:{}])", "{} or {}"),
]


def draw(rng, depth):
    if not depth or rng.random() < 0.15:
        return f"({rng.choice(_LEAVES)})"
    form = rng.choice(_FORMS)
    return f"({form.format(*(draw(rng, depth - 1) for _ in range(form.count('{}'))))})"


def simplified():
    rng = random.Random(0)
    for _ in range(COUNT):
        text = draw(rng, rng.randint(1, 4))
        try:
            yield rng, text, evaluate(parse(text), SYMBOLS)
        except Problem as problem:
            assert "zero" in problem.message, text


def test_simplifying_keeps_the_value():
    checked = 0
    for rng, text, value in simplified():
        numbers = {"a": rng.randint(-6, 6), "xs": (2, rng.randint(-3, 3))}
        numbers |= {"n": rng.randint(1, 9), "t": rng.randint(1, 9)}
        try:
            expected = eval(text, dict(numbers))
        except ZeroDivisionError:
            continue
        known = {SYMBOLS[name]: number for name, number in numbers.items()}
        assert evaluate(parse(text), numbers) == expected, text
        assert substitute(value, known) == expected, text
        assert eval(show(value), {"math": math, **numbers}) == expected, text
        assert eval(show(parse(text)), dict(numbers)) == expected, text
        assert type_of(value) is int
        assert bounds(value)[0] <= expected <= bounds(value)[1], text
        checked += 1
    assert checked > COUNT // 2


def test_printed_text_is_as_ruff_formats_it():
    texts = [show(value) for _, _, value in simplified()]
    lines = [f"f({text})" for text in texts if len(text) < 80]
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "-"]
    done = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, check=False
    )
    pairs = zip(lines, done.stdout.splitlines(), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


_ODD = str.split("""x x x a t xs batch 0 1 -1 2.5 1e308 1e999 9223372036854775808 true None ...
'w' [] [1,2] [x,x] [[1],2] x.shape training pi inf""")
_ODD_FORMS = str.split("""{}+{} {}*{} {}/{} {}//{} {}%{} {}**{} {}@{} {}<{} {}=={} {}&{} ~{} -{}
{}[{}] {}[{}:{}] {}[::{}] {}[{},{}] [*{},{}] ({})if({})else({}) ({})and({}) ({})in({})
not({}) {}.T""")


def draw_odd(rng, depth, functions):
    if not depth or rng.random() < 0.3:
        return rng.choice(_ODD)
    form = rng.choice(_ODD_FORMS)
    if rng.random() < 0.5:
        args = ["{}"] * rng.randint(0, 3) + rng.choice([[], [], ["dim={}"], ["*{}"]])
        form = f"{rng.choice(['', 'x.'])}{rng.choice(functions)}({','.join(args)})"
    parts = (draw_odd(rng, depth - 1, functions) for _ in range(form.count("{}")))
    return f"({form.format(*parts)})"


def read_both_ways(text):
    """How many of the size and the formula readers accept it. Only Problem is caught."""
    tensors, accepted = {"x": TensorType((BATCH, 4, SYMBOLS["t"]))}, 0
    for read in (
        lambda: evaluate(parse(text), SYMBOLS | {"x": 3}),
        lambda: resolve(text, tensors, SYMBOLS, expand=lambda _: (2, 2))[0].code,
    ):
        try:
            accepted += bool(show(read()))
        except Problem:
            pass
        except Exception as error:
            error.add_note(text)
            raise
    return accepted


def odd_texts():
    rng, names = random.Random(1), [*FUNCTIONS, *list(functions.FUNCTIONS) * 3, "size"]
    return (draw_odd(rng, rng.randint(1, 3), names) for _ in range(5 * COUNT))


def test_odd_text_raises_nothing_but_problems():
    assert sum(map(read_both_ways, odd_texts())) > COUNT // 2


@pytest.mark.parametrize(
    "text",
    [
        "9 ** 9 ** 9",
        "[0] * 10 ** 12",
        "range(-2 ** 63, 2 ** 63)",
        "(" * 40 + "t" + " ** 3)" * 40,
        "-" * 1000 + "t",
        "(" * 900 + ")" * 900,
    ],
    ids=range(6),
)
def test_explosive_text_is_refused(text):
    assert not read_both_ways(text)
