"""`fcgen.fit`: the training loop for any module, from Python."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fcgen.compiler.read.keywords import recipe_problems
from fcgen.compiler.read.recipe import Recipe, conflicts, parse_recipe
from fcgen.errors import UsageError
from fcgen.training.evaluation import device_of
from fcgen.training.examples import Examples
from fcgen.training.history import History
from fcgen.training.loop import train


def fit(
    model: nn.Module,
    inputs: Any,
    targets: Any,
    *,
    spec: str | PathLike[str] | None = None,
    device: str | torch.device | None = None,
    validation: tuple[Any, Any] | None = None,
    **recipe: Any,
) -> History:
    """Train `model` in place on tensors or arrays, and return the history.

    `recipe` takes the keys of a spec's `train` section, and overrides those of `spec`.
    Here `loss` may be a callable of outputs and targets, and `inputs` a tuple with one
    item for each argument of `forward`. `validation` is a pair of inputs and targets.
    The model ends in eval mode, on the device where it was.
    """
    if not isinstance(model, nn.Module):
        message = f"fit takes an nn.Module, not {model!r}"
        raise UsageError(message, "if that is its class, call it to make one")
    is_pair = isinstance(validation, tuple | list) and len(validation) == 2
    if validation is not None and not is_pair:
        raise UsageError("validation is not a pair", "pass (inputs, targets)")
    _check_loss(recipe.get("loss"), model)
    home = device_of(model)
    try:
        history = train(
            model,
            Examples.of(inputs, targets),
            _read_recipe(spec, recipe),
            validation=Examples.of(*validation) if validation else None,
            device=home if device is None and home.type != "cpu" else device,
        )
    finally:
        model.to(home)
    if history.objective.misfit:
        warnings.warn(history.objective.misfit, stacklevel=2)
    if history.plateau is not None:
        warnings.warn(history.outcome(), stacklevel=2)
    return history


def _check_loss(loss: object, model: nn.Module) -> None:
    if isinstance(loss, type):
        raise UsageError(f"the loss is a class, {loss.__name__}", "call it to make one")
    own = set(model.parameters())
    for name, value in loss.named_parameters() if isinstance(loss, nn.Module) else ():
        if value.requires_grad and value not in own:
            raise UsageError(
                f"the loss has a parameter, {name}, that fit would not train",
                "make the loss an attribute of the model, or freeze it with "
                "requires_grad_(False)",
            )


def _read_recipe(spec: str | PathLike[str] | None, given: dict[str, Any]) -> Recipe:
    for problem in recipe_problems(given):
        raise UsageError(problem.message, problem.help)
    written = None
    if spec is not None:
        from fcgen.compiler.pipeline import (
            compile_spec,  # Only a spec needs the compiler.
        )

        written = compile_spec(Path(spec)).require().train
    recipe = parse_recipe({**(written or {}), **given})
    for key, problem in conflicts(recipe):
        raise UsageError(f"{key}: {problem.message}", problem.help)
    return recipe
