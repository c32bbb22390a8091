"""Finding the expression that gives a number, from the values that it took.

A column holds one value for each use of a block, and None where any value would do.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations
from typing import NamedTuple, TypeAlias

from fcgen.importer.write.entries import OptionValue, SpecExpression

Column: TypeAlias = tuple[OptionValue, ...]
Variables: TypeAlias = Mapping[str, Column]

# Ways to combine variables, the plainest first, and how many distinct values each needs.
_TERMS: Sequence[tuple[int, Mapping[str, Callable[..., float]]]] = (
    (2, {"{}": lambda a: a}),
    (
        3,
        {
            "{} * {}": lambda a, b: a * b,
            "{} // {}": lambda a, b: a // b,
            "{} / {}": lambda a, b: a / b,
            "{} + {}": lambda a, b: a + b,
            "{} - {}": lambda a, b: a - b,
            "{} ** 2": lambda a: a * a,
            "{} // 2": lambda a: a // 2,
            "2 ** {}": lambda a: 2 ** min(a, 99),
            "int({} * {})": lambda a, b: int(a * b),
            "({} - 1) * {}": lambda a, b: (a - 1) * b,
        },
    ),
    (
        5,
        {
            "({} // {}) ** 2": lambda a, b: (a // b) ** 2,
            "{} * {} ** 2": lambda a, b: a * b * b,
            "{} * {} * {}": lambda a, b, c: a * b * c,
            "{} * {} + {}": lambda a, b, c: a * b + c,
            "{} * {} // {}": lambda a, b, c: a * b // c,
        },
    ),
)


class _Form(NamedTuple):
    """What is done to a term `t`, with a constant `c`."""

    text: str
    apply: Callable[[float, float], float]
    constant: Callable[[float, float], float] | None = None  # from t and the result


_WHOLE_FORMS = (
    _Form("{t}", lambda t, c: t),
    _Form("{c} * {t}", lambda t, c: c * t, lambda t, y: y // t),
    _Form("{t} // {c}", lambda t, c: t // c, lambda t, y: t // y),
    _Form("{t} // 2", lambda t, c: t // 2),
    _Form("{t} + {c}", lambda t, c: t + c, lambda t, y: y - t),
    _Form("2 * {t} + {c}", lambda t, c: 2 * t + c, lambda t, y: y - 2 * t),
)
_REAL_FORMS = (
    _Form("{t}", lambda t, c: t),
    _Form("-{t}", lambda t, c: -t),
    _Form("sqrt({t})", lambda t, c: math.sqrt(t)),
    _Form("1 / sqrt({t})", lambda t, c: 1 / math.sqrt(t)),
    _Form("{t} ** -0.25", lambda t, c: math.pow(t, -0.25)),
    _Form("{c} * {t}", lambda t, c: c * t, lambda t, y: y / t),
    _Form("{t} / {c}", lambda t, c: t / c, lambda t, y: t / y),
    _Form("{c} / {t}", lambda t, c: c / t, lambda t, y: y * t),
    _Form("{t} + {c}", lambda t, c: t + c, lambda t, y: y - t),
    _Form("{c} / ({t} - 1)", lambda t, c: c / (t - 1), lambda t, y: y * (t - 1)),
    _Form("{c} - {t}", lambda t, c: c - t, lambda t, y: y + t),
    _Form("-1 / sqrt({t})", lambda t, c: -1 / math.sqrt(t)),
    _Form("sqrt({c} / {t})", lambda t, c: math.sqrt(c / t), lambda t, y: y * y * t),
    _Form("-sqrt({c} / {t})", lambda t, c: -math.sqrt(c / t), lambda t, y: y * y * t),
    _Form("{c} / sqrt({t})", lambda t, c: c / math.sqrt(t), lambda t, y: y * t**0.5),
    _Form("{c} * sqrt({t})", lambda t, c: c * math.sqrt(t), lambda t, y: y / t**0.5),
)


def varies(column: Column) -> bool:
    return len(set(column) - {None}) > 1


def names_in(expression: SpecExpression) -> set[str]:
    tree = ast.parse(expression, mode="eval")
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def explain(column: Column, variables: Variables) -> SpecExpression | None:
    """The plainest expression over the variables that gives each value of the column."""
    rows = [row for row, value in enumerate(column) if value is not None]
    wanted = tuple(column[row] for row in rows)
    known = {name: tuple(each[row] for row in rows) for name, each in variables.items()}
    known = {name: each for name, each in known.items() if None not in each}
    lists = {
        n: each for n, each in known.items() if all(type(x) is tuple for x in each)
    }
    scalars = {
        name: each
        for name, each in (known | dict(_numbers_of(lists))).items()
        if varies(each) and all(isinstance(x, int | float) for x in each)
    }
    if all(type(each) is bool for each in wanted):
        text = _first_equal(wanted, _conditions(scalars))
    elif all(type(each) is tuple for each in wanted):
        text = _first_equal(wanted, _slices(lists)) or _by_item(wanted, known)
    elif all(isinstance(each, int | float) for each in wanted):
        text = _arithmetic(wanted, scalars)
    else:
        text = None
    return _tidied(text) if text else None


def _tidied(text: str) -> SpecExpression:
    return SpecExpression(unparsed(ast.parse(text)))


def unparsed(tree: ast.AST) -> str:
    """With no more brackets than it needs."""
    text = ast.unparse(tree).replace(" + -", " - ")
    return re.sub(r"\*\* \((-[0-9.]+)\)", r"** \1", text)


def _first_equal(wanted: Column, options: Iterator[tuple[str, Column]]) -> str | None:
    return next((text for text, column in options if column == wanted), None)


def _numbers_of(lists: Variables) -> Iterator[tuple[str, Column]]:
    for name, column in lists.items():
        yield f"len({name})", tuple(map(len, column))
        shortest = min(map(len, column))
        if shortest and all(
            isinstance(x, int | float) for each in column for x in each
        ):
            yield f"sum({name})", tuple(map(sum, column))
            for index in (*range(min(shortest, 6)), -1):
                yield f"{name}[{index}]", tuple(each[index] for each in column)


def _slices(lists: Variables) -> Iterator[tuple[str, Column]]:
    parts = {
        "": slice(None),
        "[1:]": slice(1, None),
        "[:-1]": slice(-1),
        "[1:-1]": slice(1, -1),
        "[::-1]": slice(None, None, -1),
        "[-2::-1]": slice(-2, None, -1),
    }
    for text, part in parts.items():
        for name, column in lists.items():
            yield name + text, tuple(each[part] for each in column)


def _by_item(wanted: Column, variables: Variables) -> str | None:
    if varies(tuple(map(len, wanted))):
        return None
    items = [
        explain(column, variables) if varies(column) else repr(column[0])
        for column in zip(*wanted, strict=True)
    ]
    return None if None in items else f"[{', '.join(map(str, items))}]"


def _conditions(variables: Variables) -> Iterator[tuple[str, Column]]:
    """Only the tests that constructors make: with more, flags would fit by chance."""
    numbers = {n: each for n, each in variables.items() if type(each[0]) is not bool}
    for name, column in variables.items():
        if name not in numbers:
            yield name, column
            yield f"not {name}", tuple(not x for x in column)
    for a, b in combinations(numbers, 2):
        yield f"{a} != {b}", tuple(map(operator.ne, numbers[a], numbers[b]))
    for name, column in numbers.items():
        yield f"{name} != 1", tuple(x != 1 for x in column)
    for name, column in numbers.items():
        yield f"{name} > 0", tuple(x > 0 for x in column)


def _arithmetic(wanted: Column, variables: Variables) -> str | None:
    is_whole = all(type(each) is int for each in wanted)
    numbers = [name for name, each in variables.items() if type(each[0]) is not bool]
    points = len(set(wanted))
    for least_points, terms in _TERMS:
        if points < least_points:
            break
        candidates = list(_terms(terms, numbers, variables))
        for form in _WHOLE_FORMS if is_whole else _REAL_FORMS:
            for text, column in candidates:
                if is_whole and not all(type(each) is int for each in column):
                    continue
                if constant := _constant(form, column, wanted):
                    return form.text.format(t=f"({text})", c=f"({constant})")
    return None


def _terms(
    terms: Mapping[str, Callable[..., float]],
    numbers: Sequence[str],
    variables: Variables,
) -> Iterator[tuple[str, Column]]:
    for text, function in terms.items():
        for names in permutations(numbers, text.count("{}")):
            try:
                column = tuple(map(function, *(variables[name] for name in names)))
            except (ArithmeticError, ValueError):
                continue
            yield text.format(*names), column


def _constant(form: _Form, term: Column, wanted: Column) -> str | None:
    """The constant with which the form fits, if there is one that a person would write."""
    try:
        # The largest term says most about a quotient that was rounded down.
        largest = max(zip(term, wanted, strict=True))
        constant = form.constant(*largest) if form.constant else 0
        for t, y in zip(term, wanted, strict=True):
            if not math.isclose(form.apply(t, constant), y, rel_tol=1e-12):
                return None
        return _short(constant) or _named(constant)
    except (ArithmeticError, ValueError, TypeError):
        return None


def _short(number: float) -> str | None:
    """The number in a few digits, if that loses nothing."""
    if math.isclose(round(number), number, rel_tol=1e-12) and abs(number) < 1e9:
        return str(round(number))
    rounded = float(f"{number:.4g}")
    return repr(rounded) if math.isclose(rounded, number, rel_tol=1e-12) else None


def _named(number: float) -> str | None:
    """Such as `2 * pi` or `log(10000)`."""
    sign, size = "-" if number < 0 else "", abs(number)
    if multiple := _short(size / math.pi):
        return f"{sign}pi" if multiple == "1" else f"{sign}{multiple} * pi"
    if 1 < size < 30 and (power := _short(math.exp(size))):
        return f"{sign}log({power})"
    if share := _short(size * size * math.pi):
        return f"{sign}sqrt({share} / pi)"
    return None


def is_long(value: OptionValue) -> bool:
    """Whether it is a float that was computed, not typed."""
    is_float = type(value) is float and math.isfinite(value)
    return is_float and float(f"{value:.12g}") != value


def spelt(value: OptionValue) -> OptionValue:
    """A long float as it was computed, such as `1 / sqrt(48)`; anything else as is."""
    if not is_long(value):
        return value
    if short := _short(value):
        return float(short)
    if named := _named(value):
        return SpecExpression(named)
    sign = "-" if value < 0 else ""
    for text, power in (("{}", 1), ("sqrt({})", 2), ("({}) ** 0.25", 4)):
        exact = Fraction(abs(value) ** power)
        ratio = exact.limit_denominator(20_000)
        if ratio.numerator < 20_000 and math.isclose(ratio, exact, rel_tol=1e-14):
            if ratio.numerator == 1:
                return _tidied(f"{sign}1 / {text.format(ratio.denominator)}")
            return _tidied(sign + text.format(ratio))
    return value
