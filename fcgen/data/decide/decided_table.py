"""A table with its columns decided and read. Its cells are no longer needed."""

from typing import NamedTuple

import numpy as np

from fcgen.data.apply.answers import Answers, from_columns
from fcgen.data.apply.columns import Column
from fcgen.data.apply.table_inputs import TableReader
from fcgen.data.cells import shown
from fcgen.data.decide.column_types import NotNumbers, type_as_numbers
from fcgen.data.decide.decisions import Decision, Stated, decide, merged_counts
from fcgen.data.decide.roles import Roles, find_roles
from fcgen.data.read.numbers import DecimalMarks
from fcgen.data.read.table import Table
from fcgen.data.read.totals import refuse_labelled_total
from fcgen.data.request import Settings
from fcgen.data.values import Floats, Indices, Words
from fcgen.errors import Refusal

GROUPS = "groups the rows"


class DecidedTable(NamedTuple):
    decisions: list[Decision]  # for each column but the targets
    reader: TableReader  # of the columns that are used
    answers: Answers
    groups: Indices | None
    times: Floats | None
    stated: set[str]  # the columns that the user has asked for, in any way
    kept: set[str]  # those among them that `keep` names
    notes: list[str]


def decide_table(
    table: Table, settings: Settings, stored: TableReader | None = None
) -> DecidedTable:
    """With `stored`, the columns are read as an earlier run decided."""
    refuse_labelled_total(table)
    marks, roles = DecimalMarks(table), find_roles(table, settings)
    notes = list(table.notes)
    if not table.has_header:
        notes.append("The file has no header: its columns are numbered from 0.")
    if not settings.target:
        guess = shown(table.names[roles.targets[0]])
        notes.append(f"No --target was given; using {guess}.")
    if stored:
        found = zip(stored.columns, stored.read_columns(table), strict=True)
        decisions = [Decision(column, values) for column, values in found]
        reader, answers = stored, stored.answers(table)
    else:
        decisions = _decide_inputs(table, marks, roles)
        targets = [
            _decide_target(table, column, marks, roles.stated.get(column))
            for column in roles.targets
        ]
        notes += [
            f"In the target {shown(each.column.name)}: {each.remark}."
            for each in targets
            if each.remark
        ]
        reader = TableReader(
            columns=[each.column for each in decisions if each.is_used],
            targets=[each.column for each in targets],
            header=table.has_header,
            width=len(table.names),
            encoding=settings.encoding,
            sheet=settings.sheet,
            missing=list(settings.missing),
        )
        values = [each.values for each in targets if each.values is not None]
        answers = from_columns(table, roles.targets, values)
    groups, times = None, None
    if roles.group is not None:
        groups = _groups(table.words(roles.group))
    if roles.time is not None:
        times = _times(table, roles.time, marks, answers.known_rows())
    stated, kept = (
        {table.names[i] for i in each} for each in (roles.stated, roles.kept)
    )
    return DecidedTable(decisions, reader, answers, groups, times, stated, kept, notes)


def _decide_inputs(table: Table, marks: DecimalMarks, roles: Roles) -> list[Decision]:
    decisions = []
    for column, name in enumerate(table.names):
        stated = roles.stated.get(column)
        if column in roles.dropped:
            decisions.append(Decision(Column(name, "words"), None, "dropped"))
        elif column == roles.group and column not in roles.kept:
            decisions.append(Decision(Column(name, "words"), None, GROUPS))
        elif column not in roles.targets:
            decisions.append(decide(table, column, marks, stated))
            if decisions[-1].is_used:
                table.require(name)  # New data has to tell it from the others by name.
    return decisions


def _decide_target(
    table: Table, column: int, marks: DecimalMarks, stated: Stated
) -> Decision:
    remark = ""
    if stated != "category":
        typed = type_as_numbers(
            table, column, marks, stated == "number", is_target=True
        )
        if not isinstance(typed, NotNumbers):
            return Decision(typed.column, typed.values, remark=typed.remark)
        remark = typed.remark
    words = table.words(column)
    return Decision(Column(table.names[column], "words"), words, remark=remark)


def _groups(words: Words) -> Indices:
    """A row whose cell is blank is a group of its own."""
    spellings = merged_counts(words)[1]
    words = words.respelt(spellings.get(word, "") for word in words.distinct)
    blank = np.array([not word for word in words.distinct])[words.codes]
    return np.where(blank, -1 - np.arange(len(words)), words.codes)


def _times(table: Table, column: int, marks: DecimalMarks, rows: Indices) -> Floats:
    name, decision = shown(table.names[column]), decide(table, column, marks, "keep")
    values = decision.values
    if isinstance(values, Words) and decision.plain:
        values = decision.plain.values  # Such as the months 01 to 12.
    if not isinstance(values, np.ndarray):
        message = f"{table.name}: the time {name} holds neither dates nor numbers"
        raise Refusal(message, "write dates as 2024-01-31")
    if (blank := rows[np.isnan(values[rows])]).size:
        message = f"{table.place(blank[0])}: the time {name} is blank"
        raise Refusal(message, "fill it in, or delete the row")
    return values
