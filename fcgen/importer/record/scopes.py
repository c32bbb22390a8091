"""Which value each tensor stands for, within one call of a module."""

from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from torch import Tensor

from fcgen.importer.record.graph import Frame, Node, Term, Value
from fcgen.runtime.torch_internals import write_count


@dataclass
class Scope:
    frame: Frame
    batch: int | None = None
    # By id; holding the tensor keeps its id from being used again.
    seen: dict[int, tuple[Value, Tensor, int]] = field(default_factory=dict)
    own: set[Value] = field(default_factory=set)
    code: set[FrameType] = field(default_factory=set)

    def add(self, tensor: Tensor, node: Node | None, varies: bool) -> Value:
        contents = None if varies else tensor
        value = Value(tuple(tensor.shape), tensor.dtype, node, varies, contents)
        self.seen[id(tensor)] = value, tensor, write_count(tensor)
        self.own.add(value)
        return value

    def check_version(self, reader: Node, tensor: Tensor, version: int) -> None:
        if id(tensor) in self.seen and self.seen[id(tensor)][2] != version:
            reader.trouble = "it reads a tensor that a view or a submodule has changed"

    def read_labels(self, code: FrameType) -> None:
        for label, held in code.f_locals.items():
            if known := self.seen.get(id(held)):
                known[0].label = known[0].label or label

    def local(self, term: Any) -> Any:
        """The term as this module can say it: another's sizes become numbers."""
        if not isinstance(term, Term):
            return term
        if term.op != "size":
            return Term(term.op, tuple(map(self.local, term.args)))
        value, axis = term.args
        if axis == 0 and value.shape[0] == self.batch:
            return Term("batch")
        return term if value in self.own else value.shape[axis]
