"""Which traced tensor each real one stands for, while a module runs."""

from dataclasses import dataclass, field
from types import FrameType
from typing import NamedTuple

from torch import Tensor

from fcgen.importer.record.graph import (
    Arithmetic,
    AxisSize,
    BatchSize,
    ModuleTrace,
    TracedCall,
    TracedNumber,
    TracedTensor,
)
from fcgen.runtime.torch_internals import write_count

_CHANGED = "it reads a tensor that was changed through .data, a view or a submodule"


class _Sighting(NamedTuple):
    traced: TracedTensor
    tensor: Tensor  # held, so that its id is not used again
    write_count: int


@dataclass
class RunningModule:
    trace: ModuleTrace
    python_frames: set[FrameType] = field(default_factory=set)  # that made its calls
    _by_id: dict[int, _Sighting] = field(default_factory=dict)
    _own: set[TracedTensor] = field(default_factory=set)

    def find(self, tensor: object) -> TracedTensor | None:
        sighting = self._by_id.get(id(tensor))
        return sighting.traced if sighting else None

    def add(
        self, tensor: Tensor, made_by: TracedCall | None, varies: bool
    ) -> TracedTensor:
        contents = None if varies else tensor
        shape = tuple(tensor.shape)
        traced = TracedTensor(shape, tensor.dtype, made_by, varies, contents)
        self.identify(tensor, traced)
        return traced

    def identify(self, tensor: Tensor, traced: TracedTensor) -> None:
        self._by_id[id(tensor)] = _Sighting(traced, tensor, write_count(tensor))
        self._own.add(traced)

    def check_unchanged(self, reader: TracedCall, tensor: Tensor, writes: int) -> None:
        """A write that the trace has no call for would be missing from the spec."""
        sighting = self._by_id.get(id(tensor))
        if sighting and sighting.write_count != writes:
            reader.unsupported = _CHANGED

    def label_from_variables(self, frame: FrameType) -> None:
        for name, held in frame.f_locals.items():
            if (traced := self.find(held)) and not traced.label:
                traced.label = name

    def in_own_terms(self, number: TracedNumber | float) -> TracedNumber | float:
        """A module cannot name another's tensors, so their sizes become constants."""
        match number:
            case Arithmetic(operator, left, right):
                return Arithmetic(operator, *map(self.in_own_terms, (left, right)))
            case AxisSize(tensor, 0) if self.trace.is_batched(tensor):
                return BatchSize()
            case AxisSize(tensor, axis) if tensor not in self._own:
                return tensor.shape[axis]
        return number
