"""Running the generated module, and keeping a copy of what each step gives.

Layers report through forward hooks. A formula is no module, so its code is wrapped in
a call that reports the value and passes it on. Both arrive in the order of the leaves.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.network import Network, Node
from fcgen.compiler.symbolic import BATCH, show_shape
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.errors import Refusal
from fcgen.runtime.loading import construct, reason
from fcgen.runtime.weights import load_weights
from fcgen.views.inspection.samples import free_sizes

_PROBE = "__fcgen_probe__"
_listener: ContextVar[Callable[[Any], None]] = ContextVar("listener")


class LayerValues(NamedTuple):
    node: Node
    stored: dict[str, Tensor]  # its parameters and buffers, by their own names
    output: Tensor | None  # for a batch of one; None if no sample was run


class Trace(NamedTuple):
    network: Network
    origin: str  # of the weights, in words
    inputs: list[Tensor]
    tensors: dict[str, Tensor]  # free parameters and buffers
    steps: list[LayerValues]
    outputs: list[Tensor]


def probe(value: Tensor) -> Tensor:
    _listener.get()(value)
    return value


def _with_probes(network: Network, weights: Path | None, seed: int) -> nn.Module:
    source = render(network, "a spec", probe=_PROBE)
    source += f"\nfrom {__name__} import probe as {_PROBE}\n"
    torch.manual_seed(seed)
    model: nn.Module = construct(source, network.name, network.params)
    if weights:
        load_weights(model, network, weights)
    return model.eval()


def _result(node: Node, module: nn.Module, args: tuple[Any, ...], given: Any) -> Any:
    """What the generated code makes of a module's return value."""
    if node.form == "group":  # In a chain, a subclass has already added the input.
        return args[0] + given if type(module) is nn.Sequential else given
    if node.form == "custom" or isinstance(given, Tensor):
        return given
    sequence, state = given
    if node.option("returns") == "last":
        state = state[0] if isinstance(state, tuple) else state
        directions = 2 if node.option("bidirectional") else 1
        return torch.cat(tuple(state[-directions:]), dim=1)
    return sequence


def _group_norm(norm: nn.GroupNorm, x: Tensor) -> Tensor:
    """Its own `forward` refuses a batch of one where a group has one value."""
    return torch.group_norm(x, norm.num_groups, norm.weight, norm.bias, norm.eps)


class _Recorder:
    def __init__(self, network: Network, model: nn.Module) -> None:
        self.model, self.leaves = model, network.root.leaves()
        self.steps: list[LayerValues] = []
        hooked = {
            node.reuses or node.path: node
            for node in network.root.walk()
            if node.form in ("layer", "custom")
            or (node.form == "group" and node.title == "residual")
        }
        for each in model.modules():
            if type(each) is nn.GroupNorm:
                each.forward = partial(_group_norm, each)  # type: ignore[method-assign]
        for path, node in hooked.items():
            model.get_submodule(path).register_forward_hook(partial(self._hook, node))

    def _hook(self, node: Node, module: nn.Module, args: Any, given: Any) -> None:
        self.record(_result(node, module, args, given))

    def record(self, value: Any) -> None:
        node = self.leaves[len(self.steps)]
        shape = substitute(node.outputs[0].type.shape, {BATCH: 1})
        if isinstance(value, PackedSequence):
            assert isinstance(shape[1], int)
            value, _ = pad_packed_sequence(value, True, total_length=shape[1])
        got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
        if got != shape:
            raise Refusal(
                f"{node.path} gave {got}, where the spec says {show_shape(shape)}",
                "a custom module returns one tensor; state its shape with `output`",
            )
        # A copy, since a later layer may work in place.
        self.steps.append(LayerValues(node, _stored(self.model, node), value.clone()))

    def failure(self, error: Exception) -> Refusal:
        node = self.leaves[min(len(self.steps), len(self.leaves) - 1)]
        help = "check the sample's values, and any custom module"
        if isinstance(error, IndexError) and (rows := node.option("num_embeddings")):
            help = f"it takes the numbers 0 to {rows - 1}"
        return Refusal(f"{node.path} failed on this sample: {reason(error)}", help)


def _stored(model: nn.Module, leaf: Node) -> dict[str, Tensor]:
    if leaf.form == "formula" or leaf.reuses:
        return {}
    state = model.get_submodule(leaf.path).state_dict().items()
    return {key: value for key, value in state if isinstance(value, Tensor)}


def _free_tensors(model: nn.Module, network: Network) -> dict[str, Tensor]:
    state = dict(model.named_buffers()) | model.state_dict()
    blocks = (node for node in network.root.walk() if node.form == "block")
    return {entry.key: state[entry.key] for node in blocks for entry in node.stored}


def _origin(weights: Path | None, seed: int) -> str:
    return f"weights from {weights}" if weights else f"fresh weights (seed {seed})"


def read_parameters(network: Network, weights: Path | None, seed: int) -> Trace:
    """A trace with no sample, of the layers that hold something."""
    model = _with_probes(network, weights, seed)
    layers = [
        LayerValues(leaf, stored, None)
        for leaf in network.root.leaves()
        if (stored := _stored(model, leaf))
    ]
    tensors = _free_tensors(model, network)
    return Trace(network, _origin(weights, seed), [], tensors, layers, [])


def run_sample(
    network: Network, sample: Sequence[Tensor], weights: Path | None, seed: int
) -> Trace:
    """Run in eval mode. The network must have been given the sample's free sizes."""
    free_sizes(sample, network)
    model = _with_probes(network, weights, seed)
    recorder = _Recorder(network, model)
    inputs = [values.unsqueeze(0) for values in sample]
    given = {
        x.label: each.clone() for x, each in zip(network.inputs, inputs, strict=True)
    }
    token = _listener.set(recorder.record)
    try:
        with torch.no_grad():
            returned = model(
                *(given.get(ref.name) for ref in network.definition.inputs)
            )
    except Refusal:
        raise
    except Exception as error:  # noqa: BLE001  A custom module may raise anything.
        raise recorder.failure(error) from None
    finally:
        _listener.reset(token)
    outputs = list(returned) if isinstance(returned, tuple) else [returned]
    tensors = _free_tensors(model, network)
    return Trace(
        network, _origin(weights, seed), inputs, tensors, recorder.steps, outputs
    )
