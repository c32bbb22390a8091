"""One graph for all that a model does: in both modes, and at any size."""

import pickle
import random
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy
import torch
from torch import nn

from fcgen.importer.record.graph import (
    ByMode,
    ModuleTrace,
    Passed,
    TracedCall,
    TracedTensor,
    leaves,
    substitute,
)
from fcgen.importer.record.samples import Samples, as_dtype, running_in
from fcgen.importer.record.tracing import OtherBranchRuns, TracedRun, Tracer

# The batch is known by its size, so this is one that few other first axes have.
BATCH = 5
_CASTS = ("float", "to", "type", "type_as")


def record(model: nn.Module, samples: Samples) -> TracedRun:
    tracer, before = Tracer(model), _foreign_randomness()
    training, evaluation = (
        _record_mode(tracer, samples, mode) for mode in (True, False)
    )
    _merge(training.trace, evaluation.trace)
    if _foreign_randomness() != before:
        training.trace.refuse("it draws random numbers from Python or NumPy")
    return training


def _record_mode(tracer: Tracer, samples: Samples, training: bool) -> TracedRun:
    """A run in which each branch that other inputs could take is marked unsupported."""

    def run(
        batch: int = BATCH,
        times: int = 1,
        inverted: int | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> TracedRun:
        with running_in(tracer.model.train(training), dtype):
            torch.manual_seed(0)
            return tracer.run(as_dtype(samples.draw(batch, times), dtype), inverted)

    known_len_callers = len(tracer.len_callers)
    recorded = run()
    if len(tracer.len_callers) > known_len_callers:
        recorded = run()  # This time their `len` is followed.
    resized = run(2, times=2).branch_points if recorded.branch_points else []
    tried = set()
    for number, (sizes, call) in enumerate(recorded.branch_points):
        is_fixed = number < len(resized) and sizes and sizes == resized[number].sizes
        if is_fixed or call.call_site in tried:
            continue
        tried.add(call.call_site)
        try:
            run(inverted=number)
        except OtherBranchRuns:
            what = "a size that varies" if sizes else "a tensor's values"
            call.refuse(f"it branches on {what}")
        except Exception:  # noqa: BLE001  The other branch raises, so it is a check.
            recorded.trace.left_out.append(("this check", call.call_site))
    if samples.free:
        with suppress(Exception):  # The model may not take sizes that large.
            _mark_lost_sizes(recorded.trace, run(times=2).trace)
    calls = [call for each in recorded.trace.walk() for call in each.calls]
    if any(call.name in _CASTS or "dtype" in call.kwargs for call in calls):
        # In float32, `x.to(torch.float32)` and `x.to(y.dtype)` look the same.
        with suppress(Exception):  # The model may not run in half precision.
            _mark_wide(recorded.trace, run(dtype=torch.bfloat16).trace)
    return recorded


def _twins(
    trace: ModuleTrace, other: ModuleTrace
) -> Iterator[tuple[TracedCall, TracedCall]]:
    """Each call, at any depth, with the same call in another run."""
    others = dict(zip(_keys(other), other.calls, strict=True))
    for key, call in zip(_keys(trace), trace.calls, strict=True):
        if twin := others.get(key):
            yield call, twin
            if call.trace and twin.trace:
                yield from _twins(call.trace, twin.trace)


def _mark_lost_sizes(trace: ModuleTrace, resized: ModuleTrace) -> None:
    """`math.sqrt(x.shape[1])` gives a plain float, which would pass for a constant."""

    def floats(call: TracedCall) -> list[str]:  # as text, so that NaN equals itself
        return [repr(x) for x in leaves((call.args, call.kwargs)) if type(x) is float]

    for call, twin in _twins(trace, resized):
        if floats(call) != floats(twin) and not call.unsupported:
            call.unsupported = "a number here changes with other free sizes"


def _mark_wide(trace: ModuleTrace, in_half: ModuleTrace) -> None:
    pairs = list(zip(trace.inputs, in_half.inputs, strict=False))
    for call, twin in _twins(trace, in_half):
        pairs += zip(call.outputs, twin.outputs, strict=True)
        if call.trace and twin.trace:
            pairs += zip(call.trace.inputs, twin.trace.inputs, strict=False)
    for tensor, twin_tensor in pairs:
        tensor.is_wide = twin_tensor.dtype == torch.float32


def _foreign_randomness() -> object:
    return random.getstate(), pickle.dumps(numpy.random.get_state())


def _keys(trace: ModuleTrace) -> Iterator[Hashable]:
    """For each call, what it has in common with the same call in another run."""
    counts: Counter[Hashable] = Counter()
    for call in trace.calls:
        key = call.name, call.module, call.call_site, len(call.outputs), len(call.args)
        counts[key] += 1
        yield *key, counts[key]


def _merge(train: ModuleTrace, evaluation: ModuleTrace) -> None:
    """Add to `train` what eval mode does differently, as choices on `training`."""
    calls: list[TracedCall] = []
    same = dict(zip(evaluation.inputs, train.inputs, strict=False))
    positions = {key: number for number, key in enumerate(_keys(train))}
    choices: dict[tuple[TracedTensor, TracedTensor], TracedTensor] = {}

    def either(a: Passed, b: Passed) -> Passed:
        if isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
            items = [either(*pair) for pair in zip(a, b, strict=True)]
            return getattr(a, "_make", type(a))(items)
        if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            return {key: either(a[key], b[key]) for key in a}
        if a is b or (a == b) is True:
            return a
        if not (isinstance(a, TracedTensor) and isinstance(b, TracedTensor)):
            return ByMode(a, b)
        if (a, b) not in choices:
            call_site = a.made_by.call_site if a.made_by else None
            calls.append(TracedCall("if", (a, b), {}, call_site))
            choices[a, b] = calls[-1].giving(a)
        return choices[a, b]

    done = 0
    for key, call in zip(_keys(evaluation), evaluation.calls, strict=True):
        call.replace_reads(same)
        position = positions.get(key, -1)
        if position < done:
            calls.append(call)
            continue
        calls += train.calls[done:position]
        twin, done = train.calls[position], position + 1
        twin.args, twin.kwargs = either(
            (twin.args, twin.kwargs), (call.args, call.kwargs)
        )
        twin.unsupported = twin.unsupported or call.unsupported
        twin.has_effect |= call.has_effect
        if twin.trace and call.trace:
            _merge(twin.trace, call.trace)
        same.update(zip(call.outputs, twin.outputs, strict=True))
        calls.append(twin)
    calls += train.calls[done:]
    train.calls = calls
    if len(train.outputs) == len(evaluation.outputs):
        train.outputs = either(train.outputs, substitute(evaluation.outputs, same))
    else:
        train.refuse("it returns more results in one mode than the other")
    train.left_out += evaluation.left_out
