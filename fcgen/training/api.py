"""`fcgen.fit`: the training loop for any module, from Python."""

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fcgen.compiler.read.keywords import recipe_problems
from fcgen.compiler.read.recipe import Recipe, conflicts, parse_recipe
from fcgen.errors import UsageError
from fcgen.runtime.loading import recipe_of
from fcgen.training.examples import Examples
from fcgen.training.history import History
from fcgen.training.loop import train
from fcgen.training.modules import device_of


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

    `recipe` takes the keys of a spec's `train` section, and overrides those of `spec`,
    which by default is the spec that `fcgen.load` made the model from. Here `loss` may
    be a callable of outputs and targets, and `inputs` a tuple with one item for each
    argument of `forward`. `validation` is a pair of inputs and targets.
    The model ends in eval mode, on the device where it was.
    """
    if not isinstance(model, nn.Module):
        message = f"fit takes an nn.Module, not {model!r}"
        raise UsageError(message, "if that is its class, call it to make one")
    is_pair = isinstance(validation, tuple | list) and len(validation) == 2
    if validation is not None and not is_pair:
        raise UsageError("validation is not a pair", "pass (inputs, targets)")
    loss = recipe.get("loss")
    _check_loss(loss, model)
    modules = [loss, model] if isinstance(loss, nn.Module) else [model]
    devices = {module: device_of(module) for module in modules}
    if device is None and devices[model].type != "cpu":
        device = devices[model]
    try:
        history = train(
            model,
            Examples.of(inputs, targets),
            _read_recipe(model, spec, recipe),
            validation=Examples.of(*validation) if validation else None,
            device=device,
        )
    finally:
        for module, original in devices.items():
            module.to(original)
    if history.objective.warning:
        warnings.warn(history.objective.warning, stacklevel=2)
    if history.plateau is not None or history.stopped == "diverged":
        warnings.warn(history.outcome(), stacklevel=2)
    return history


def _check_loss(loss: object, model: nn.Module) -> None:
    if isinstance(loss, type):
        raise UsageError(f"the loss is a class, {loss.__name__}", "call it to make one")
    if not isinstance(loss, nn.Module):
        return
    own = set(model.parameters())
    for name, value in loss.named_parameters():
        if value.requires_grad and value not in own:
            raise UsageError(
                f"the loss has a parameter, {name}, that fit would not train",
                "make the loss an attribute of the model, or freeze it with "
                "requires_grad_(False)",
            )


def _read_recipe(
    model: nn.Module, spec: str | PathLike[str] | None, given: dict[str, Any]
) -> Recipe:
    for problem in recipe_problems(given):
        raise UsageError(problem.message, problem.help)
    if given.get("folds") not in (None, 1):
        raise UsageError("fit trains one model", "for folds, call fcgen.train")
    written = recipe_of(model)
    if spec is not None:
        # Only a spec needs the compiler.
        from fcgen.compiler.pipeline import compile_spec

        written = compile_spec(Path(spec)).require().train or {}
    recipe = parse_recipe({**written, **given})
    for key, problem in conflicts(recipe):
        raise UsageError(f"{key}: {problem.message}", problem.help)
    return replace(recipe, folds=1)
