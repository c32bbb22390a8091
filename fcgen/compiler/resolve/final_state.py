"""Reading the state that a recurrent layer ends in, as `core.h` and `core.c`."""

from dataclasses import replace

from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.resolve.plan import Ref, Step


def result_or_state(step: Step, part: str, span: Span) -> Ref:
    """A part of the state becomes one of the step's results when it is first read."""
    layer = step.reuses or step
    assert layer.kind is not None
    if not part or (part == "h" and layer.kind.calling == "cell"):
        return step.gives[0]
    if part not in layer.kind.state:
        parts = " or ".join(f"{step.name}.{each}" for each in layer.kind.state)
        message, help = f"{step.name} has no result {part}", f"its state is {parts}"
        raise Problem("unknown-name", message, help, span)
    if step.entry.when or step.needs or layer.entry.when:
        message = f"`when` may leave {step.name} out, and then it has no state"
        raise Problem("bad-when", message, f"remove `when` from {step.name}", span)
    if part not in step.state:
        step.state[part] = Ref(f"{step.name}_{part}", "step")
        step.gives += (step.state[part],)
    return step.state[part]


def called_again(layer: Step, use: Step) -> Step:
    """The layer as a `use` runs it.

    Each call has its own optional inputs, and gives the state that is read of it.
    """
    if len(layer.reads) != len(use.reads):
        return replace(layer, reads=use.reads)
    if not (layer.state or use.state):
        return layer
    return replace(layer, state=use.state, gives=use.gives)
