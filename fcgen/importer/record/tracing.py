"""Running a model on real tensors, and noting what each of its modules does."""

import builtins
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcgen.importer.record import sizes
from fcgen.importer.record.failures import LIBRARIES
from fcgen.importer.record.graph import (
    Frame,
    Node,
    Place,
    Term,
    Value,
    leaves,
    map_leaves,
)
from fcgen.importer.record.layers import kind_of, torch_class
from fcgen.importer.record.scopes import Scope
from fcgen.runtime.torch_internals import write_count

# These take a tensor's values out to where they cannot be followed.
_LEAKS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero", "data_ptr"}
_LEAKS |= {"__int__", "__float__", "__index__", "__array__", "__contains__"}
_LEAKS |= {"register_hook"}
_PACKING = nn.utils.rnn.pack_padded_sequence, nn.utils.rnn.pad_packed_sequence
# These read only a tensor's shape, dtype and device.
_BLANKS = ("new_zeros", "new_ones", "zeros_like", "ones_like")
_DRAWS = ("rand", "dropout", "normal", "uniform", "bernoulli", "empty", "multinomial")


class Test(NamedTuple):
    """A condition that the model's code branched on."""

    operands: object  # None where they are a tensor's values
    node: Node


class Trace(NamedTuple):
    frame: Frame
    result: Any
    tests: list[Test]


class WentOn(BaseException):
    """The model took a test's other answer without raising an error."""


def own_code(frame: FrameType | None) -> FrameType | None:
    """The innermost frame, from this one outwards, that is not PyTorch's or ours."""
    while frame and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", str(function))
    return function.__self__.__name__ if name == "__get__" else name  # type: ignore[attr-defined]


class Tracer(TorchFunctionMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.state = {id(each) for each in model.state_dict(keep_vars=True).values()}
        self.stored: dict[int, Value] = {}  # tensors that the pass did not make
        self.scopes: list[Scope] = []
        self.tests: list[Test] = []
        self.flip: int | None = None
        self.listening = False

    def trace(self, inputs: Sequence[Tensor], flip: int | None = None) -> Trace:
        """`flip` numbers a test to answer wrongly; `WentOn` is raised at the next step."""
        outside = Scope(Frame(self.model))
        for each in inputs:
            outside.add(each, None, True)
        self.scopes, self.tests, self.flip = [outside], [], flip
        with self._watching(), torch.enable_grad(), self, self._listen(True):
            result = self.model(*inputs)
        self._stop_after_flip()
        outer, self.scopes = outside.frame, []
        # Hooks on the model itself run outside of its forward.
        call = next(node for node in outer.nodes if node.frame)
        frame, trouble = call.frame, call.trouble
        assert frame is not None
        if len(outer.nodes) > 1:
            trouble = "the model has a hook or a __call__ of its own"
        if trouble:
            frame.nodes.append(Node.troubled(trouble))
        return Trace(frame, result, self.tests)

    @contextmanager
    def _listen(self, wanted: bool) -> Iterator[None]:
        before, self.listening = self.listening, wanted
        token = sizes.ON_TEST.set(self._test if wanted else None)
        try:
            yield
        finally:
            self.listening = before
            sizes.ON_TEST.reset(token)

    def _watching(self) -> ExitStack:
        stack, length = ExitStack(), len
        modules = list(self.model.modules())
        for module in modules:
            if not kind_of(module) or type(module).forward is not (
                torch_class(module).forward
            ):
                spy = partial(self._call, module, module.forward, False)
                stack.enter_context(patch.dict(vars(module), forward=spy))
        # On the class, so that a subclass's `super().forward(x)` is seen as the layer.
        for base in {torch_class(each) for each in modules if kind_of(each)}:
            stack.enter_context(patch.object(base, "forward", self._spy(base.forward)))
        # Packing is one step to a spec, though PyTorch takes several for it.
        homes = {sys.modules.get(type(each).__module__) for each in modules} - {None}
        for home in (nn.utils.rnn, *homes):
            for name, held in list(vars(home).items()):
                if any(held is each for each in _PACKING):
                    stack.enter_context(patch.object(home, name, self._as_one(held)))
        # Python would turn what `__len__` gives into a plain int.
        measure = lambda x: x.shape[0] if isinstance(x, Tensor) else length(x)  # noqa: E731
        stack.enter_context(patch.object(builtins, "len", measure))
        return stack

    def _spy(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        def spy(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            return self._call(module, partial(forward, module), True, *args, **kwargs)

        return spy

    def _as_one(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self.__torch_function__(
            function, (), args, kwargs
        )

    def _stop_after_flip(self) -> None:
        if self.flip is not None and len(self.tests) > self.flip:
            raise WentOn

    def _node(self, name: str, args: Any, kwargs: Any, versions: list[int]) -> Node:
        """`versions` are those that the tensors among the arguments had at the call."""
        self._stop_after_flip()
        scope, code = self.scopes[-1], own_code(sys._getframe())
        node = Node(name, (), {}, None)
        if code:
            node.place = Place(code.f_code.co_filename, code.f_lineno, code.f_lasti)
            scope.code.add(code)
            scope.read_labels(code)
        node.args, node.kwargs = map_leaves(self._frozen, (args, kwargs))
        for tensor, version in zip(_tensors((args, kwargs)), versions, strict=True):
            scope.check_version(node, tensor, version)
        scope.frame.nodes.append(node)
        return node

    def _frozen(self, given: Any) -> Any:
        scope = self.scopes[-1]
        if isinstance(given, sizes.Measured):
            return scope.local(given.term)
        if not isinstance(given, Tensor):
            is_numpy = type(given).__module__ == "numpy" and not given.ndim
            return given.item() if is_numpy else given
        if id(given) in scope.seen:
            return scope.seen[id(given)][0]
        varies = id(given) in self.state or given.grad_fn is not None
        varies |= any(id(given) in outer.seen for outer in self.scopes)
        stored = Value(tuple(given.shape), given.dtype, None, varies, given)
        return self.stored.setdefault(id(given), stored)

    def _test(self, operands: object, answer: bool) -> bool:
        asker = sys._getframe(2)
        if asker.f_globals.get("__name__", "").startswith("torch.nn."):
            return answer  # PyTorch checks its arguments, or picks a faster way.
        with self._listen(False):
            self.tests.append(Test(operands, self._node("test", (), {}, [])))
        return answer != (len(self.tests) - 1 == self.flip)

    def _call(
        self,
        module: nn.Module,
        forward: Callable[..., Any],
        is_layer: bool,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if not self.listening:
            return forward(*args, **kwargs)
        with self._listen(False):
            given = _tensors((args, kwargs))
            versions = [write_count(each) for each in given]
            node = self._node(type(module).__name__, args, kwargs, versions)
            node.module, node.function = module, forward
            if is_layer:
                args, kwargs = map_leaves(sizes.plain, (args, kwargs))
                result = forward(*args, **kwargs)
                _need_gradients(node)
            else:
                result = self._enter(node, forward, args, kwargs)
            return self._results(node, result, given, versions, True)

    def _enter(
        self, node: Node, forward: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        assert node.module is not None
        frame = node.frame = Frame(node.module)
        scope, outer = Scope(frame), self.scopes[-1]
        # `block(x, x)` has two inputs, though attention asks if its own are the same.
        parts = node.module.children()
        if not any(isinstance(each, nn.MultiheadAttention) for each in parts):
            args = tuple(self._distinct(args))
        bound = inspect.signature(forward).bind(*args, **kwargs).arguments
        reads = []
        for label, held in bound.items():
            for tensor in _tensors(held):
                reads.append(self._frozen(tensor))
                if id(tensor) not in scope.seen:
                    scope.add(tensor, None, reads[-1].varies).label = label
                frame.inputs.append(scope.seen[id(tensor)][0])
        frame.takes_tensors = not kwargs and all(isinstance(x, Tensor) for x in args)
        node.args, node.kwargs = tuple(reads), {}
        if frame.inputs and frame.inputs[0].shape:
            scope.batch = frame.inputs[0].shape[0]
        self.scopes.append(scope)
        try:
            with self._listen(True):
                result = forward(*args, **kwargs)
            for tensor in _tensors(result):
                frame.outputs.append(self._frozen(tensor))
                scope.check_version(node, tensor, write_count(tensor))
        finally:
            self.scopes.pop()
        for code in scope.code - outer.code:
            scope.read_labels(code)
        frame.gives_tensor = isinstance(result, Tensor)
        return result

    def _distinct(self, args: Any) -> Iterator[Any]:
        seen = self.scopes[-1].seen
        for at, each in enumerate(args):
            if id(each) in seen and any(each is other for other in args[:at]):
                value, each = seen[id(each)][0], each.view_as(each)
                seen[id(each)] = value, each, write_count(each)
            yield each

    def _results(
        self,
        node: Node,
        result: Any,
        given: list[Tensor],
        versions: list[int],
        varies: bool,
    ) -> Any:
        untouched = {
            id(each)
            for each, was in zip(given, versions, strict=True)
            if write_count(each) == was and not getattr(node.module, "inplace", False)
        }
        # A call may hand its input back, as dropout does in eval mode. Later reads of
        # the input and of the result must still be told apart.
        if not node.kwargs.get("inplace") and untouched & set(map(id, leaves(result))):
            result = map_leaves(
                lambda x: x.view_as(x) if id(x) in untouched else x, result
            )
        for tensor in _tensors(result):
            if id(tensor) in self.state and not node.frame:
                node.trouble = "it changes a parameter or a buffer during forward"
                node.has_effect = True
            node.outputs.append(self.scopes[-1].add(tensor, node, varies))
        return result

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not self.listening:
            return func(*args, **kwargs)
        with self._listen(False):
            name, given = name_of(func), _tensors((args, kwargs))
            versions = [write_count(each) for each in given]
            plain_args, plain_kwargs = map_leaves(sizes.plain, (args, kwargs))
            result = func(*plain_args, **plain_kwargs)
            if name in ("shape", "size", "numel"):
                return self._measure(name, result, *plain_args, **plain_kwargs)
            changed = args[0] if name in ("__setitem__", "__set__") else result
            if not (_tensors(changed) or name in (*_LEAKS, "__bool__")):
                return result
            node = self._node(name, args, kwargs, versions)
            node.function = func
            varies = any(self._frozen(each).varies for each in given)
            if varies and name == "__bool__":
                return self._test(None, result)
            if varies and name in _LEAKS:
                node.trouble = f"{name} takes values out of a tensor"
                node.has_effect = True
            if varies:
                _need_gradients(node)
            varies &= name not in _BLANKS
            varies |= any(word in name for word in _DRAWS)
            changed = self._results(node, changed, given, versions, varies)
            return None if result is None else changed

    def _measure(self, name: str, result: Any, x: Tensor, dim: Any = None) -> Any:
        if id(x) not in self.scopes[-1].seen:
            return result
        value = self.scopes[-1].seen[id(x)][0]
        shape = [
            sizes.measured(size, Term("size", (value, axis)))
            for axis, size in enumerate(value.shape)
        ]
        if name == "numel":
            return math.prod(shape[1:], start=shape[0]) if shape else result
        return torch.Size(shape) if dim is None else shape[dim]


def _tensors(given: Any) -> list[Tensor]:
    return [each for each in leaves(given) if isinstance(each, Tensor)]


def _need_gradients(node: Node) -> None:
    if not torch.is_grad_enabled():
        node.trouble = "it runs under no_grad, or in an autograd.Function"
