"""Holding the model that a spec builds against the original."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fcgen.importer.record.construction import Constructed
from fcgen.importer.record.graph import Unsupported, real_tensors_in
from fcgen.importer.record.layers import kind_of
from fcgen.importer.record.samples import Samples, as_dtype, running_in, with_values
from fcgen.runtime.loading import reason
from fcgen.text import listed

TOLERANCE = 1e-4  # of an output's largest value
_OLD_WEIGHT_NORM = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}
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


def check_keys(original: nn.Module, rebuilt: nn.Module) -> list[str]:
    """Gives notes on the keys that differ in ways that lose nothing."""
    got = rebuilt.state_dict(keep_vars=True)
    wanted, notes = _state_for(original, got)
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
            fault = f"{key} would have another shape, dtype or requires_grad"
            raise _at(original, key, fault)
        first = owners[0].setdefault(id(a), key)
        if first != owners[1].setdefault(id(b), key):
            fault = f"{key} is tied to {first}, and a spec ties only two layers' "
            raise _at(original, key, f"{fault}weights in one list")
    return notes


def check_computed(constructed: Constructed, rebuilt: nn.Module) -> None:
    """What the constructor computes must agree before a checkpoint hides it."""
    original = constructed.model
    got = dict((*rebuilt.named_parameters(), *rebuilt.named_buffers()))
    for key, tensor in (*original.named_parameters(), *original.named_buffers()):
        traced = constructed.constants.computed(tensor)
        is_free = not kind_of(original.get_submodule(key.rpartition(".")[0]))
        is_fixed = traced and not traced.varies and not tensor.requires_grad
        if is_free and is_fixed and key in got and _difference(tensor, got[key]):
            raise _at(original, key, f"the spec would compute another {key}")


def _state_for(
    original: nn.Module, keys: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """The original's state under the spec's keys, and notes on where those differ."""
    modules = dict(original.named_modules(remove_duplicate=False))
    paths: dict[nn.Module | None, list[str]] = {}
    for path, module in modules.items():
        paths.setdefault(module, []).append(path)
    kept, repeated, renamed = {}, [], []
    for key, value in original.state_dict(keep_vars=True).items():
        path, _, name = key.rpartition(".")
        if key not in keys:
            name = _OLD_WEIGHT_NORM.get(name, name)
            if f"{path}.{name}" in keys:
                renamed.append(key)
                key = f"{path}.{name}"
            elif any(
                f"{other}.{name}" in keys for other in paths.get(modules.get(path), ())
            ):
                repeated.append(key)
                continue
        kept[key] = value
    notes = {
        "the model holds some layers twice, and the spec once: load its checkpoints "
        "with strict=False, since they also have": repeated,
        "the spec has PyTorch's newer weight_norm, which loads these keys and saves "
        "them under other names:": renamed,
    }
    return kept, [f"{note} {listed(names)}" for note, names in notes.items() if names]


def _at(model: nn.Module, key: str, fault: str, help: str = "") -> Unsupported:
    around = [m for name, m in model.named_modules() if key.startswith(f"{name}.")]
    return Unsupported(fault, help, modules=[*reversed(around), model])


def check_outputs(original: nn.Module, rebuilt: nn.Module, samples: Samples) -> None:
    """Compare in both modes, at several sizes, and with other weights too."""
    compare = partial(_compare, original, rebuilt, samples)
    compare(_Conditions(2))
    compare(_Conditions(1, modes=(False,), must_run=False))
    with _without_constant_weights(original):
        compare(_Conditions(3, times=2, scale=4))
        if samples.free:
            compare(_Conditions(2, plus=1, must_run=False))


def check_outputs_once(
    original: nn.Module, rebuilt: nn.Module, samples: Samples
) -> None:
    with _without_constant_weights(original):
        _compare(original, rebuilt, samples, _Conditions(3))


def _without_constant_weights(model: nn.Module) -> AbstractContextManager[None]:
    """Add noise to them for a while: a weight of zero, or of one, can hide a step."""
    generator = torch.Generator().manual_seed(0)
    floats = (x for x in model.parameters() if x.is_floating_point() and x.numel())
    return with_values(
        (x for x in floats if x.min() == x.max()),
        lambda x: x + 0.1 * torch.randn(x.shape, generator=generator),
    )


def precision_notes(
    original: nn.Module, rebuilt: nn.Module, samples: Samples
) -> list[str]:
    """Where the spec does clearly worse than the original in reduced precision."""
    _copy_state(original, rebuilt)
    # Squares of 300 overflow float16, and bfloat16 has the fewest digits.
    for name, scale in (("float16", 300), ("bfloat16", 1)):
        inputs = samples.draw(2, scale=scale)
        if fault := _precision_fault(original, rebuilt, inputs, getattr(torch, name)):
            return [f"in {name} {fault}"]
    return []


def _precision_fault(
    original: nn.Module, rebuilt: nn.Module, inputs: list[Tensor], dtype: torch.dtype
) -> str:
    def run(model: nn.Module, dtype: torch.dtype) -> list[Tensor]:
        with running_in(model, dtype):
            return _outputs(model.eval(), as_dtype(inputs, dtype))

    try:
        exact, wanted = run(original, torch.float32), run(original, dtype)
    except Exception:  # noqa: BLE001  It is not made for this precision.
        return ""
    try:
        got = run(rebuilt, dtype)
    except Exception as error:  # noqa: BLE001  A `module:` may raise anything.
        return f"the model runs, and the spec raises {reason(error)}"
    for truth, theirs, ours in zip(exact, wanted, got, strict=True):
        if theirs.dtype != ours.dtype:
            return f"the model returns {theirs.dtype}, and the spec does not"
        truth = truth.double()
        theirs, ours = ((x.double() - truth).abs().max() for x in (theirs, ours))
        allowed = 4 * theirs + 0.02 * truth.abs().max()
        if allowed.isfinite() and not ours <= allowed:
            return (
                f"an output of the spec is off by {ours:.2g}, and the model's by "
                f"{theirs:.2g}: look for a cast that the spec lacks"
            )
    return ""


def _compare(
    original: nn.Module, rebuilt: nn.Module, samples: Samples, conditions: _Conditions
) -> None:
    batch, times, plus, scale, modes, must_run = conditions
    inputs = samples.draw(batch, times, plus, scale)

    def difference(training: bool) -> str:
        try:
            wanted = _outputs(original.train(training), inputs)
        except Exception:
            if must_run:
                raise
            return ""
        try:
            got = _outputs(rebuilt.train(training), inputs)
        except Exception as error:  # noqa: BLE001  A `module:` may raise anything.
            return f"it raises {reason(error)}"
        if batch == 1:  # A bare `x.squeeze()` then drops the batch too.
            wanted, got = ([each.squeeze() for each in x] for x in (wanted, got))
        pairs = zip(wanted, got, strict=True)
        return next(filter(None, (_difference(*pair) for pair in pairs)), "")

    _copy_state(original, rebuilt)
    # Eval mode comes second, so that it also shows what training did to the buffers.
    with running_in(original):
        for training in modes:
            if found := difference(training):
                mode = "training" if training else "eval"
                where = f"{mode} mode at batch size {batch}"
                if samples.free and (times, plus) != (1, 0):
                    where += ", with other free sizes"
                run_both = partial(difference, training)
                path = _first_to_differ(original, rebuilt, run_both)
                fault = f"the spec would compute something else in {where}: {found}"
                raise _at(original, f"{path}.", fault, _UNSEEN)


def _copy_state(original: nn.Module, rebuilt: nn.Module) -> None:
    rebuilt.load_state_dict(_state_for(original, rebuilt.state_dict())[0])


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


def _outputs(model: nn.Module, inputs: list[Tensor]) -> list[Tensor]:
    torch.manual_seed(len(inputs[0]))  # by batch size, so that the dropouts vary
    with torch.no_grad():
        return real_tensors_in(model(*(each.clone() for each in inputs)))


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
