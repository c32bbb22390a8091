"""What a forward pass did: a tree of module traces, each a list of calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy
import torch
from torch import Tensor, nn

# Whatever the model's code passed to a call. Once it is recorded, its tensors are
# TracedTensors, and the numbers that the pass worked out are TracedNumbers.
Passed: TypeAlias = Any


class CallSite(NamedTuple):
    """A spot in the model's own source."""

    file: str
    line: int
    offset: int = 0  # in the bytecode, which tells two calls on one line apart


@dataclass(eq=False)
class TracedTensor:
    """A tensor at one moment of the pass."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    made_by: "TracedCall | None" = None  # None for an input, a parameter or a buffer
    varies: bool = True  # with the inputs, the checkpoint or the seed
    contents: Tensor | None = None  # kept unless it is computed and varies
    label: str = ""  # the variable that held it
    # Whether it is float32 in a half-precision model too. None where that is not known.
    is_wide: bool | None = None


@dataclass(frozen=True)
class BatchSize:
    pass


@dataclass(frozen=True)
class AxisSize:
    tensor: TracedTensor
    axis: int


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    left: "TracedNumber | float"
    right: "TracedNumber | float"


@dataclass(frozen=True)
class ByMode:
    """An argument that differs between training and eval mode."""

    in_training: Passed
    in_eval: Passed


TracedNumber: TypeAlias = BatchSize | AxisSize | Arithmetic | ByMode


@dataclass(eq=False)
class TracedCall:
    """A call of a function, or of `module`."""

    name: str
    args: tuple[Passed, ...]
    kwargs: dict[str, Passed]
    call_site: CallSite | None
    outputs: list[TracedTensor] = field(default_factory=list)
    function: Callable[..., Passed] | None = None
    module: nn.Module | None = None
    trace: "ModuleTrace | None" = None  # what the module did, if it is no catalog layer
    options: dict[str, Passed] | None = None  # once it is known to be the layer `name`
    unsupported: str = ""  # why no spec can say it
    has_effect: bool = False  # it matters even if nothing reads its result

    def refuse(self, reason: str) -> None:
        """No spec can say it, and to leave it out would be wrong too."""
        self.unsupported, self.has_effect = reason, True

    @property
    def is_function(self) -> bool:
        """Whether a spec would say it in a formula."""
        return self.module is None and self.options is None

    def given(self, position: int, name: str, default: Passed = None) -> Passed:
        """An argument that may have been passed by position or by name."""
        is_positional = position < len(self.args)
        return self.args[position] if is_positional else self.kwargs.get(name, default)

    def reads(self) -> list[TracedTensor]:
        return tensors_in((self.args, self.kwargs, self.options))

    def replace_reads(self, others: dict[TracedTensor, TracedTensor]) -> None:
        self.args, self.kwargs, self.options = substitute(
            (self.args, self.kwargs, self.options), others
        )

    def giving(
        self, like: TracedTensor, shape: tuple[int, ...] | None = None
    ) -> TracedTensor:
        """Give this call a result like another."""
        shape = like.shape if shape is None else shape
        self.outputs.append(TracedTensor(shape, like.dtype, self, label=like.label))
        return self.outputs[-1]


# The calls that read each tensor. None stands for the module's caller.
Readers: TypeAlias = dict[TracedTensor, list[TracedCall | None]]


@dataclass(eq=False)
class ModuleTrace:
    """One run of a module that is not a catalog layer."""

    module: nn.Module
    inputs: list[TracedTensor] = field(default_factory=list)
    calls: list[TracedCall] = field(default_factory=list)
    outputs: list[TracedTensor] = field(default_factory=list)
    has_forward: bool = True  # false for a container whose parts its parent calls
    takes_tensors: bool = True  # by position, and nothing else
    tensor_arguments: set[str] = field(default_factory=set)  # which hold its inputs
    gives_tensor: bool = True  # rather than a tuple or the like
    # Containers whose parts are called from here, under names such as `layers.0`.
    inlined_containers: list[nn.Module] = field(default_factory=list)
    # What the module does and its spec will not, each with its line.
    left_out: list[tuple[str, CallSite | None]] = field(default_factory=list)

    def is_batched(self, x: Passed) -> bool:
        """Whether its first size is that of the first input."""
        first = self.inputs[0].shape[:1] if self.inputs else ()
        return isinstance(x, TracedTensor) and bool(first) and x.shape[:1] == first

    def refuse(self, reason: str) -> None:
        self.calls.append(TracedCall("", (), {}, None))
        self.calls[-1].refuse(reason)

    def rewriting(self, same: dict[TracedTensor, TracedTensor]) -> Iterator[TracedCall]:
        """The calls. Each tensor that is put into `same` on the way is replaced in all
        later calls, and in the outputs."""
        for call in self.calls:
            call.replace_reads(same)
            yield call
        self.outputs = substitute(self.outputs, same)

    def walk(self) -> Iterator["ModuleTrace"]:
        """Every trace below this one, and then this one."""
        for call in self.calls:
            if call.trace:
                yield from call.trace.walk()
        yield self

    def readers(self) -> Readers:
        found: Readers = {}
        for call in self.calls:
            for tensor in call.reads():
                found.setdefault(tensor, []).append(call)
        for tensor in self.outputs:
            found.setdefault(tensor, []).append(None)
        return found


class Unsupported(Exception):
    """Something that no spec can say. Callers fill in its site and modules, if unset."""

    def __init__(
        self,
        reason: str,
        help: str = "",
        call_site: CallSite | None = None,
        modules: Sequence[nn.Module] = (),  # those around it, innermost first
    ) -> None:
        super().__init__(reason)
        self.reason, self.help = reason, help
        self.call_site, self.modules = call_site, modules


def map_leaves(change: Callable[[Passed], Passed], given: Passed) -> Passed:
    """The arguments, with everything that is no container passed through `change`."""
    match given:
        case AxisSize(tensor, axis):
            return AxisSize(change(tensor), axis)
        case Arithmetic(operator, left, right):
            return Arithmetic(operator, *map_leaves(change, (left, right)))
        case ByMode(in_training, in_eval):
            return ByMode(*map_leaves(change, (in_training, in_eval)))
        case slice():
            return slice(*map_leaves(change, (given.start, given.stop, given.step)))
        case list():
            return [map_leaves(change, each) for each in given]
        case tuple():
            items = [map_leaves(change, each) for each in given]
            return given._make(items) if hasattr(given, "_make") else tuple(items)
        case dict():
            return {key: map_leaves(change, each) for key, each in given.items()}
    return change(given)


def leaves(given: Passed) -> list[Passed]:
    found: list[Passed] = []
    map_leaves(found.append, given)
    return found


def is_computed(given: Passed) -> bool:
    """Whether it holds a tensor, or a number that the pass worked out."""
    if isinstance(given, tuple | list):
        return any(map(is_computed, given))
    return isinstance(given, TracedNumber | TracedTensor)


def tensors_in(given: Passed) -> list[TracedTensor]:
    return [each for each in leaves(given) if isinstance(each, TracedTensor)]


def real_tensors_in(given: Passed) -> list[Tensor]:
    return [each for each in leaves(given) if isinstance(each, Tensor)]


def plain_number(given: Passed) -> Passed:
    """A NumPy scalar as Python's number, and anything else as it is."""
    return given.item() if isinstance(given, numpy.generic) else given


def substitute(given: Passed, others: dict[TracedTensor, TracedTensor]) -> Passed:
    return map_leaves(
        lambda x: others.get(x, x) if isinstance(x, TracedTensor) else x, given
    )


def has_state(module: nn.Module) -> bool:
    """Whether a checkpoint has keys for it."""
    return bool(module.state_dict(keep_vars=True))
