"""preparation.json: all that turns a file into predictions, apart from the weights."""

import json
from dataclasses import dataclass

from fcgen.compiler.symbolic import Value
from fcgen.data.datasets import Inputs
from fcgen.data.stored import inputs_from, target_from, to_data
from fcgen.data.targets import Target
from fcgen.data.values import Array
from fcgen.errors import Refusal

FORMAT = 1


@dataclass(frozen=True)
class Preparation:
    model: str
    """The class in model.py."""
    params: dict[str, Value]
    shape: tuple[int, ...]
    """Of one sample, as the model takes it."""
    inputs: Inputs
    target: Target

    def shaped(self, x: tuple[Array, ...]) -> tuple[Array, ...]:
        """Encoded rows in the shape that the model takes. Codes beside floats are flat."""
        return tuple(
            each.reshape(len(each), *self.shape)
            if len(x) == 1 or each.dtype.kind == "f"
            else each
            for each in x
        )

    def to_json(self) -> str:
        return (
            json.dumps(
                {"format": FORMAT, **vars(self)},
                default=to_data,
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
        target = target_from(data["target"])
        inputs = inputs_from(data["inputs"], target)
        params = dict(data["params"])
        return cls(data["model"], params, tuple(data["shape"]), inputs, target)
