"""Decisions as plain data, for JSON.

Damaged data raises KeyError, TypeError or ValueError.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from fcgen.data.apply.arrays import ArrayInputs
from fcgen.data.apply.columns import USUAL, Column
from fcgen.data.apply.features import Category, Cycle, Feature, Number
from fcgen.data.apply.table_inputs import TableInputs, named_values
from fcgen.data.apply.targets import Classes, Quantity, Target
from fcgen.errors import Refusal

VERSION = 2  # of the decisions about a table

Inputs = TableInputs | ArrayInputs

_Part = Inputs | Column | Feature | Target
_KINDS: dict[str, type[_Part]] = {
    "table": TableInputs,
    "column": Column,
    "number": Number,
    "cycle": Cycle,
    "category": Category,
    "array": ArrayInputs,
    "classes": Classes,
    "quantity": Quantity,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_LISTS_OF_PARTS = ("columns", "targets", "features")
_TUPLES = ("shape", "takes", "usual", "blanks")


def to_data(part: _Part) -> dict[str, Any]:
    data: dict[str, Any] = {"kind": _NAMES[type(part)]}
    if isinstance(part, TableInputs):
        data["version"] = VERSION
    for field in fields(part):
        value = getattr(part, field.name)
        is_nested = field.name in _LISTS_OF_PARTS
        data[field.name] = [to_data(each) for each in value] if is_nested else value
    return data


def target_from(data: dict[str, Any]) -> Target:
    if not isinstance(target := _part(data), Target):
        raise TypeError("its target is of the wrong kind")
    return target


def inputs_from(data: dict[str, Any], target: Target) -> Inputs:
    data = {**data}
    if data["kind"] == "table":
        version = data.pop("version", 1)
        if version == 1:
            return _migrated(data, target)
        if version != VERSION:
            raise Refusal(
                f"the run's decisions have version {version}, and this fcgen reads "
                f"up to {VERSION}",
                "use the version of fcgen that made the run, or train it again",
            )
    if not isinstance(inputs := _part(data), Inputs):
        raise TypeError("its inputs are of the wrong kind")
    if isinstance(inputs, TableInputs):
        given = {
            name for each in inputs.columns for name in named_values(each, np.empty(0))
        }
        if not given.issuperset(feature.name for feature in inputs.features):
            raise ValueError("a feature has no column")
    return inputs


def _part(data: dict[str, Any]) -> _Part:
    values = {**data}
    kind = _KINDS[values.pop("kind")]
    for key in values.keys() & _LISTS_OF_PARTS:
        values[key] = [_part(each) for each in values[key]]
    for key in values.keys() & _TUPLES:
        values[key] = tuple(values[key])
    return kind(**values)


def _migrated(data: dict[str, Any], target: Target) -> TableInputs:
    """Version 1 had only features, and stored no decimal mark."""
    columns: list[Column] = []
    features: list[Feature] = []
    for each in data["features"]:
        name = each["name"]
        if each["kind"] == "category":
            columns.append(Column(name, "words"))
            features.append(Category(name, each["values"], each["shares"]))
        else:
            center, scale = each["center"], each["scale"]
            usual = (center - USUAL * scale, center + USUAL * scale)
            columns.append(Column(name, "number", None, each["percent"], usual))
            features.append(Number(name, each["fill"], center, scale))
    answer = Column(data["target"], "words")
    if isinstance(target, Quantity):
        answer = Column(data["target"], "number", None)
    return TableInputs(
        columns=columns,
        targets=[answer],
        header=data["header"],
        width=data["columns"],
        encoding=None,
        sheet=None,
        missing=[],
        features=features,
        takes=("floats",),
    )
