"""Seeing the calls that PyTorch's hooks miss, for the length of one forward pass.

Module hooks, the global ones too, run in `__call__`, so they miss `super().forward(x)`
and `layer.forward(x)`. A TorchFunctionMode misses the functions that pack a sequence.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial, partialmethod
from typing import NamedTuple, TypeAlias
from unittest.mock import patch

from torch import Tensor, nn

from fcgen.importer.record.graph import Passed
from fcgen.importer.record.layers import kind_of, torch_class

_PACKING = nn.utils.rnn.pack_padded_sequence, nn.utils.rnn.pad_packed_sequence

AnyCall: TypeAlias = Callable[..., Passed]


class Callee(NamedTuple):
    function: AnyCall
    module: nn.Module | None = None  # if the function is its `forward`
    is_layer: bool = False  # rather than a module whose own calls are traced


def intercept(model: nn.Module, on_call: AnyCall) -> ExitStack:
    """`on_call` gets a Callee and then its arguments, and must call it."""
    patches = ExitStack()
    modules = list(model.modules())
    for module in modules:
        has_own_forward = type(module).forward is not torch_class(module).forward
        if has_own_forward or not kind_of(module):
            forward = partial(on_call, Callee(module.forward, module))
            patches.enter_context(patch.dict(vars(module), forward=forward))

    def layer_forward(
        layer: nn.Module, forward: AnyCall, /, *args: Passed, **kwargs: Passed
    ) -> Passed:
        return on_call(Callee(partial(forward, layer), layer, True), *args, **kwargs)

    for layer_class in {torch_class(each) for each in modules if kind_of(each)}:
        method = partialmethod(layer_forward, layer_class.forward)
        patches.enter_context(patch.object(layer_class, "forward", method))

    sources = {sys.modules.get(type(each).__module__) for each in modules} - {None}
    for source in (nn.utils.rnn, *sources):
        for name, held in list(vars(source).items()):
            if any(held is each for each in _PACKING):
                function = partial(on_call, Callee(held))
                patches.enter_context(patch.object(source, name, function))
    return patches


def shadow_len(namespaces: Iterable[dict[str, object]]) -> ExitStack:
    """Make `len(x)` mean `x.shape[0]` in these files, as `torch.fx.wrap("len")` does.

    No hook serves: a TorchFunctionMode sees `__len__`, but Python then turns its result
    into a plain int, and `if len(x) > 64` would pass for a constant.
    """
    patches = ExitStack()
    for namespace in namespaces:
        if "len" not in namespace:
            namespace["len"] = _length
            patches.callback(namespace.pop, "len")
    return patches


def _length(sized: Passed) -> int:
    return sized.shape[0] if isinstance(sized, Tensor) else len(sized)
