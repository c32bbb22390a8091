"""Nested state as flat tensors and plain data, so that nothing needs pickling."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Snapshot(NamedTuple):
    """A run between two epochs. `tensors` is ready for safetensors, `data` for JSON."""

    tensors: dict[str, Tensor]
    data: dict[str, Any]

    @classmethod
    def of(cls, state: dict[str, object]) -> "Snapshot":
        """Copies every tensor, so training may go on while this is written."""
        tensors: dict[str, Tensor] = {}

        def pack(value: object, key: str) -> object:
            if isinstance(value, Tensor):
                tensors[key] = value.detach().to("cpu", copy=True).contiguous()
                return {"$tensor": key, "cpu": value.is_cpu}
            if isinstance(value, dict):
                return {k: pack(item, f"{key}/{k}") for k, item in value.items()}
            if isinstance(value, list):
                return [pack(item, f"{key}/{i}") for i, item in enumerate(value)]
            return value

        return cls(tensors, {key: pack(value, key) for key, value in state.items()})

    def state(self, device: torch.device) -> Any:
        def unpack(value: object) -> object:
            if isinstance(value, list):
                return [unpack(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "$tensor" in value:
                tensor = self.tensors[value["$tensor"]]
                return tensor.to("cpu" if value["cpu"] else device, copy=True)
            return {key: unpack(item) for key, item in value.items()}

        return unpack(self.data)
