"""preparation.json: all that turns a file into predictions, apart from the weights."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fcgen.compiler.symbolic import Value
from fcgen.data.apply.stored import Inputs, inputs_from, target_from, to_data
from fcgen.data.apply.table_inputs import TableInputs, main_input
from fcgen.data.apply.targets import Target
from fcgen.data.values import Array
from fcgen.runs import folder
from fcgen.runs.stored import StoredRun, reading


@dataclass(frozen=True)
class Preparation:
    model: str
    """The class in model.py."""
    params: dict[str, Value]
    shape: tuple[int, ...]
    """Of one sample, as the model takes it."""
    inputs: Inputs
    target: Target
    variant: str | None = None
    """The one that it was trained as. Its values are among `params`."""
    by_time: bool = False
    """Whether each fold trained on the rows before its own, so the last knows most."""
    data_rows: int = 0
    data_checksum: str = ""
    """The training file's length and its `sample_checksum`, unless the run is older."""

    @classmethod
    def of(cls, run: StoredRun) -> "Preparation":
        data = run.preparation
        with reading(run.path / folder.PREPARATION):
            target = target_from(data["target"])
            inputs = inputs_from(data["inputs"], target)
            return cls(
                data["model"],
                run.params,
                tuple(data["shape"]),
                inputs,
                target,
                data.get("variant"),
                data.get("by_time", False),
                int(data.get("data_rows", 0)),
                data.get("data_checksum", ""),
            )

    def to_json(self, spec: str, folds: int) -> str:
        """`spec` is the path of the spec's copy, within the folder."""
        data = {
            "format": folder.FORMAT,
            "spec": spec,
            "folds": folds,
            **vars(self),
            "inputs": to_data(self.inputs),
            "target": to_data(self.target),
        }
        return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def tensors(self, encoded: Sequence[Array]) -> tuple[Tensor, ...]:
        """Encoded rows as the model's arguments. Of two, only the main one is shaped."""
        tensors, main = list(map(torch.from_numpy, encoded)), 0
        if isinstance(self.inputs, TableInputs):
            main = self.inputs.takes.index(main_input(self.inputs.takes))
        tensors[main] = tensors[main].reshape(len(tensors[main]), *self.shape)
        return tuple(tensors)
