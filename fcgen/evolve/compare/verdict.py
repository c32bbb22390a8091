"""What becomes of a checkpoint of one network in another, both with set arguments."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.presence import without_inputs
from fcgen.compiler.symbolic import BATCH, Size
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.evolve.compare.graph import ANY_KEY, ValueGraph, number
from fcgen.evolve.compare.interface import method_faults, signature_faults
from fcgen.evolve.compare.mapping import NoMapping, map_keys, moved_names
from fcgen.text import listed


class Verdict(StrEnum):
    COMPATIBLE = "compatible"
    RENAMED = "renamed"  # and migrating keeps the outputs
    DIFFERENT = "different"  # checkpoints load, but compute something else
    INCOMPATIBLE = "incompatible"  # they do not load


class Judgement(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    is_certain: bool = True  # If the specs do not tell, the worse is assumed.
    can_migrate: bool = False


class Pair:
    """Two networks, numbered as if the new one had loaded a checkpoint of the old."""

    def __init__(self, old: Network, new: Network) -> None:
        self.networks = old, new
        # The old model's callers pass none of the optional inputs that were added.
        added = [x for x in new.inputs[len(old.inputs) :] if x in new.optional_inputs]
        new = without_inputs(new, added)
        self.sizes = sizes = _bind_sizes(old, new)
        self.old, self.new = ValueGraph(old, {}), ValueGraph(new, sizes)
        self.input_faults = [
            *_input_faults(old, new, sizes),
            *signature_faults(old, new),
        ]
        tensors = self.old.tensors
        self.numbers = number(
            self.old,
            self.new,
            lambda v: (v.operation, *(tensors.get(k, k) for k in v.keys)),
        )

    def mapping(self) -> dict[str, str]:
        """The old key for each new one. Raises NoMapping."""
        if self.input_faults:
            raise NoMapping(self.input_faults[0])
        # Swapping the weights of two outputs would undo what the author asked for.
        if moved := moved_names(self.old.network.outputs, self.new.network.outputs):
            raise NoMapping(f"the outputs have changed places: {listed(moved)}")
        sources = map_keys(self.old, self.new)
        for fault in method_faults(self.old, self.new, self.sizes, sources):
            raise NoMapping(fault)
        return sources

    @cached_property
    def judgement(self) -> Judgement:
        unloadable, unknown = self._load_faults()
        differences = [] if unloadable or unknown else list(self._differences())
        untied = [] if unloadable or unknown else list(_parted(self.old, self.new))
        if not (unloadable or unknown or differences or untied):
            return Judgement(Verdict.COMPATIBLE)
        try:
            self.mapping()
            can_migrate = True
        except NoMapping:
            can_migrate = False
        if differences:
            return Judgement(Verdict.DIFFERENT, tuple(differences), True, can_migrate)
        reasons = unloadable + unknown
        reasons += [
            f"{one} and {other} are no longer tied, and a .safetensors file may hold "
            "only one of them"
            for one, other in untied[:1]
        ]
        verdict = Verdict.RENAMED if can_migrate else Verdict.INCOMPATIBLE
        return Judgement(verdict, tuple(reasons), bool(unloadable), can_migrate)

    def _load_faults(self) -> tuple[list[str], list[str]]:
        """Why a strict load fails, and why it might."""
        old, new = self.old.shapes, self.new.shapes
        # A custom module may hold any key below its own name.
        hidden = tuple(key[:-1] for key in old | new if key.endswith(ANY_KEY))
        known = [key for key in old | new if not key.startswith(hidden)]
        both = [key for key in known if key in old and key in new]
        faults = {
            "they lack": [key for key in known if key not in old],
            "the model no longer has": [key for key in known if key not in new],
            "the shape differs for": [key for key in both if old[key] != new[key]],
        }
        customs = [
            key.removesuffix(ANY_KEY)
            for key in old | new
            if key.endswith(ANY_KEY) and old.get(key) != new.get(key)
        ]
        unknown = f"fcgen cannot see the weights of a custom module: {listed(customs)}"
        return (
            [f"{fault} {listed(keys)}" for fault, keys in faults.items() if keys],
            [unknown] if customs else [],
        )

    def _differences(self) -> Iterator[str]:
        yield from self.input_faults
        yield from method_faults(self.old, self.new, self.sizes, {})
        for one, other in _parted(self.new, self.old):
            yield f"{one} and {other} are now tied, so loading keeps only one of them"
        was, now = ([self.numbers[v] for v in g.outputs] for g in (self.old, self.new))
        if was == now:
            return
        known, used = {self.numbers[v] for v in self.old.values}, self.new.used()
        unlike = (
            v for v in self.new.values if v in used and self.numbers[v] not in known
        )
        if first := next(unlike, None):
            yield f"the values first differ at {first.label}"
        else:
            yield "forward returns other results, or returns them in another order"


def _parted(tied: ValueGraph, apart: ValueGraph) -> Iterator[tuple[str, str]]:
    for key, first in tied.tensors.items():
        if apart.tensors[key] != apart.tensors[first]:
            yield first, key


def _bind_sizes(old: Network, new: Network) -> dict[Symbol, Size]:
    """What each free size of the new network is, when it gets the old one's inputs."""
    sizes: dict[Symbol, Size] = {}
    for was, now in zip(old.inputs, new.inputs, strict=False):
        for given, size in zip(was.type.shape, now.type.shape, strict=False):
            if isinstance(size, Symbol) and size is not BATCH:
                sizes.setdefault(size, given)
    return sizes


def _input_faults(
    old: Network, new: Network, sizes: dict[Symbol, Size]
) -> Iterator[str]:
    if len(old.inputs) != len(new.inputs):
        yield f"the number of inputs goes from {len(old.inputs)} to {len(new.inputs)}"
    elif moved := moved_names(old.inputs, new.inputs):
        yield f"the inputs have changed places: {listed(moved)}"
    else:
        for was, now in zip(old.inputs, new.inputs, strict=True):
            taken = substitute(now.type.shape, sizes), now.type.dtype
            if taken != (was.type.shape, was.type.dtype):
                yield (
                    f"{now.label} is now {now.type} {now.type.dtype}, "
                    f"and was {was.type} {was.type.dtype}"
                )
