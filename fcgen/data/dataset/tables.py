"""A table as a dataset: its targets, and the columns that a network gets."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from fcgen.data.apply.columns import Column
from fcgen.data.apply.features import Surprises
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs, main_input, named_values
from fcgen.data.cells import shown
from fcgen.data.dataset import hints
from fcgen.data.dataset.base import Dataset, Fitted, Wanted
from fcgen.data.dataset.copies import row_keys
from fcgen.data.decide.decided_table import DecidedTable
from fcgen.data.decide.decisions import (
    CONSTANT,
    COUNTER,
    NUMBERING,
    Decision,
)
from fcgen.data.decide.statistics import Learned, Style, learn
from fcgen.data.read.sources import read_table
from fcgen.data.read.totals import refuse_labelled_total
from fcgen.data.request import DataRequest
from fcgen.data.values import Array, Indices, Values, Words, as_numbers
from fcgen.errors import Refusal, UsageError
from fcgen.text import counted

_Way = tuple[Style, tuple[str, ...]]
_SOURCES = {
    "floats": "numbers",
    "numbers": "column of numbers other than 0 and 1",
    "flags": "category, and no column of 0s and 1s",
    "codes": "category to give codes of",
}


class TableDataset(Dataset):
    def __init__(self, request: DataRequest, decided: DecidedTable) -> None:
        pa.default_memory_pool().release_unused()  # The cells make room for the rest.
        self.decisions, self._reader = decided.decisions, decided.reader
        self._stated, self._kept = decided.stated, decided.kept
        self._test_table, test = None, None
        if request.test is not None:
            self._test_table = read_table(request.test, self._reader.reading())
            refuse_labelled_total(self._test_table, self._known_words())
            test = self._reader.answers(self._test_table)
        super().__init__(request, decided.answers, test)
        self.notes[:0] = decided.notes
        self.groups, self.times = decided.groups, decided.times
        self._compare_rows()
        self.hints = self._hints()
        self.warnings += map(str, self.hints)

    def _used(self) -> list[Decision]:
        return [each for each in self.decisions if each.is_used]

    def _known_words(self) -> set[str]:
        columns = (each.values for each in self._used())
        return {
            word
            for each in columns
            if isinstance(each, Words)
            for word in each.distinct
        }

    def _compare_rows(self) -> None:
        """Copies may differ in an ID, so only the columns that are used count."""
        columns = [each.values for each in self._used() if each.values is not None]
        if not columns:
            return
        test_keys = None
        if self._test_table:
            # Encoding refuses a bad column, if the network needs it.
            with suppress(Refusal):
                test_keys = row_keys(self._reader.read_columns(self._test_table))
        keys = row_keys(columns)
        self._keep_copies_together(keys, test_keys, lambda: map(as_numbers, columns))

    def _hints(self) -> list[hints.Hint]:
        used, rows, found = self._used(), self.rows, []
        if self.groups is not None:  # Else every column would tell the groups apart.
            rows = rows[np.unique(self.groups[rows], return_index=True)[1]]
        if len(used) > 1:
            guessed = [each for each in used if each.column.name not in self._kept]
            found = hints.leaks(guessed, self.answers, rows)
        if self.request.settings.group or self.request.settings.time:
            return found
        splits = (
            hints.likely_group(self.decisions, rows),
            hints.likely_time(self.decisions),
        )
        return found + [hint for hint in splits if hint]

    def fit(self, wanted: Wanted, rows: Indices) -> Fitted:
        takes_dates = None in wanted.shape or len(wanted.takes) > 1
        for each in self.decisions:
            if each.refusal and takes_dates:
                raise each.refusal
        if (skewed := self.request.settings.skewed) not in (None, "log", "keep"):
            raise UsageError(f"skewed is log or keep, not {shown(str(skewed))}")
        logs = skewed == "log"

        @cache
        def learned(style: Style) -> list[tuple[Column, Learned]]:
            decisions = self.decisions
            if style == "plain":
                decisions = [each.plain or each for each in decisions]
            return [(each.column, learn(each, rows, style, logs)) for each in decisions]

        tried = []
        for style, despite in _ways_to_fit(wanted):
            inputs, fitted = self._fitted(learned(style), despite, wanted)
            if inputs.features:
                _check_each_input(wanted, inputs, self.name)
            if inputs.features and (shape := wanted.shape_for(fitted.shape)):
                return fitted._replace(shape=shape)
            tried.append(fitted)
        raise _misfit(wanted, tried[0], self.name)

    def _fitted(
        self,
        columns: list[tuple[Column, Learned]],
        despite: tuple[str, ...],
        wanted: Wanted,
    ) -> tuple[TableInputs, Fitted]:
        """Columns that were left out for the reasons in `despite` are used."""
        used, features, lines = [], [], []
        for column, each in columns:
            is_wanted = each.left_out in ("", *despite) or column.name in self._stated
            if each.features and is_wanted:
                used.append(column)
                features += each.features
                lines.append((column.name, each.kind, each.remark))
            else:
                lines.append((column.name, "left out", each.left_out))
        if len({feature.name for feature in features}) < len(features):
            raise Refusal(
                f"a column of {self.name} has the name of a part of a date, NAME.PART",
                "rename it, or leave it out with --drop",
            )
        reader = vars(replace(self._reader, columns=used))
        inputs = TableInputs(**reader, features=features, takes=wanted.takes)
        width = inputs.width_of(main_input(wanted.takes))
        return inputs, Fitted(inputs, (width,), lines)

    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> tuple[Array, ...]:
        assert isinstance(inputs, TableInputs)
        if test and self._test_table:
            return inputs.encode(inputs.read(self._test_table), surprises, rows)
        used, values = set(inputs.columns), dict[str, Values]()
        for decision in self.decisions:
            for each in (decision, decision.plain):
                if each and each.column in used and each.values is not None:
                    values |= named_values(each.column, each.values)
        return inputs.encode(values, surprises, rows)


def _ways_to_fit(wanted: Wanted) -> list[_Way]:
    """Styles to try in turn, each with the kinds of left-out column that it uses.

    A fixed size may count constant columns, such as an image's corners; and a column of
    0, 1, 2, ... is no row number if the model has nothing else.
    """
    numbered = (NUMBERING, COUNTER)
    plain: list[_Way] = [
        ("plain", despite)
        for despite in ((NUMBERING,), numbered, (NUMBERING, CONSTANT))
    ]
    if "codes" in wanted.takes:
        return [("codes", ())]
    if "flags" in wanted.takes:
        return [("floats", ())]
    if wanted.plain:
        return plain
    if None in wanted.shape:
        return [("floats", ()), ("floats", numbered)]
    return [("plain", ()), *plain, ("floats", ())]


def _check_each_input(wanted: Wanted, inputs: TableInputs, name: str) -> None:
    help = "a spec with one input of floats takes any table"
    for input in wanted.takes:
        if not inputs.width_of(input):
            if wanted.takes == ("codes",):
                help += "; tokens come as the array x of an NPZ file"
            elif "flags" in wanted.takes:
                help = (
                    "fcgen init NAME --data, with the same options, writes a new spec "
                    "that fits"
                )
            message = (
                f"{wanted.spec} takes {input}, but {name} has no {_SOURCES[input]}"
            )
            raise Refusal(message, help)
    if wanted.takes == ("codes",) and inputs.width_of("floats"):
        fault = f"takes only integers, but {name} has numbers as well as categories"
        raise Refusal(f"{wanted.spec} {fault}", help)


def _misfit(wanted: Wanted, usual: Fitted, name: str) -> Refusal:
    unused = [f"{shown(n)} ({why})" for n, use, why in usual.lines if use == "left out"]
    reasons = f"; left out: {', '.join(unused[:6])}" if unused else ""
    if not usual.shape[0]:
        return Refusal(
            f"{name} has no column to learn from{reasons}",
            "add one, or use one that was left out with --keep COLUMN",
        )
    if len(wanted.takes) > 1:
        return Refusal(
            f"{wanted.spec} takes {main_input(wanted.takes)} of {wanted.show()}, but "
            f"{name} gives {usual.shape[0]:,} a row{reasons}",
            "write that size, or make it a param, which the data then sets",
        )
    if len(wanted.shape) > 1:
        count = len(usual.lines)
        side = math.isqrt(count)
        is_square = len(wanted.shape) == 3 and side**2 == count
        ones = [1] * (len(wanted.shape) - 1)
        return Refusal(
            f"{wanted.spec} takes an input of {wanted.show()}, but a row of {name} "
            f"has {counted(count, 'column')} beside the target",
            "write the shape that the columns fill, as in input: "
            f"{[1, side, side] if is_square else [*ones, count]}",
        )
    columns = counted(len(usual.lines) - len(unused), "column")
    return Refusal(
        f"{wanted.spec} takes an input of {wanted.show()}, but {name} gives "
        f"{usual.shape[0]:,} values a row, from {columns}{reasons}",
        f"write input: [{usual.shape[0]}], or make the size a param, which the "
        "data then sets; a category gives one value for each of its words",
    )
