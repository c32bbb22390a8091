"""What holds for every kind of node, and the printing of those that no spec can spell."""

import random
from typing import get_args

import pytest

from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.nodes import (
    AnyExpr,
    Binary,
    Comprehension,
    Conditional,
    Fold,
    FormattedString,
    Name,
    Role,
    Symbol,
    call,
    real,
    rewrite,
    rewrite_inside,
)
from fcgen.compiler.symbolic.parser import parse

A, B = Symbol("a", Role.PARAM), Symbol("b", Role.PARAM)


def test_the_union_that_mypy_checks_has_every_kind():
    assert set(get_args(AnyExpr)) == set(Expr.__subclasses__())


@pytest.mark.parametrize("kind", get_args(AnyExpr))
def test_each_argument_lands_in_the_field_of_its_name(kind):
    names = kind.__match_args__
    given = {name: name for name in names}
    if kind is Fold:  # It takes its type from the variable that it picks.
        given |= {"pick": 0, "variables": (A,)}
    node = kind(**given)
    assert {name: getattr(node, name) for name in names} == given
    assert node.fields == tuple(given.values())
    assert kind(**dict(reversed(given.items()))) is node


def test_constants_that_python_takes_as_equal_make_different_nodes():
    ones = [1, 1.0, True, real(1.0, call("math.exp", 0))]
    nodes = [Binary("*", A, one) for one in ones] + [call("f", (one,)) for one in ones]
    assert len(set(nodes)) == 8


def test_a_rewrite_goes_only_where_it_is_sent():
    def rename(part):
        if isinstance(part, Conditional):
            return part
        return Name("y") if part is Name("x") else rewrite_inside(part, rename)

    tree = parse("f(x, k=[x + 1, x if x else 2]).x")
    assert show(rewrite(tree, rename)) == "f(y, k=(y + 1, x if x else 2)).x"


def test_a_comprehension_binds_its_variable():
    shifted = Comprehension(A + B, A, call("range", B), is_lazy=False)
    assert shifted.symbols == {B}
    assert eval(show(shifted), {"b": 3}) == [3, 4, 5]


def test_a_formatted_string_keeps_its_text_as_text():
    rng, names = random.Random(0), {"a": 3, "word": "it's"}
    texts = ["{", "}", "{a}", '"', "'", "\\", "\n", "é", " is ", "#"]
    fields = {
        A + 1: "4",
        call("repr", Name("word")): '"it\'s"',
        Conditional(A > 2, "yes", "no"): "yes",
    }
    for _ in range(500):
        parts = tuple(rng.choices([*texts, *fields], k=rng.randint(1, 4)))
        expected = "".join(fields.get(part, part) for part in parts)
        assert eval(show(FormattedString(parts)), names) == expected
