"""One graph for all that a model does: in both modes, and at any size."""

import pickle
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy
import torch
from torch import nn

from fcgen.importer.record.graph import Frame, Node, Term, Value, substitute
from fcgen.importer.record.samples import Samples, restoring
from fcgen.importer.record.tracing import Trace, Tracer, WentOn

# The batch is known by its size, so this is one that few other first axes have.
BATCH = 5


def record(model: nn.Module, samples: Samples) -> tuple[Frame, Any]:
    """The graph, and what `forward` returned."""
    tracer = Tracer(model)

    def run(training: bool, other: bool = False, flip: int | None = None) -> Trace:
        with restoring(model):
            model.train(training)
            torch.manual_seed(0)
            return tracer.trace(samples.draw(*(2, 2) if other else (BATCH,)), flip)

    before, traces = _foreign_randomness(), []
    for training in (True, False):
        traces.append(trace := run(training))
        others = run(training, other=True).tests if trace.tests else []
        judged = set()
        for number, (operands, node) in enumerate(trace.tests):
            again = others[number].operands if number < len(others) else None
            if (operands is not None and operands == again) or node.place in judged:
                continue
            judged.add(node.place)
            try:
                with suppress(Exception):  # If the other answer raises, it is a check.
                    run(training, flip=number)
            except WentOn:
                what = "a tensor's values" if operands is None else "a size that varies"
                node.trouble, node.has_effect = f"it branches on {what}", True
    _merge(traces[0].frame, traces[1].frame)
    if _foreign_randomness() != before:
        reason = "it draws random numbers from Python or NumPy"
        traces[0].frame.nodes.append(Node.troubled(reason))
    return traces[0].frame, traces[0].result


def _foreign_randomness() -> object:
    return random.getstate(), pickle.dumps(numpy.random.get_state())


def _keys(frame: Frame) -> Iterator[tuple[Any, ...]]:
    counts: Counter[tuple[Any, ...]] = Counter()
    for node in frame.nodes:
        key = node.name, node.module, node.place, len(node.outputs), len(node.args)
        counts[key] += 1
        yield *key, counts[key]


def _merge(train: Frame, evaluation: Frame) -> None:
    """Add to `train` what eval mode does differently, as choices on `training`."""
    nodes: list[Node] = []
    same = dict(zip(evaluation.inputs, train.inputs, strict=False))
    positions = {key: number for number, key in enumerate(_keys(train))}
    choices: dict[tuple[Value, Value], Value] = {}

    def either(a: Any, b: Any) -> Any:
        if isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
            items = [either(*pair) for pair in zip(a, b, strict=True)]
            return getattr(a, "_make", type(a))(items)
        if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            return {key: either(a[key], b[key]) for key in a}
        if a is b or (a == b) is True:
            return a
        if not (isinstance(a, Value) and isinstance(b, Value)):
            return Term("if", (a, b))
        if (a, b) not in choices:
            nodes.append(Node("if", (a, b), {}, a.node.place if a.node else None))
            choices[a, b] = nodes[-1].giving(a)
        return choices[a, b]

    done = 0
    for key, node in zip(_keys(evaluation), evaluation.nodes, strict=True):
        node.args, node.kwargs = substitute((node.args, node.kwargs), same)
        position = positions.get(key, -1)
        if position < done:
            nodes.append(node)
            continue
        nodes += train.nodes[done:position]
        twin, done = train.nodes[position], position + 1
        twin.args, twin.kwargs = either(
            (twin.args, twin.kwargs), (node.args, node.kwargs)
        )
        twin.trouble = twin.trouble or node.trouble
        twin.has_effect |= node.has_effect
        if twin.frame and node.frame:
            _merge(twin.frame, node.frame)
        same.update(zip(node.outputs, twin.outputs, strict=True))
        nodes.append(twin)
    nodes += train.nodes[done:]
    if len(train.outputs) == len(evaluation.outputs):
        train.outputs = either(train.outputs, substitute(evaluation.outputs, same))
    else:
        nodes.append(
            Node.troubled("it returns more results in one mode than the other")
        )
    train.nodes = nodes
