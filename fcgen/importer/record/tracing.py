"""Running a model on real tensors, and noting the calls that each module makes."""

import inspect
import math
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcgen.importer.record import sizes
from fcgen.importer.record.failures import calling_frame
from fcgen.importer.record.functions import address, is_random, name_of
from fcgen.importer.record.graph import (
    AxisSize,
    CallSite,
    ModuleTrace,
    Passed,
    TracedCall,
    TracedTensor,
    leaves,
    map_leaves,
    plain_number,
    real_tensors_in,
)
from fcgen.importer.record.identities import RunningModule
from fcgen.importer.record.intercepting import AnyCall, Callee, intercept, shadow_len
from fcgen.runtime.torch_internals import write_count

# These take a tensor's values out to where they cannot be followed.
_LEAKS = (
    *("item", "tolist", "numpy", "equal", "allclose", "is_nonzero", "data_ptr"),
    *("__int__", "__float__", "__index__", "__array__", "__contains__"),
    "register_hook",
)
# These read only a tensor's shape, dtype and device.
_BLANKS = ("new_zeros", "new_ones", "new_tensor", "zeros_like", "ones_like")
_CHANGES_STATE = "it changes a parameter or a buffer during forward"


class BranchPoint(NamedTuple):
    """Where the model's code asked a question of a size, or of a tensor's values."""

    sizes: list[float] | None  # None for a tensor's values
    call: TracedCall


class TracedRun(NamedTuple):
    trace: ModuleTrace
    result: Passed
    branch_points: list[BranchPoint]


class OtherBranchRuns(BaseException):
    """The model was given the wrong answer at a branch point, and did not raise."""


class Tracer(TorchFunctionMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        # The globals of the files that took `len` of a tensor, by their id.
        self.len_callers: dict[int, dict[str, object]] = {}
        self._state_ids: set[int] = set()  # of the parameters and saved buffers
        self._state_addresses: set[int] = set()
        self._stored: dict[int, TracedTensor] = {}  # those that no pass made, by id
        self._running: list[RunningModule] = []  # innermost last
        self._branch_points: list[BranchPoint] = []
        self._inverted: int | None = None
        self._is_recording = False

    def run(self, inputs: Sequence[Tensor], inverted: int | None = None) -> TracedRun:
        """Trace one pass. `inverted` numbers a branch point that gets the wrong answer,
        after which the model's next call raises `OtherBranchRuns`."""
        state = real_tensors_in(self.model.state_dict(keep_vars=True))
        self._state_ids, self._state_addresses = set(map(id, state)), _addresses(state)
        caller = RunningModule(ModuleTrace(self.model))
        for each in inputs:
            caller.add(each, None, varies=True)
        self._running, self._branch_points, self._inverted = [caller], [], inverted
        with (
            intercept(self.model, self._on_call),
            shadow_len(self.len_callers.values()),
            torch.enable_grad(),
            self,
            self._recording(True),
        ):
            result = self.model(*inputs)
        self._stop_after_inversion()
        self._running = []
        call = next(each for each in caller.trace.calls if each.trace)
        assert call.trace is not None
        if len(caller.trace.calls) > 1:
            call.unsupported = "the model has a hook or a __call__ of its own"
        if call.unsupported:
            call.trace.refuse(call.unsupported)
        return TracedRun(call.trace, result, self._branch_points)

    @contextmanager
    def _recording(self, wanted: bool) -> Iterator[None]:
        """It is off inside a layer or a function, and in the tracer's own code."""
        before, self._is_recording = self._is_recording, wanted
        token = sizes.ON_COMPARISON.set(self._on_comparison if wanted else None)
        try:
            yield
        finally:
            self._is_recording = before
            sizes.ON_COMPARISON.reset(token)

    def __torch_function__(
        self, func: AnyCall, types: object, args: Passed = (), kwargs: Passed = None
    ) -> Passed:
        return self._on_call(Callee(func), *args, **kwargs or {})

    def _on_call(self, callee: Callee, /, *args: Passed, **kwargs: Passed) -> Passed:
        function, module = callee.function, callee.module
        if not self._is_recording:
            return function(*args, **kwargs)
        with self._recording(False):
            before = {x: write_count(x) for x in real_tensors_in((args, kwargs))}
            if module is None:
                return self._run_function(function, args, kwargs, before)
            call = self._add_call(type(module).__name__, args, kwargs, before)
            call.module, call.function = module, function
            if callee.is_layer:
                _require_gradients(call)
                result = _call_plainly(function, args, kwargs)
            else:
                result = self._run_submodule(call, module, function, args, kwargs)
            return self._add_outputs(call, result, before)

    def _run_function(
        self, function: AnyCall, args: Passed, kwargs: Passed, before: dict[Tensor, int]
    ) -> Passed:
        name = name_of(function)
        # `detach` gives the same as `.data`, and shares the count of writes too.
        result = _call_plainly(
            Tensor.detach if name == "data" else function, args, kwargs
        )
        if name in ("shape", "size", "numel"):
            return _call_plainly(partial(self._measure, name, result), args, kwargs)
        if name == "__len__" and (frame := calling_frame()):
            self.len_callers[id(frame.f_globals)] = frame.f_globals
        outputs = args[0] if name in ("__setitem__", "__set__") else result
        if not (real_tensors_in(outputs) or name in (*_LEAKS, "__bool__")):
            return result
        call = self._add_call(name, args, kwargs, before)
        call.function = function
        varies = any(self._traced(each).varies for each in before)
        if varies and name == "__bool__":
            return self._add_branch_point(None, result)
        if varies and name in _LEAKS:
            call.refuse(f"{name} takes values out of a tensor")
        if varies and function == Tensor.data.__set__:  # type: ignore[attr-defined]
            is_state = id(outputs) in self._state_ids
            call.refuse(
                _CHANGES_STATE if is_state else "it changes a tensor through .data"
            )
        # Through a view, which no result of the model need show.
        written = [x for x, count in before.items() if write_count(x) != count]
        if not self._state_addresses.isdisjoint(_addresses(written)):
            call.refuse(_CHANGES_STATE)
        if varies and not _is_for_backward_hook():
            _require_gradients(call)
        varies = is_random(name) or (varies and name not in _BLANKS)
        outputs = self._add_outputs(call, outputs, before, varies)
        return None if result is None else outputs

    def _run_submodule(
        self,
        call: TracedCall,
        module: nn.Module,
        forward: AnyCall,
        args: Passed,
        kwargs: Passed,
    ) -> Passed:
        # PyTorch's attention takes another path unless query and key are one object.
        if not any(isinstance(m, nn.MultiheadAttention) for m in module.children()):
            args = tuple(self._distinct(args))
        trace = call.trace = ModuleTrace(module)
        trace.takes_tensors = not kwargs and all(isinstance(x, Tensor) for x in args)
        arguments = inspect.signature(forward).bind(*args, **kwargs).arguments
        inner = self._enter(call, trace, arguments)
        buffers = dict(module.named_buffers(recurse=False))
        try:
            with self._recording(True):
                result = forward(*args, **kwargs)
            for tensor in real_tensors_in(result):
                trace.outputs.append(self._traced(tensor))
                inner.check_unchanged(call, tensor, write_count(tensor))
        finally:
            self._running.pop()
        for name, buffer in buffers.items():
            if id(buffer) in self._state_ids and getattr(module, name) is not buffer:
                trace.refuse(_CHANGES_STATE)
        for frame in inner.python_frames - self._running[-1].python_frames:
            inner.label_from_variables(frame)
        trace.gives_tensor = isinstance(result, Tensor)
        return result

    def _distinct(self, args: tuple[Passed, ...]) -> Iterator[Passed]:
        """A view in the place of each repeated tensor, so `f(x, x)` has two inputs."""
        running = self._running[-1]
        for position, each in enumerate(args):
            traced = running.find(each)
            if traced and any(each is earlier for earlier in args[:position]):
                each = each.view_as(each)
                running.identify(each, traced)
            yield each

    def _enter(
        self, call: TracedCall, trace: ModuleTrace, arguments: Mapping[str, Passed]
    ) -> RunningModule:
        """Start the module's trace, whose inputs are the tensors among the arguments."""
        inner = RunningModule(trace)
        call.args, call.kwargs = (), {}
        for name, argument in arguments.items():
            for tensor in real_tensors_in(argument):
                outside = self._traced(tensor)
                inside = inner.find(tensor) or inner.add(tensor, None, outside.varies)
                inside.label = inside.label or name
                call.args += (outside,)
                trace.inputs.append(inside)
                trace.tensor_arguments.add(name)
        self._running.append(inner)
        return inner

    def _on_comparison(self, operands: list[float], answer: bool) -> bool:
        asker = sys._getframe(2).f_globals.get("__name__", "")
        if asker.startswith(("torch.nn.", "einops.")):
            return answer  # A library checks its arguments, or picks a faster way.
        with self._recording(False):
            return self._add_branch_point(operands, answer)

    def _add_branch_point(self, operands: list[float] | None, answer: bool) -> bool:
        is_inverted = len(self._branch_points) == self._inverted
        call = self._add_call("branch", (), {}, {})
        self._branch_points.append(BranchPoint(operands, call))
        return not answer if is_inverted else answer

    def _stop_after_inversion(self) -> None:
        if self._inverted is not None and len(self._branch_points) > self._inverted:
            raise OtherBranchRuns

    def _add_call(
        self, name: str, args: Passed, kwargs: Passed, before: dict[Tensor, int]
    ) -> TracedCall:
        """`before` has each tensor argument's write count when the call began."""
        self._stop_after_inversion()
        running, call = self._running[-1], TracedCall(name, (), {}, None)
        if frame := calling_frame():
            file = frame.f_code.co_filename
            call.call_site = CallSite(file, frame.f_lineno, frame.f_lasti)
            running.python_frames.add(frame)
            running.label_from_variables(frame)
        call.args, call.kwargs = map_leaves(self._recorded, (args, kwargs))
        for tensor, writes in before.items():
            running.check_unchanged(call, tensor, writes)
        running.trace.calls.append(call)
        return call

    def _add_outputs(
        self,
        call: TracedCall,
        result: Passed,
        before: dict[Tensor, int],
        varies: bool = True,
    ) -> Passed:
        """Gives the result that the model's code goes on with."""
        # A call may hand its input back, as dropout does in eval mode. A view tells
        # later reads of the result from those of the input.
        if not (call.kwargs.get("inplace") or getattr(call.module, "inplace", False)):
            unchanged = {id(x) for x, was in before.items() if write_count(x) == was}
            if not unchanged.isdisjoint(map(id, leaves(result))):
                result = map_leaves(
                    lambda x: x.view_as(x) if id(x) in unchanged else x, result
                )
        for tensor in real_tensors_in(result):
            if id(tensor) in self._state_ids and not call.trace:
                call.refuse(_CHANGES_STATE)
            call.outputs.append(self._running[-1].add(tensor, call, varies))
        return result

    def _recorded(self, given: Passed) -> Passed:
        if isinstance(given, Tensor):
            return self._traced(given)
        if isinstance(given, sizes.Measured):
            return self._running[-1].in_own_terms(given.origin)
        return plain_number(given)

    def _traced(self, tensor: Tensor) -> TracedTensor:
        if known := self._running[-1].find(tensor):
            return known
        varies = (
            id(tensor) in self._state_ids
            or tensor.grad_fn is not None
            or any(outer.find(tensor) for outer in self._running)
        )
        stored = TracedTensor(tuple(tensor.shape), tensor.dtype, None, varies, tensor)
        return self._stored.setdefault(id(tensor), stored)

    def _measure(
        self, name: str, result: Passed, x: Tensor, dim: int | None = None
    ) -> Passed:
        """The result of `shape`, `size` or `numel`, as numbers that know their axes."""
        traced = self._running[-1].find(x)
        if traced is None:
            return result
        shape = [
            sizes.measured(size, AxisSize(traced, axis))
            for axis, size in enumerate(traced.shape)
        ]
        if name == "numel":
            return math.prod(shape[1:], start=shape[0]) if shape else result
        return torch.Size(shape) if dim is None else shape[dim]


def _addresses(tensors: Sequence[Tensor]) -> set[int]:
    return {address(x) for x in tensors if x.layout is torch.strided and x.numel()}


def _call_plainly(function: AnyCall, args: Passed, kwargs: Passed) -> Passed:
    """With ordinary numbers in the place of those that know their origin."""
    args, kwargs = map_leaves(sizes.plain, (args, kwargs))
    return function(*args, **kwargs)


def _is_for_backward_hook() -> bool:
    """PyTorch attaches a module's backward hooks by an autograd.Function of its own."""
    frames = islice(traceback.walk_stack(sys._getframe()), 6)
    return any(f.f_globals.get("__name__") == "torch.utils.hooks" for f, _ in frames)


def _require_gradients(call: TracedCall) -> None:
    if not torch.is_grad_enabled():
        call.unsupported = "it runs under no_grad, or in an autograd.Function"
