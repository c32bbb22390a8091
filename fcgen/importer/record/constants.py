"""Noting how a constructor computes tensors, such as a table of positions."""

from collections.abc import Hashable

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcgen.importer.record.functions import address, is_random, is_write, name_of
from fcgen.importer.record.graph import (
    Passed,
    TracedCall,
    TracedTensor,
    map_leaves,
    plain_number,
    real_tensors_in,
)

# A computation starts at one of these. Layers start at `empty`, and are left alone.
_STARTS = (
    *("arange", "linspace", "zeros", "ones", "full", "eye", "tensor", "rand", "randn"),
    *("tril_indices", "triu_indices"),
)
_MOST_CALLS = 40  # in one tensor's formula, which repeats what it reads twice


class ConstantRecorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        # By address and then by layout, since `nn.Parameter(x)` is another object.
        self._known: dict[int, dict[Hashable, TracedTensor]] = {}
        self._lengths: dict[TracedTensor, int] = {}

    def computed(self, tensor: Tensor) -> TracedTensor | None:
        """The tensor with the calls that made it, if all of them are known."""
        if nn.parameter.is_lazy(tensor) or tensor.is_sparse:
            return None
        return self._known.get(address(tensor), {}).get(_layout(tensor))

    def __torch_function__(
        self, func: Passed, types: object, args: Passed = (), kwargs: Passed = None
    ) -> Passed:
        kwargs, name = kwargs or {}, name_of(func)
        given = real_tensors_in((args, kwargs))
        reads = {id(x): traced for x in given if (traced := self.computed(x))}
        result = func(*args, **kwargs)
        output = args[0] if name == "__setitem__" else result
        if not isinstance(output, Tensor) or not (reads or name in _STARTS):
            return result
        if is_write(name):
            self._known.pop(address(output), None)  # Its views are out of date too.
        elif self.computed(output):
            return result  # as `x.data` and `x.float()` give what is known already
        length = 1 + sum(self._lengths[each] for each in reads.values())
        if length <= _MOST_CALLS and all(id(each) in reads for each in given):
            recorded = map_leaves(
                lambda x: reads.get(id(x)) or plain_number(x), (args, kwargs)
            )
            call = TracedCall(name, recorded[0], recorded[1], None, function=func)
            varies = is_random(name) or any(each.varies for each in reads.values())
            shape = tuple(output.shape)
            # Holding the tensor keeps its address from being used again.
            traced = TracedTensor(shape, output.dtype, call, varies, output)
            call.outputs.append(traced)
            self._known.setdefault(address(output), {})[_layout(output)] = traced
            self._lengths[traced] = length
        return result


def _layout(tensor: Tensor) -> Hashable:
    return tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
