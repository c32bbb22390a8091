"""A run's preparation as ONNX nodes, and made-up rows to try them on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from fcgen.data.apply.arrays import ArrayInputs
from fcgen.data.apply.features import (
    UNKNOWN,
    Category,
    Cycle,
    Feature,
    Number,
    Surprises,
)
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs
from fcgen.data.cells import tidy
from fcgen.data.values import LARGEST, Array, Values, Words
from fcgen.runs.onnx_words import position_of, spellings_of
from fcgen.runtime.onnx_graph import Graph, Port
from fcgen.runtime.samples import SampleType, random_inputs

ROWS = "rows"

_TRIAL_ROWS = 128


class Trial(NamedTuple):
    feeds: dict[str, Array]  # for the ONNX file
    encoded: tuple[Array, ...]  # the same rows, as `predict` gives them to the model


def add_inputs(graph: Graph, inputs: Inputs) -> list[str]:
    """Gives a value for each input of the network."""
    if isinstance(inputs, ArrayInputs):
        return [_array(graph, inputs)]
    blanks = _blanks(inputs)
    given = {}
    for feature in inputs.features:
        dtype = object if isinstance(feature, Category) else np.float64
        value = graph.input(Port(feature.name, dtype, [ROWS]))
        for blank in blanks.get(feature.name, ()):
            is_blank = graph.op("Equal", value, graph.constant(blank))
            value = graph.op("Where", is_blank, graph.constant(np.nan), value)
        given[feature.name] = graph.reshape(value, [-1, 1])
    return [
        (_codes if input == "codes" else _floats)(
            graph, inputs.features_in(input), given
        )
        for input in inputs.takes
    ]


def _blanks(inputs: TableInputs) -> dict[str, tuple[float, ...]]:
    return {column.name: column.blanks for column in inputs.columns}


def _array(graph: Graph, inputs: ArrayInputs) -> str:
    if not inputs.dtype.startswith("float"):
        return graph.input(Port("x", inputs.dtype, [ROWS, *inputs.shape]))
    x = graph.input(Port("x", np.float64, [ROWS, *inputs.shape]))
    center, scale = inputs.along_axis
    return graph.cast(
        _scaled(graph, _filled(graph, x, center), center, scale), np.float32
    )


def _filled(graph: Graph, x: str, fill: Array) -> str:
    return graph.op("Where", graph.op("IsNaN", x), graph.constant(fill), x)


def _on_log_scale(graph: Graph, x: str, knee: Array) -> str:
    """asinh is written out, as onnxruntime has it only for float32."""
    if not knee.any():
        return x
    ratio = graph.op("Div", x, graph.constant(np.where(knee, knee, 1)))
    square = graph.op("Mul", ratio, ratio)
    root = graph.op("Sqrt", graph.op("Add", square, graph.constant(1)))
    log = graph.op("Log", graph.op("Add", graph.op("Abs", ratio), root))
    signed = graph.op("Mul", graph.op("Sign", ratio), log)
    return graph.op("Where", graph.constant(knee != 0, np.bool_), signed, x)


def _scaled(graph: Graph, x: str, center: Array, scale: Array) -> str:
    x = graph.op("Sub", x, graph.constant(center))
    x = graph.op("Div", x, graph.constant(scale))
    return graph.op("Clip", x, graph.constant(-LARGEST), graph.constant(LARGEST))


def _floats(graph: Graph, features: Sequence[Feature], given: dict[str, str]) -> str:
    """All numbers are scaled at once, and then each input is put in its place."""
    starts = np.cumsum([0, *(feature.width for feature in features)]).tolist()
    blocks, places = [], []
    if numbers := {i: f for i, f in enumerate(features) if isinstance(f, Number)}:
        x = graph.op("Concat", *(given[f.name] for f in numbers.values()), axis=1)
        statistics = [(f.knee, f.fill, f.center, f.scale) for f in numbers.values()]
        knee, fill, center, scale = np.array(statistics, float).T
        x = _on_log_scale(graph, _filled(graph, x, fill), knee)
        blocks.append(_scaled(graph, x, center, scale))
        places += [starts[i] for i in numbers]
    for feature, start in zip(features, starts, strict=False):
        value = given[feature.name]
        if isinstance(feature, Category):
            blocks.append(_one_hot(graph, feature, value))
        elif isinstance(feature, Cycle):
            blocks.append(_waves(graph, feature, value))
        elif feature.flag:
            blocks.append(graph.op("IsNaN", value))
        first = start + 1 if isinstance(feature, Number) else start
        places += range(first, start + feature.width)
    joined = graph.op("Concat", *(graph.cast(b, np.float32) for b in blocks), axis=1)
    order = graph.constant(np.argsort(places), np.int64)
    return graph.op("Gather", joined, order, axis=1)


def _codes(graph: Graph, features: Sequence[Feature], given: dict[str, str]) -> str:
    coded = [each for each in features if isinstance(each, Category)]
    positions = [position_of(graph, each, given[each.name]) for each in coded]
    joined = graph.op("Concat", *positions, axis=1)
    return graph.op("Add", joined, graph.constant(1, np.int64))


def _waves(graph: Graph, feature: Cycle, value: str) -> str:
    speeds = 2 * np.pi * np.arange(1, feature.waves + 1).repeat(2) / feature.period
    phases = [0, np.pi / 2] * feature.waves  # A quarter turn makes a sine a cosine.
    angles = graph.op("Mul", value, graph.constant(speeds))
    waves = graph.op("Sin", graph.op("Add", angles, graph.constant(phases)))
    return graph.op("Where", graph.op("IsNaN", value), graph.constant(0), waves)


def _one_hot(graph: Graph, feature: Category, value: str) -> str:
    position = position_of(graph, feature, value)
    each = graph.constant(np.arange(feature.width), np.int64)
    hot = graph.cast(graph.op("Equal", position, each), np.float32)
    is_unknown = graph.op("Equal", position, graph.constant(UNKNOWN, np.int64))
    shares = [*feature.shares, 1] if feature.flag else feature.shares
    return graph.op("Where", is_unknown, graph.constant(shares, np.float32), hot)


def make_trial(inputs: Inputs, model: nn.Module) -> Trial:
    """Usual values; in a table, with blanks and unseen words among them."""
    if isinstance(inputs, ArrayInputs):
        return _array_trial(inputs, model)
    random, blanks = np.random.default_rng(0), _blanks(inputs)
    feeds: dict[str, Array] = {}
    values: dict[str, Values] = {}
    for feature in inputs.features:
        name = feature.name
        is_odd = random.random(_TRIAL_ROWS) < 0.2
        if isinstance(feature, Category):
            words = random.choice(np.array(spellings_of(feature), object), _TRIAL_ROWS)
            words[is_odd] = random.choice(["", "an unseen word"], is_odd.sum()).tolist()
            feeds[name], values[name] = words, Words.of(map(tidy, words))
            continue
        if isinstance(feature, Cycle):
            usual = random.uniform(0, feature.period, _TRIAL_ROWS)
        else:
            usual = random.normal(feature.center, feature.scale, _TRIAL_ROWS)
            usual = np.sinh(usual) * feature.knee if feature.knee else usual
        odd = random.choice([np.nan, *blanks.get(name, ())], _TRIAL_ROWS)
        feeds[name] = np.where(is_odd, odd, usual)
        values[name] = np.where(is_odd, np.nan, usual)
    return Trial(feeds, inputs.encode(values, Surprises()))


def _array_trial(inputs: ArrayInputs, model: nn.Module) -> Trial:
    is_float = inputs.dtype.startswith("float")
    sample_type = SampleType(inputs.shape, "float32" if is_float else inputs.dtype)
    [sample] = random_inputs(model, [sample_type], 3)
    if not is_float:
        return Trial({"x": sample.numpy()}, (sample.numpy(),))
    x = sample.sigmoid().numpy()  # A root or a logarithm makes no NaN of these.
    center, scale = inputs.along_axis
    return Trial({"x": x * scale + center}, (x,))
