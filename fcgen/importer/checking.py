"""Holding the model that a spec builds against the original."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fcgen.importer.record.graph import (
    Unsupported,
    leaves,
)
from fcgen.importer.record.samples import Samples, restoring

TOLERANCE = 1e-4  # of an output's largest value
_UNSEEN = (
    "look for what a trace cannot see: state kept between calls, a part held in one "
    "mode, Python's or NumPy's random numbers, or a loop over a size"
)


class _Conditions(NamedTuple):
    batch: int
    times: int = 1  # for each free size; doubling keeps it as divisible as it was
    plus: int = 0
    scale: float = 1  # of the inputs' values
    modes: tuple[bool, ...] = (True, False)
    must_run: bool = True  # false where the original may well refuse these sizes


def check_keys(original: nn.Module, rebuilt: nn.Module) -> None:
    wanted = original.state_dict(keep_vars=True)
    got = rebuilt.state_dict(keep_vars=True)
    owners: tuple[dict[int, str], dict[int, str]] = {}, {}
    for key in (*wanted, *got):
        if key not in got:
            raise _at(original, key, f"the spec would have no key {key}")
        if key not in wanted:
            raise _at(original, key, f"the spec would have a new key, {key}")
        a, b = wanted[key], got[key]
        if not isinstance(a, Tensor):
            continue  # the extra state of a `module:`
        if (a.shape, a.dtype, a.requires_grad) != (b.shape, b.dtype, b.requires_grad):
            reason = f"{key} would have another shape, dtype or requires_grad"
            raise _at(original, key, reason)
        first = owners[0].setdefault(id(a), key)
        if first != owners[1].setdefault(id(b), key):
            reason = f"{key} is tied to {first}, and a spec ties only two layers' "
            raise _at(original, key, f"{reason}weights in one list")


def _at(model: nn.Module, key: str, reason: str, help: str = "") -> Unsupported:
    error = Unsupported(reason, help)
    around = [m for name, m in model.named_modules() if key.startswith(f"{name}.")]
    error.modules = [*reversed(around), model]
    return error


def check_outputs(original: nn.Module, rebuilt: nn.Module, samples: Samples) -> None:
    """Compare in both modes, at several sizes, and with other weights too."""
    saved = [(tensor, tensor.data) for tensor in original.parameters()]
    try:
        _compare(original, rebuilt, samples, _Conditions(2))
        _compare(
            original, rebuilt, samples, _Conditions(1, modes=(False,), must_run=False)
        )
        # A weight that starts at zero, or at one, can hide a step.
        generator = torch.Generator().manual_seed(0)
        for tensor, data in saved:
            if tensor.is_floating_point() and data.numel() and data.min() == data.max():
                tensor.data = data + 0.1 * torch.randn(data.shape, generator=generator)
        _compare(original, rebuilt, samples, _Conditions(3, times=2, scale=4))
        if samples.free:
            _compare(original, rebuilt, samples, _Conditions(2, plus=1, must_run=False))
    finally:
        for tensor, data in saved:
            tensor.data = data


def _compare(
    original: nn.Module, rebuilt: nn.Module, samples: Samples, conditions: _Conditions
) -> None:
    batch = conditions.batch

    def run(model: nn.Module, training: bool) -> list[Any]:
        inputs = samples.draw(
            batch, conditions.times, conditions.plus, conditions.scale
        )
        model.train(training)
        torch.manual_seed(batch)
        with torch.no_grad():
            return leaves(model(*inputs))

    def difference(training: bool) -> str:
        try:
            wanted = run(original, training)
        except Exception:
            if conditions.must_run:
                raise
            return ""
        try:
            got = run(rebuilt, training)
        except Exception as error:  # noqa: BLE001
            return f"it raises {type(error).__name__}: {error}"
        if batch == 1:  # A bare `x.squeeze()` then drops the batch too.
            wanted, got = ([each.squeeze() for each in x] for x in (wanted, got))
        pairs = zip(wanted, got, strict=True)
        return next(filter(None, (_difference(*pair) for pair in pairs)), "")

    rebuilt.load_state_dict(original.state_dict(), strict=True)
    # Eval mode comes second, so that it also shows what training did to the buffers.
    with restoring(original):
        for training in conditions.modes:
            if found := difference(training):
                where = (
                    f"{'training' if training else 'eval'} mode at batch size {batch}"
                )
                if samples.free and (conditions.times, conditions.plus) != (1, 0):
                    where += ", with other free sizes"
                path = _first_to_differ(
                    original, rebuilt, partial(difference, training)
                )
                reason = f"the spec would compute something else in {where}: {found}"
                raise _at(original, f"{path}.", reason, _UNSEEN)


def _first_to_differ(
    original: nn.Module, rebuilt: nn.Module, run_both: Callable[[], object]
) -> str:
    """The path of the first submodule to give another result from the same input."""
    calls: tuple[dict[str, Any], dict[str, Any]] = {}, {}

    def note(found: dict[str, Any], path: str, _: Any, args: Any, result: Any) -> None:
        if args and isinstance(args[0], Tensor) and isinstance(result, Tensor):
            found.setdefault(path, (args[0].clone(), result.clone()))

    with ExitStack() as hooks:
        for model, found in zip((original, rebuilt), calls, strict=True):
            for path, module in model.named_modules():
                hook = partial(note, found, path)
                hooks.enter_context(module.register_forward_hook(hook))
        run_both()
    for path, (x, result) in calls[0].items():
        theirs = calls[1].get(path)
        if theirs and not _difference(x, theirs[0]) and _difference(result, theirs[1]):
            return path
    return ""


def _difference(wanted: Tensor, got: Tensor) -> str:
    if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
        shapes = [f"{each.dtype} {tuple(each.shape)}" for each in (got, wanted)]
        return " instead of ".join(shapes)
    a, b = wanted.double(), got.double()
    if not a.isfinite().any():
        return "the original gives no finite value to compare"
    allowed = TOLERANCE * float(a[a.isfinite()].abs().max())
    if torch.allclose(a, b, rtol=0, atol=allowed, equal_nan=True):
        return ""
    return f"an output is off by {float((a - b).abs().nan_to_num().max()):.2g}"
