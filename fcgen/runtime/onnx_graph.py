"""Building an ONNX graph around a model, trying it in onnxruntime, and writing it."""

import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
import onnxscript  # noqa: F401  PyTorch needs it, and would miss it only later.
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import compose, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.utils import parametrize

from fcgen import __version__
from fcgen.errors import Refusal, UsageError
from fcgen.runtime.loading import reason

Array = NDArray[Any]

_OPSET = 20
_OPSET_ML = 2  # the first in which LabelEncoder maps keys to values
_IR_VERSION = 10
_PRODUCER = "fcgen"
_TOLERANCE = 1e-4  # of the largest output, as onnxruntime adds in another order
_MOST_BYTES = 2**31 - 1  # of a protobuf message
_ONLY_FATAL = 4  # onnxruntime's log level; its errors are raised too


class Port(NamedTuple):
    """An input or an output of the file. A size that is a name may vary."""

    name: str
    dtype: DTypeLike
    shape: Sequence[int | str]

    def __str__(self) -> str:
        dtype = np.dtype(self.dtype)
        kind = "string" if dtype.kind in "OU" else dtype.name
        return f"{self.name}: {kind} [{', '.join(map(str, self.shape))}]"


class Graph:
    """Values are known by their names. Those of ports are the user's."""

    def __init__(self) -> None:
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, port: Port) -> str:
        self.inputs.append(port)
        return port.name

    def output(self, port: Port, value: str) -> None:
        if port.name in (each.name for each in (*self.inputs, *self.outputs)):
            raise Refusal(
                f"the output {port.name} has the name of an input or of another "
                "output, which ONNX does not allow",
                "rename one of them",
            )
        self.outputs.append(port)
        self._nodes.append(helper.make_node("Identity", [value], [port.name]))

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float64) -> str:
        name = f"fcgen/constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def op(
        self, operator: str, *inputs: str, unused: int = 0, **attributes: Any
    ) -> str:
        """Gives the operator's first output. It may have more, which go `unused`."""
        name = f"fcgen/{operator}_{len(self._nodes)}"
        outputs = [name, *(f"{name}_{i}" for i in range(unused))]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=_element_type(dtype))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", value, self.constant(shape, np.int64))

    def call(
        self,
        model: nn.Module,
        values: Sequence[str],
        sample: Sequence[Tensor],
        dynamic_axes: Sequence[Sequence[int]],
    ) -> list[str]:
        """Add a model, in which each input may vary along its `dynamic_axes`."""
        traced = _traced(model, sample, dynamic_axes)
        compose.add_prefix_graph(traced, "fcgen/model/", inplace=True)
        for value, inner in zip(values, traced.input, strict=True):
            self._nodes.append(helper.make_node("Identity", [value], [inner.name]))
        for node in traced.node:
            del node.metadata_props[:]  # Stack traces, with this machine's paths.
        self._nodes += traced.node
        self._constants += traced.initializer
        return [output.name for output in traced.output]

    def to_bytes(self, name: str, properties: Mapping[str, str]) -> bytes:
        inputs, outputs = (
            [
                helper.make_tensor_value_info(name, _element_type(dtype), shape)
                for name, dtype, shape in ports
            ]
            for ports in (self.inputs, self.outputs)
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        if any(node.domain == "ai.onnx.ml" for node in self._nodes):
            opsets.append(helper.make_opsetid("ai.onnx.ml", _OPSET_ML))
        model = helper.make_model(
            helper.make_graph(self._nodes, name, inputs, outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=opsets,
            producer_name=_PRODUCER,
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(properties))
        content: bytes = model.SerializeToString()
        return content


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _traced(
    model: nn.Module, sample: Sequence[Tensor], dynamic_axes: Sequence[Sequence[int]]
) -> onnx.GraphProto:
    _fix_parametrized_weights(model.eval())
    size = sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))
    if size > _MOST_BYTES:
        raise Refusal(
            f"the weights take {size / 2**30:.1f} GiB, and one ONNX file holds 2",
            "call torch.onnx.export yourself, which can put them in a second file",
        )
    dynamic: Any = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for tensor, axes in zip(sample, dynamic_axes, strict=True):
        dynamic[tensor] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    try:
        with _quietly():
            program = torch.onnx.export(
                model,
                tuple(sample),
                dynamic_shapes=dynamic.dynamic_shapes(model, tuple(sample)),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        raise Refusal(
            f"PyTorch cannot export this network: {reason(cause)}",
            "replace the layer that it cannot trace, or fix a free size with --set",
        ) from None
    assert program is not None
    graph: onnx.GraphProto = program.model_proto.graph
    return graph


def _fix_parametrized_weights(model: nn.Module) -> None:
    """Compute each just once: ONNX has no operators for an orthogonal weight."""
    for module in list(model.modules()):
        if parametrize.is_parametrized(module, "weight"):
            parametrize.remove_parametrizations(module, "weight")


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs, warns and prints of things that the user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def run_graph(content: bytes, *feeds: Mapping[str, Array]) -> list[list[Array]]:
    """The outputs for each of `feeds`. To load a large graph takes seconds."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    try:
        session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"]
        )
        return [list(session.run(None, each)) for each in feeds]
    except Exception as error:  # noqa: BLE001  Its errors share no other base.
        raise Refusal(
            f"onnxruntime cannot run the export: {reason(error)}",
            "replace the layer that it names, or fix a free size with --set",
        ) from None


def check_agreement(name: str, exported: Array, expected: Array) -> None:
    """Refuse an output of onnxruntime that is not the model's own."""
    agrees = np.array_equal(exported, expected)
    if expected.dtype.kind == "f" and exported.shape == expected.shape:
        margin = _TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=0.1)
        agrees = np.allclose(exported, expected, rtol=0, atol=margin, equal_nan=True)
    if not agrees:
        raise Refusal(
            f"in onnxruntime, {name} is not what the model gives, so nothing is written",
            "look for a step that is random in eval mode, or for a custom module",
        )


def check_destination(out: Path) -> None:
    if out.suffix.lower() != ".onnx":
        raise UsageError(f"cannot tell what to write to {out}", "end its name in .onnx")
    if not out.is_file():
        return
    with out.open("rb") as file:
        start = file.read(16)  # A model begins with its IR version and its producer.
    if start and _PRODUCER.encode() not in start:
        raise UsageError(
            f"-o would overwrite {out}, which fcgen did not export",
            "name another file, or delete this one first",
        )
