"""Which parameters the names under a recipe's `param_groups` stand for."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, nn

from fcgen.compiler.catalog.families import NORMS
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.training.groups import ALL_NORMS, is_in_group, why_empty
from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.parametrized import orthogonal_parameters


class ParamGroup(NamedTuple):
    parameters: list[Tensor]
    options: Mapping[str, float]  # those that differ from the optimizer's


def param_groups(
    model: nn.Module, parameters: list[Tensor], recipe: Recipe
) -> list[ParamGroup]:
    """Where several names set one option of a parameter, the last wins."""
    options: dict[Tensor, dict[str, float]] = {each: {} for each in model.parameters()}
    for name, given in recipe.param_groups.items():
        for parameter in _named(model, name):
            options[parameter] |= given
    for parameter in orthogonal_parameters(model):
        if (dict(recipe.optimizer.options) | options[parameter]).get("weight_decay"):
            options[parameter]["weight_decay"] = 0.0
    groups: dict[frozenset[tuple[str, float]], ParamGroup] = {}
    for parameter in parameters:
        own = options[parameter]
        group = groups.setdefault(frozenset(own.items()), ParamGroup([], own))
        group.parameters.append(parameter)
    return list(groups.values())


def _named(model: nn.Module, name: str) -> list[Tensor]:
    by_key = dict(model.named_parameters(remove_duplicate=False))
    if problem := why_empty(name, by_key):
        raise Refusal(*problem)
    found: list[Tensor] = [p for key, p in by_key.items() if is_in_group(key, name)]
    if name == ALL_NORMS:
        kinds = (kind for kind in KINDS.values() if kind.family in NORMS)
        classes = tuple(getattr(nn, k.torch_class) for k in kinds if k.torch_class)
        norms = (module for module in model.modules() if isinstance(module, classes))
        return found + [p for norm in norms for p in norm.parameters()]
    return found
