"""The variables of `forward`: `x` for the chain, and the spec's names for the rest."""

from fcgen.compiler.emit.code import AMBIGUOUS, CALLED_BUILTINS, Names
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.plan import Ref, Step

_CHAIN = ("x", "h")
_AVOIDED = AMBIGUOUS | CALLED_BUILTINS


def _reads(step: Step) -> list[Ref]:
    """With what a repeat brings in, and what the layer behind a `use` also takes."""
    reads = list(step.reads)
    for each in (step, step.reuses):
        if each is not None:
            reads += each.named_reads.values()
            reads += each.body.outer_results if each.body else ()
    return reads


class Variables:
    def __init__(self, unit: Unit) -> None:
        self.outputs = unit.outputs
        self.last_read = dict.fromkeys(unit.inputs, -1)
        self.read_again: set[Ref] = set()
        for at, defined in enumerate(unit.steps):
            reads = dict.fromkeys(_reads(defined.step), at)
            self.read_again.update(ref for ref in reads if ref in self.last_read)
            self.last_read.update(reads)
        self.last_read.update(dict.fromkeys(unit.outputs, len(unit.steps)))
        self._taken = Names(_AVOIDED, _CHAIN)
        self.names: dict[Ref, str] = {}
        self.holds: dict[str, Ref] = {}
        self._temporaries: dict[str, str] = {}
        is_alone = unit.role != "named" or [r.name for r in unit.inputs] == ["input"]
        for number, ref in enumerate(unit.inputs):
            if is_alone and not number:
                self._bind(ref, "x")
            elif unit.role == "named":
                self._bind(ref, self._taken.take(ref.name))
            else:
                self._bind(ref, self.fresh(ref.name))

    def __getitem__(self, ref: Ref) -> str:
        # A free tensor has no variable.
        return self.names.get(ref) or f"self.{ref.name}"

    def _bind(self, ref: Ref, name: str) -> str:
        self.names[ref], self.holds[name] = name, ref
        return name

    def fresh(self, wanted: str) -> str:
        return self._taken.fresh(wanted)

    def temporary(self, wanted: str) -> str:
        """A variable that no step needs after its own lines."""
        if wanted not in self._temporaries:
            self._temporaries[wanted] = self.fresh(wanted)
        return self._temporaries[wanted]

    def assign(self, step: Step, at: int, updates: Ref | None) -> list[str]:
        """Variables for the step's results. One that starts as `updates` and then
        changes must not overwrite anything else that the step reads."""
        if len(step.gives) > 1:
            return [
                self._bind(ref, self.fresh(ref.name)) if ref in self.last_read else "_"
                for ref in step.gives
            ]
        (ref,) = step.gives
        # A formula's name is for nothing else; a module's is also its key.
        is_formula = step.form == "formula"
        is_named = step.entry.name is not None and (step.is_referred_to or is_formula)
        if ref not in self.last_read:
            return ["_"]
        if (ref,) == self.outputs and not is_named:
            return [self._bind(ref, self.fresh("out"))]
        is_brief = is_formula or (
            self.last_read[ref] <= at + 2 and ref not in self.read_again
        )
        if is_brief and not is_named and ref not in self.outputs:
            for name in _CHAIN:
                held = self.holds.get(name)
                overwrites = updates is None or held is updates
                if held is None or self.last_read[held] < at + overwrites:
                    return [self._bind(ref, name)]
        return [self._bind(ref, self.fresh(step.name))]
