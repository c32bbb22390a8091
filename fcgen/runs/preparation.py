"""preparation.json: all that turns a file into predictions, apart from the weights."""

import json
from dataclasses import dataclass, fields
from typing import Any

from fcgen.compiler.symbolic import Value
from fcgen.data.arrays import ArrayInputs
from fcgen.data.datasets import Inputs
from fcgen.data.features import Category, Number, TableInputs
from fcgen.data.targets import Classes, Quantity, Target
from fcgen.errors import Refusal

FORMAT = 1

_Part = Inputs | Number | Category | Target
_KINDS: dict[str, type[_Part]] = {
    "table": TableInputs,
    "number": Number,
    "category": Category,
    "array": ArrayInputs,
    "classes": Classes,
    "quantity": Quantity,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


@dataclass(frozen=True)
class Preparation:
    model: str
    """The class in model.py."""
    params: dict[str, Value]
    shape: tuple[int, ...]
    """Of one sample, as the model takes it."""
    inputs: Inputs
    target: Target

    def to_json(self) -> str:
        return (
            json.dumps(
                {"format": FORMAT, **vars(self)},
                default=_as_data,
                indent=2,
                ensure_ascii=False,
                allow_nan=False,
            )
            + "\n"
        )

    @classmethod
    def from_json(cls, text: bytes, path: str) -> "Preparation":
        """Raises KeyError, TypeError or ValueError if the text is damaged."""
        data = json.loads(text)
        if (found := data["format"]) != FORMAT:
            raise Refusal(
                f"{path} has format {found}, and this fcgen reads format {FORMAT}",
                "use the version of fcgen that made the run, or train it again",
            )
        inputs, target = _part(data["inputs"]), _part(data["target"])
        if not (isinstance(inputs, Inputs) and isinstance(target, Target)):
            raise TypeError("its inputs or its target are of the wrong kind")
        params = dict(data["params"])
        return cls(data["model"], params, tuple(data["shape"]), inputs, target)


def _as_data(part: _Part) -> dict[str, object]:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {"kind": _NAMES[type(part)], **values}


def _part(data: dict[str, Any]) -> _Part:
    values = {**data}
    kind = _KINDS[values.pop("kind")]
    if "features" in values:
        values["features"] = [_part(feature) for feature in values["features"]]
    if "shape" in values:
        values["shape"] = tuple(values["shape"])
    return kind(**values)
