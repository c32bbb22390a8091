"""Checking a training recipe that is given as keyword arguments."""

from collections.abc import Mapping
from numbers import Integral, Real

from fcgen.compiler import limits
from fcgen.compiler.catalog.training.section import RECIPE
from fcgen.compiler.diagnostics import NOWHERE, Problem
from fcgen.compiler.read.located import Located, Mistakes
from fcgen.compiler.read.sections import read_section


def recipe_problems(mapping: Mapping[str, object]) -> list[Problem]:
    """What is wrong with the keys of `train`. `loss` may be a callable."""
    data = {k: v for k, v in mapping.items() if k != "loss" or not callable(v)}
    mistakes = Mistakes()
    try:
        read_section(_locate(data, 0), RECIPE, mistakes)
    except Problem as problem:
        return [*mistakes, problem]
    return list(mistakes)


def _locate(value: object, depth: int) -> Located:
    if depth > limits.NESTING:
        message = f"the recipe nests more than {limits.NESTING} deep"
        raise Problem("limit", message, "write it as the train section of a spec")
    if isinstance(value, Mapping):
        value = {str(key): _locate(item, depth + 1) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = [_locate(item, depth + 1) for item in value]
    elif isinstance(value, Real) and not isinstance(value, bool):  # NumPy's too
        value = int(value) if isinstance(value, Integral) else float(value)
    return Located(value, NOWHERE)
