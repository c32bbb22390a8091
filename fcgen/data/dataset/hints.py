"""What would make a score too good: a column that gives the answer away, rows that
belong together, and rows in the order of time."""

from collections.abc import Sequence
from shlex import quote
from typing import Literal, NamedTuple

import numpy as np

from fcgen.data.apply.answers import Answers
from fcgen.data.cells import shown
from fcgen.data.decide import names
from fcgen.data.decide.decisions import Decision
from fcgen.data.values import Floats, Indices, Words, as_numbers

_FEWEST_ROWS = 30
_MOST_ROWS = 2_000
_MOST_GROUPED = 20_000  # rows
_FEWEST_GROUPS = 10
_MOST_COMPARED = 50
# The share of the target's variation that a leaking column leaves unexplained.
_LEAK_OF_CLASSES = 0.02
_LEAK_OF_NUMBERS = 0.002


class Hint(NamedTuple):
    key: Literal["drop", "group", "time"]  # of the spec's data section
    column: str
    reason: str

    def __str__(self) -> str:
        option = f"--{self.key} {quote(self.column)}"
        cure = {
            "drop": f"if new rows will not have it yet, pass {option}",
            "group": f"to score on new ones, pass {option}",
            "time": f"to score on later rows, pass {option}",
        }
        return f"{shown(self.column)} {self.reason}; {cure[self.key]}"


def leaks(used: Sequence[Decision], answers: Answers, rows: Indices) -> list[Hint]:
    """In the order of a leaking column, neighbouring rows have the same target."""
    if len(rows) < _FEWEST_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    targets = answers.values[rows].reshape(len(rows), -1).T
    are_classes = answers.looks_like_classes(rows)
    hints = []
    for decision in used:
        assert decision.values is not None
        order = np.argsort(as_numbers(decision.values[rows]), kind="stable")
        if any(_is_settled(target, order, are_classes) for target in targets):
            reason = "alone gives the target away"
            hints.append(Hint("drop", decision.column.name, reason))
    return hints


def _is_settled(target: Floats, order: Indices, are_classes: bool) -> bool:
    steps, by_chance = np.diff(target[order]), np.diff(target)
    if not are_classes:
        return bool(steps @ steps < _LEAK_OF_NUMBERS * (by_chance @ by_chance))
    needed = len(np.unique(target)) - 1  # Each class has to start somewhere.
    changes, usual = (np.count_nonzero(each) - needed for each in (steps, by_chance))
    return bool(usual >= _FEWEST_GROUPS and changes <= _LEAK_OF_CLASSES * usual)


def likely_group(decisions: Sequence[Decision], rows: Indices) -> Hint | None:
    """A column of many values that repeat, which is named as an ID, or which some
    measurements depend on altogether."""
    rows = rows[:_MOST_GROUPED]
    measured = [
        as_numbers(each.values[rows])
        for each in decisions
        if isinstance(each.values, np.ndarray) and each.column.type == "number"
    ][:_MOST_COMPARED]
    for position, decision in enumerate(decisions):
        name, values = decision.column.name, decision.values
        is_named = names.names_an_id(name) or names.names_a_subject(name)
        is_number = decision.column.type == "number"
        is_compared = is_number and position < _MOST_COMPARED
        if values is None or not (is_named or is_compared or isinstance(values, Words)):
            continue
        codes = as_numbers(values[rows])
        _, first, group = np.unique(codes, return_index=True, return_inverse=True)
        if not _FEWEST_GROUPS <= len(first) <= len(codes) / 2:
            continue
        fixed = sum(
            (each == each[first][group]).all()
            and 2 * len(set(each[first])) > len(first)
            for each in measured
        )
        if is_named or fixed - is_number > 1:  # A number depends on itself.
            reason = f"has about {len(codes) / len(first):.0f} rows for each value"
            return Hint("group", name, reason)
    return None


def likely_time(decisions: Sequence[Decision]) -> Hint | None:
    """A date, or a number named as a time, that nearly always steps the same way."""
    for decision in decisions:
        name, values = decision.column.name, decision.values
        is_time = decision.column.type == "date" or names.names_a_time(name)
        if is_time and isinstance(values, np.ndarray) and not np.isnan(values).any():
            steps = np.diff(values)
            later, earlier = int((steps > 0).sum()), int((steps < 0).sum())
            if max(later, earlier) >= max(_FEWEST_GROUPS, 9 * min(later, earlier)):
                return Hint("time", name, "puts the rows in the order of time")
    return None
