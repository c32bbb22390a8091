"""Checking a training recipe, from a spec or from keyword arguments."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

from fcgen.compiler import limits
from fcgen.compiler.catalog import training
from fcgen.compiler.catalog.forms import TRAIN_SECTIONS
from fcgen.compiler.diagnostics import NOWHERE, Problem
from fcgen.compiler.read.nodes import BAD, Mistakes, Node
from fcgen.compiler.read.values import read_choice, read_keys

TRAIN_KEYS = (*TRAIN_SECTIONS, *training.RECIPE_OPTIONS)
CHOICES: dict[str, Mapping[str, training.Entry]] = {
    "loss": training.LOSSES,
    "optimizer": training.OPTIMIZERS,
    "scheduler": training.SCHEDULERS,
}


def check_recipe(node: Node, mistakes: Mistakes) -> dict[str, Node]:
    keys = read_keys(node, TRAIN_KEYS, "train", mistakes, literal=True)
    for name, value in keys.items():
        if value.value is BAD:
            continue
        if name in CHOICES:
            find = partial(training.find, CHOICES[name])
            read_choice(value, find, [*CHOICES[name].values()], name, mistakes, True)
        elif name == "stop":
            read_keys(value, training.STOP_OPTIONS, name, mistakes, literal=True)
    return keys


def recipe_problems(mapping: Mapping[str, Any]) -> list[Problem]:
    """What is wrong with the keys of `train`, given as Python data.

    `loss` may be a callable.
    """
    data = {k: v for k, v in mapping.items() if k != "loss" or not callable(v)}
    mistakes = Mistakes()
    try:
        check_recipe(_as_node(data, 0), mistakes)
    except Problem as problem:
        return [*mistakes, problem]
    return list(mistakes)


def _as_node(value: Any, depth: int) -> Node:
    if depth > limits.NESTING:
        message = f"the recipe nests more than {limits.NESTING} deep"
        raise Problem("limit", message, "write it as the train section of a spec")
    if isinstance(value, Mapping):
        value = {str(key): _as_node(item, depth + 1) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = [_as_node(item, depth + 1) for item in value]
    elif isinstance(value, Real) and not isinstance(value, bool):  # NumPy's too
        value = int(value) if isinstance(value, Integral) else float(value)
    return Node(value, NOWHERE)
