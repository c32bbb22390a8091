"""Holding the model that a spec builds against the original."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fcgen.importer.record.construction import Constructed
from fcgen.importer.record.graph import Unsupported, aliases, leaves
from fcgen.importer.record.layers import kind_of
from fcgen.importer.record.samples import Samples, as_dtype, in_precision, restoring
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
    state, others = original.state_dict(keep_vars=True), aliases(original)
    kept, repeated, renamed = {}, [], []
    for key, value in state.items():
        path, _, name = key.rpartition(".")
        if key not in keys:
            name = _OLD_WEIGHT_NORM.get(name, name)
            if f"{path}.{name}" in keys:
                renamed.append(key)
                key = f"{path}.{name}"
            elif any(f"{other}.{name}" in keys for other in others.get(path, ())):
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
    error = Unsupported(fault, help)
    around = [m for name, m in model.named_modules() if key.startswith(f"{name}.")]
    error.modules = [*reversed(around), model]
    return error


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


@contextmanager
def _without_constant_weights(model: nn.Module) -> Iterator[None]:
    """Add noise to them for a while: a weight of zero, or of one, can hide a step."""
    saved = [(tensor, tensor.data) for tensor in model.parameters()]
    generator = torch.Generator().manual_seed(0)
    try:
        for tensor, data in saved:
            if tensor.is_floating_point() and data.numel() and data.min() == data.max():
                tensor.data = data + 0.1 * torch.randn(data.shape, generator=generator)
        yield
    finally:
        for tensor, data in saved:
            tensor.data = data


def precision_notes(
    original: nn.Module, rebuilt: nn.Module, samples: Samples
) -> list[str]:
    """Where the spec does clearly worse than the original in reduced precision."""
    rebuilt.load_state_dict(_state_for(original, rebuilt.state_dict())[0])

    def run(model: nn.Module, dtype: torch.dtype, scale: float) -> list[Tensor]:
        torch.manual_seed(0)
        with torch.no_grad(), restoring(model), in_precision(model, dtype):
            return _outputs(
                model.eval()(*as_dtype(samples.draw(2, scale=scale), dtype))
            )

    # Squares of 300 overflow float16, and bfloat16 has the fewest digits.
    for dtype, scale in ((torch.float16, 300), (torch.bfloat16, 1)):
        name = str(dtype).removeprefix("torch.")
        try:
            exact, wanted = (
                run(original, torch.float32, scale),
                run(original, dtype, scale),
            )
        except Exception:  # noqa: BLE001, S112  It is not made for this precision.
            continue
        try:
            got = run(rebuilt, dtype, scale)
        except Exception as error:  # noqa: BLE001  A `module:` may raise anything.
            return [f"in {name} the model runs, and the spec raises {reason(error)}"]
        for truth, theirs, ours in zip(exact, wanted, got, strict=True):
            if theirs.dtype != ours.dtype:
                return [
                    f"in {name} the model returns {theirs.dtype}, and the spec does not"
                ]
            errors = [
                float((x.double() - truth.double()).abs().max()) for x in (theirs, ours)
            ]
            allowed = 4 * errors[0] + 0.02 * float(truth.double().abs().max())
            if math.isfinite(allowed) and not errors[1] <= allowed:
                note = (
                    f"in {name} an output of the spec is off by {errors[1]:.2g}, and the "
                    f"model's by {errors[0]:.2g}: look for a cast that the spec lacks"
                )
                return [note]
    return []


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
            return _outputs(model(*inputs))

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

    rebuilt.load_state_dict(_state_for(original, rebuilt.state_dict())[0])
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
                fault = f"the spec would compute something else in {where}: {found}"
                raise _at(original, f"{path}.", fault, _UNSEEN)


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


def _outputs(result: object) -> list[Tensor]:
    return [each for each in leaves(result) if each is not None]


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
