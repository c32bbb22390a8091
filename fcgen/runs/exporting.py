"""`fcgen export RUN`: the preparation, every fold and the prediction in one ONNX file."""

import json
from pathlib import Path

import numpy as np
import torch

from fcgen.data.apply.targets import Classes, Quantity
from fcgen.data.values import Array
from fcgen.project.files import write_atomically
from fcgen.runs.console import SilentConsole
from fcgen.runs.onnx_inputs import ROWS, add_inputs, make_trial
from fcgen.runs.predictions import typed_labels
from fcgen.runs.predictor import load_predictor
from fcgen.runs.specs import mixing_of
from fcgen.runs.stored import read_run
from fcgen.runtime.onnx_graph import (
    Graph,
    Port,
    check_agreement,
    check_destination,
    run_graph,
)


def export_run(run: Path, out: Path) -> Graph:
    check_destination(out)
    stored = read_run(run)
    if mixing := mixing_of(stored.network):
        raise mixing
    predictor = load_predictor(stored, torch.device("cpu"), SilentConsole())
    preparation = predictor.preparation
    trial = make_trial(preparation.inputs, predictor.model)
    target, sample = preparation.target, preparation.tensors(trial.encoded)

    graph = Graph()
    values = add_inputs(graph, preparation.inputs)
    if len(values) == 1:
        values = [graph.reshape(values[0], [-1, *preparation.shape])]
    [outputs] = graph.call(predictor.model, values, sample, [[0]] * len(sample))
    outputs = graph.cast(outputs, np.float64)
    properties = {}
    if isinstance(target, Classes):
        axes = len(stored.network.outputs[0].type.shape)
        _add_classes(graph, target, _probabilities(graph, target, outputs, axes))
        properties["classes"] = json.dumps(typed_labels(target).tolist())
    else:
        _add_quantity(graph, target, outputs)
    content = graph.to_bytes(preparation.model, properties)

    batches = slice(None), slice(1)
    feeds = ({name: x[rows] for name, x in trial.feeds.items()} for rows in batches)
    for rows, exported in zip(batches, run_graph(content, *feeds), strict=True):
        expected = predictor.outputs([x[rows] for x in trial.encoded], "made-up data")
        _check(target, exported, expected)
    write_atomically(out, content)
    return graph


def _linked(graph: Graph, outputs: str, target: Classes | Quantity) -> str:
    if target.link == "none":
        return outputs
    operator = {"softmax": "Softmax", "sigmoid": "Sigmoid", "exp": "Exp"}[target.link]
    return graph.op(operator, outputs)


def _probabilities(graph: Graph, target: Classes, outputs: str, axes: int) -> str:
    if target.axis is None:
        yes = _linked(graph, graph.reshape(outputs, [-1, *target.shape, 1]), target)
        no = graph.op("Sub", graph.constant(1), yes)
        return graph.op("Concat", no, yes, axis=-1)
    order = [axis for axis in range(axes) if axis != target.axis] + [target.axis]
    outputs = graph.op("Transpose", outputs, perm=order)
    outputs = graph.reshape(outputs, [-1, *target.shape, len(target.labels)])
    least = graph.constant(np.finfo(np.float64).tiny)
    weights = graph.op("Clip", _linked(graph, outputs, target), least)
    total = graph.op("ReduceSum", weights, graph.constant([-1], np.int64))
    return graph.op("Div", weights, total)


def _add_classes(graph: Graph, target: Classes, probabilities: str) -> None:
    labels = typed_labels(target)
    best = graph.op("ArgMax", probabilities, axis=-1, keepdims=0)
    label = graph.op("Gather", graph.constant(labels, labels.dtype), best)
    graph.output(Port("prediction", labels.dtype, [ROWS, *target.shape]), label)
    port = Port("probabilities", np.float64, [ROWS, *target.shape, len(labels)])
    graph.output(port, probabilities)


def _add_quantity(graph: Graph, target: Quantity, outputs: str) -> None:
    values = _linked(graph, graph.reshape(outputs, [-1, *target.shape]), target)
    values = graph.op("Mul", values, graph.constant(target.scale))
    values = graph.op("Add", values, graph.constant(target.center))
    graph.output(Port("prediction", np.float64, [ROWS, *target.shape]), values)


def _check(target: Classes | Quantity, exported: list[Array], outputs: Array) -> None:
    if isinstance(target, Quantity):  # Standardised, lest a large mean hide an error.
        got, expected = (
            (values - target.center) / target.scale
            for values in (exported[0], target.values(outputs))
        )
        check_agreement("prediction", got, expected)
        return
    labels, probabilities = exported
    check_agreement("probabilities", probabilities, target.probabilities(outputs))
    check_agreement(
        "prediction", labels, typed_labels(target)[probabilities.argmax(-1)]
    )
