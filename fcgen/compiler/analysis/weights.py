"""What a constructor must do to a module's state, beyond `init` and `requires_grad`."""

from collections.abc import Mapping

from fcgen.compiler.resolve.definitions import (
    CallDef,
    CustomDef,
    Definition,
    Initializer,
    LayerDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import Value


def may_hold_statistics(step: StepDef) -> bool:
    """Whether it holds running statistics, a spectral norm or the author's module."""
    waiting, opened = [step], set[Definition]()
    while waiting:
        for each in all_steps([waiting.pop()]):
            parametrize = each.step.entry.parametrize
            match each.made:
                case LayerDef() if parametrize and parametrize.value == "spectral_norm":
                    return True
                case LayerDef(weights=weights) if any(w.buffer for w in weights):
                    return True
                case CustomDef():
                    return True
                case CallDef(block=block) if block not in opened:
                    opened.add(block)
                    waiting += block.steps
    return False


def padding_row_to_clear(step: Step, defined: Mapping[Step, StepDef]) -> Value:
    """The layer's `padding_idx`, if an `init` or a `tie` has filled that row; or None.

    Literal values stay as the author wrote them.
    """
    row, first = _layer(step, defined).options.get("padding_idx"), step
    if row is None:
        return None
    while first.tie is not None:
        first = first.tie
    owner = _layer(first, defined)
    initializer = initializer_of(owner, "weight")
    if initializer is not None and _keeps_row(initializer):
        return None
    is_clear = owner.options.get("padding_idx") == row and not (
        initializer and first is step
    )
    return None if is_clear else row


def initializer_of(layer: LayerDef, parameter: str) -> Initializer | None:
    """How `init` starts a parameter. None where PyTorch's default holds."""
    return next((x for x in layer.initializers if x.weight.name == parameter), None)


def _layer(step: Step, defined: Mapping[Step, StepDef]) -> LayerDef:
    layer = defined[step].made
    assert isinstance(layer, LayerDef)
    return layer


def _keeps_row(initializer: Initializer) -> bool:
    is_literal = isinstance(initializer.value, tuple)
    return is_literal or initializer.scheme == "zeros" or initializer.value == 0
