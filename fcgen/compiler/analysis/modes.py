"""What a step is while training, and what it is in eval mode."""

from functools import lru_cache

from fcgen.compiler.analysis.dataflow import results_behind
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.operands import TRAINING_CODE
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.catalog.options import AXIS
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.evaluation import evaluate
from fcgen.compiler.symbolic.nodes import (
    Conditional,
    Name,
    rewrite,
    rewrite_inside,
    walk,
)

# Layers that, in eval mode, give back just what they read.
IDLE_IN_EVAL = frozenset({Family.IDENTITY, Family.DROPOUT})
# Options that act on gradients, on running statistics or on the first values, if at all.
NOT_IN_EVAL = frozenset(
    {"dropout", "init", "inplace", "momentum", "scale_grad_by_freq", "sparse"}
)


@lru_cache(maxsize=1024)  # Code is interned, so the passes of a repeat share it.
def in_mode(code: Value, training: bool) -> Value:
    """A formula's code, with each `a if training else b` decided."""

    def decide(part: Expr) -> Value:
        if isinstance(part, Conditional):
            holds = _settled(part.condition, training)
            if holds is not None:
                return in_mode(part.then if holds else part.otherwise, training)
        return rewrite_inside(part, decide)

    return rewrite(code, decide)


def _settled(condition: Value, training: bool) -> bool | None:
    try:
        holds = truth(evaluate(condition, {TRAINING_CODE.id: training}))
    except Problem:  # It also reads a tensor's shape.
        return None
    return holds if isinstance(holds, bool) else None


def eval_formula(formula: Node) -> tuple[Value, list[Result]]:
    """Its code in eval mode, and the inputs that this names, numbered as it names them."""
    code = in_mode(formula.formula, False)
    inputs: dict[Expr, Result] = {
        Name(f"${n}"): x for n, x in enumerate(formula.inputs)
    }
    named = [part for part in walk(code) if part in inputs]
    numbers = {name: Name(f"${number}") for number, name in enumerate(named)}

    def renumber(part: Expr) -> Value:
        return numbers[part] if part in numbers else rewrite_inside(part, renumber)

    return rewrite(code, renumber), [inputs[name] for name in named]


def passes_on(leaf: Node, training: bool) -> bool:
    """Whether it gives back the very tensor that it reads."""
    if leaf.form == "formula":
        return isinstance(in_mode(leaf.formula, training), Name)
    if training and leaf.family is Family.DROPOUT:
        return not leaf.option("p")
    return leaf.family in IDLE_IN_EVAL


def is_random_in_eval(leaf: Node) -> bool:
    if leaf.form == "formula":
        return traits(in_mode(leaf.formula, False)).random
    return leaf.kind is not None and leaf.kind.random_in_eval


def uses_batch_statistics(leaf: Node) -> bool:
    """Whether it normalises by the batch's own mean and variance in eval mode too."""
    return leaf.family is Family.BATCH_NORM and not leaf.option("track_running_stats")


def sample_mixer(network: Network) -> Node | None:
    """The first step that, in eval mode, lets a sample's output depend on its batch.

    `ignore` makes no difference here, and the author's own modules are not looked into.
    """
    leaves = network.root.leaves()
    needed = results_behind(network.outputs, leaves, _read_in_eval)
    running = (leaf for leaf in leaves if not needed.isdisjoint(leaf.outputs))
    return next(filter(_mixes_samples, running), None)


def _read_in_eval(leaf: Node) -> list[Result]:
    return eval_formula(leaf)[1] if leaf.form == "formula" else list(leaf.inputs)


def _mixes_samples(leaf: Node) -> bool:
    if leaf.family is Family.RESHAPE:
        return False  # Merging the batch with other axes is suspect, but mixes nothing.
    return uses_batch_statistics(leaf) or any(
        each.code == "samples-mix" and each.in_eval for each in leaf.suspicions
    )


def eval_options(layer: Node) -> dict[str, Value]:
    """The options of a layer that matter in eval mode, each in one spelling."""
    assert layer.kind is not None
    if layer.family in IDLE_IN_EVAL:
        return {}
    given, kept = dict(layer.options), {}
    for option in layer.kind.options:
        key, value = option.name, given[option.name]
        # An embedding looks its padding row up like any other. A bag leaves it out.
        if key in NOT_IN_EVAL or (key == "padding_idx" and "mode" not in given):
            continue
        if key == "stride" and value is None:
            value = given["kernel_size"]
        if isinstance(value, TensorType):
            value = True
        elif key == "padding" and value == "valid":
            value = 0
        elif option.accepts is AXIS and type(value) is int:
            value %= max(len(each.type.shape) for each in layer.inputs)
        elif option.accepts.length > 0 and type(value) is tuple and len({*value}) == 1:
            value = value[0]
        kept[key] = value
    return kept
