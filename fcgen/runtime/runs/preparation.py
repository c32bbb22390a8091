"""preparation.json: all that turns a file into predictions, apart from the weights."""

import json
from dataclasses import dataclass
from typing import Any

from fcgen.diagnostics import Refusal
from fcgen.runtime.data.arrays import ArrayInputs
from fcgen.runtime.data.datasets import Inputs
from fcgen.runtime.data.features import Category, Number, TableInputs
from fcgen.runtime.data.targets import Classes, Quantity, Target

FORMAT = 1

_KINDS: dict[str, Any] = {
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
    params: dict[str, Any]
    shape: tuple[int, ...]
    """Of one sample, as the model takes it."""
    inputs: Inputs
    target: Target

    def to_json(self) -> str:
        return (
            json.dumps(
                {"format": FORMAT, **vars(self)},
                default=lambda part: {"kind": _NAMES[type(part)], **vars(part)},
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
        return cls(data["model"], data["params"], tuple(data["shape"]), inputs, target)


def _part(data: dict[str, Any]) -> Any:
    fields = {**data}
    kind = _KINDS[fields.pop("kind")]
    if "features" in fields:
        fields["features"] = [_part(feature) for feature in fields["features"]]
    if "shape" in fields:
        fields["shape"] = tuple(fields["shape"])
    return kind(**fields)
