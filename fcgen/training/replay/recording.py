"""The operators of one forward and backward pass, and the memory that they use."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage, nn

from fcgen.runtime import torch_internals
from fcgen.runtime.torch_internals import Operator
from fcgen.training.batches import Batch
from fcgen.training.modules import preserving_buffers, trainable
from fcgen.training.objective import Objective
from fcgen.training.replay.kernels import can_replay
from fcgen.training.replay.rearranging import rearranged

_VIEWS_IN_PLACE = ("squeeze_", "unsqueeze_", "t_", "transpose_", "detach_")


class Unrecordable(Exception):
    """The step does something that a replay would not repeat."""


class _NeedsOwnLayout(Unrecordable):
    """The step might do something else with its results rearranged."""


class Block:
    """Stands for the storage of a tensor and its views."""

    def __init__(self, size: int, home: Tensor | None = None) -> None:
        self.size = size  # in bytes
        self.home = home  # those bytes; for a step's own results, `layout` finds them


class Place(NamedTuple):
    """Stands for a tensor."""

    block: Block
    dtype: torch.dtype
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int

    def tensor(self) -> Tensor:
        assert self.block.home is not None
        values = self.block.home[: self.block.size].view(self.dtype)
        start = int(values.storage_offset()) + self.offset
        return values.as_strided(self.shape, self.strides, start)


class Call(NamedTuple):
    operator: Operator
    arguments: list[Any]  # with a `Place` for each tensor
    keywords: dict[str, Any]
    results: list[Place | None]  # none at all if it writes to an argument


class Recording(NamedTuple):
    batch: list[Place]  # the inputs, then the targets
    calls: list[Call]
    loss: Place
    # The value and the gradient of each parameter that gets one.
    parameters: dict[Tensor, tuple[Place, Place]]


def places_in(value: object) -> Iterator[Place]:
    if isinstance(value, Place):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from places_in(item)


def record(model: nn.Module, objective: Objective, batch: Batch) -> Recording:
    """Run a step on `batch` without changing the model."""
    try:
        return _record(model, objective, batch, rearranges=True)
    except (_NeedsOwnLayout, RuntimeError):  # `view` raises on a rearranged result.
        return _record(model, objective, batch, rearranges=False)


def _record(
    model: nn.Module, objective: Objective, batch: Batch, rearranges: bool
) -> Recording:
    recorder = _Recorder(model, len(batch.targets), rearranges)
    parameters = trainable(model)
    given = [recorder.place(x, is_new=True) for x in (*batch.inputs, batch.targets)]
    with preserving_buffers(model), torch_internals.intercepting(recorder.run):
        loss = objective(model(*batch.inputs), batch.targets)
        grads = torch.autograd.grad(loss, parameters, allow_unused=True)
    # The model's code caught it, and may take another way with other values.
    if recorder.error:
        raise recorder.error
    places = {
        parameter: (recorder.place(parameter), recorder.place(grad))
        for parameter, grad in zip(parameters, grads, strict=True)
        if grad is not None
    }
    return Recording(given, recorder.calls, recorder.place(loss), places)


class _Recorder:
    """It keeps no result alive, so recording takes no more memory than autograd."""

    def __init__(self, model: nn.Module, rows: int, rearranges: bool) -> None:
        self.rows, self.rearranges = rows, rearranges
        self.blocks = WeakKeyDictionary[UntypedStorage, Block]()
        self.calls: list[Call] = []
        self.error: Exception | None = None
        self.has_rearranged = False
        self.masks: set[Block] = set()  # of dropout
        self.buffers = {self.place(buffer).block for buffer in model.buffers()}

    def place(self, tensor: Tensor, is_new: bool = False) -> Place:
        if tensor.layout != torch.strided or tensor.is_complex() or not tensor.is_cpu:
            raise Unrecordable
        storage = tensor.untyped_storage()
        if storage not in self.blocks:
            home = None if is_new else torch.empty(0, dtype=torch.uint8).set_(storage)
            self.blocks[storage] = Block(storage.nbytes(), home)
        block, offset = self.blocks[storage], int(tensor.storage_offset())
        return Place(block, tensor.dtype, tensor.shape, tensor.stride(), offset)

    def _with_places(self, value: object) -> object:
        if isinstance(value, list | tuple):
            return [self._with_places(item) for item in value]
        return self.place(value) if isinstance(value, Tensor) else value

    def _check_write(self, name: str, written: object) -> None:
        blocks = {place.block for place in places_in(written)} - self.buffers
        if any(block.home is not None for block in blocks):
            raise Unrecordable  # Only a buffer's change is undone after the recording.
        if name == "bernoulli_":
            self.masks |= blocks
        # The layout decides whether `reshape` copies, and so what a change reaches.
        if self.has_rearranged and not blocks <= self.masks:
            raise _NeedsOwnLayout

    def run(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> object:
        try:
            return self._run(operator, args, kwargs)
        except Exception as error:
            self.error = error
            raise

    def _run(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> object:
        arguments = [self._with_places(value) for value in args]
        keywords = {key: self._with_places(value) for key, value in kwargs.items()}
        read = {place.block for place in places_in([arguments, *keywords.values()])}
        name = torch_internals.name_of(operator)
        writes = torch_internals.writes_in_place(operator)
        # `torch.tensor([a, b])` reads its items unseen, and only then calls lift_fresh.
        if name == "lift_fresh" or (writes and not name.endswith("_")):
            raise Unrecordable
        if writes:
            self._check_write(name, arguments[0])
        elif name == "native_batch_norm" and args[5]:  # Its schema admits no change.
            self._check_write(name, arguments[3:5])
        returned = computed = operator(*args, **kwargs)
        if self.rearranges and not writes:
            returned = rearranged(computed, operator, args, self.rows)
            self.has_rearranged |= returned is not computed
        outputs = returned if isinstance(returned, list | tuple) else [returned]
        if not all(x is None or isinstance(x, Tensor) for x in outputs):
            raise Unrecordable  # Python gets a value, and may act on it.
        results = [x if x is None else self.place(x, is_new=True) for x in outputs]
        blocks = {place.block for place in places_in(results)}
        is_view = bool(blocks) and blocks <= read and not writes
        if is_view or name in _VIEWS_IN_PLACE:
            return returned  # A view needs no work: later places say where it lies.
        if not can_replay(operator, args):
            raise Unrecordable
        self.calls.append(
            Call(operator, arguments, keywords, [] if writes else results)
        )
        return returned
