"""Fits a spec to a dataset: its input, its output, its loss and its params."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.emit import render
from fcgen.compiler.lint.outputs import output_meaning
from fcgen.compiler.pipeline import compile_bytes, compile_spec
from fcgen.compiler.read.recipe import Choice, Recipe, parse_recipe
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import BATCH, Size
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.data.answers import Answers
from fcgen.data.cells import shown
from fcgen.data.datasets import Dataset, Line, Wanted
from fcgen.data.targets import Classes
from fcgen.errors import Refusal
from fcgen.runs.preparation import Preparation
from fcgen.runs.tasks import Head, Task, choose_task, without_one_hot
from fcgen.text import counted


@dataclass(frozen=True)
class Spec:
    """A spec that `train` can take, before it has met the data."""

    path: Path
    content: bytes
    network: Network
    assignments: Mapping[str, Any]
    train: dict[str, Any]
    warnings: list[Diagnostic]


@dataclass(frozen=True)
class Plan:
    spec: Spec
    source: str
    parameters: int
    recipe: Recipe
    task: Task
    preparation: Preparation
    answers: Answers
    test_answers: Answers | None
    columns: list[Line]
    notes: list[str]


def read_spec(
    path: Path, assignments: Mapping[str, Any], recipe: Mapping[str, Any]
) -> Spec:
    compilation = compile_spec(path, overrides=assignments)
    network = compilation.require()
    inputs, outputs = len(network.inputs), len(network.outputs)
    if (inputs, outputs) != (1, 1):
        raise Refusal(
            f"{path} has {counted(inputs, 'input')} and {counted(outputs, 'output')}; "
            "fcgen train takes one of each",
            "train it from Python with fcgen.fit",
        )
    output = network.outputs[0].type
    if output.shape[:1] != (BATCH,) or not output.is_float:
        raise Refusal(
            f"{path} gives {output.dtype} of shape {output}; fcgen train needs floats "
            "with the batch first",
            "train it from Python with fcgen.fit",
        )
    unused = compilation.unused_overrides
    used = {name: value for name, value in assignments.items() if name not in unused}
    train = {**(network.train or {}), **recipe}
    warnings = list(compilation.diagnostics)
    return Spec(path, path.read_bytes(), network, used, train, warnings)


def make_plan(spec: Spec, dataset: Dataset) -> Plan:
    values = dict(spec.assignments)
    [written] = spec.network.definition.inputs.values()
    names = [_settable(size, values) for size in written.shape[1:]]
    fitted = dataset.fit(_wanted(spec, names))
    sizes = {name: n for name, n in zip(names, fitted.shape, strict=True) if name}
    network = _compiled(spec, spec.network, values | sizes)

    recipe = parse_recipe(spec.train)
    given = recipe.loss.entry if isinstance(recipe.loss, Choice) else None
    head = Head(_sample_shape(spec, network), output_meaning(network), given)
    answers = without_one_hot(dataset.answers, head)
    test = dataset.test_answers
    if test is not None and answers is not dataset.answers:
        test = without_one_hot(test, head)
    task = choose_task(answers, dataset.train, head)
    _check_ignored(recipe, task)
    sizes |= _output_sizes(spec, task, values | sizes)
    network = _compiled(spec, network, values | sizes)
    _check_shapes(spec, network, fitted.shape, task)

    notes = []
    if from_data := [f"{n} = {v}" for n, v in sizes.items() if n in network.params]:
        notes.append(f"The data sets {' and '.join(from_data)}.")
    if given is None:
        notes.append(f"The spec names no loss; using {task.loss.name}.")
        # The loop takes the logarithm of a softmax only for a loss of its own choice.
        if (head.ending, task.loss.name) != ("softmax", "nll"):
            recipe = replace(recipe, loss=parse_recipe({"loss": task.loss.name}).loss)
    params = {n: v for n, v in network.params.items() if n in values | sizes}
    return Plan(
        spec,
        render(network, spec.path.name),
        network.parameter_count(),
        recipe,
        task,
        Preparation(network.name, params, fitted.shape, fitted.inputs, task.target),
        answers,
        test,
        [*fitted.lines, (answers.name, "target", task.remark)],
        notes,
    )


def _check_ignored(recipe: Recipe, task: Task) -> None:
    """The loss sees classes numbered from 0, so it would not ignore what was meant."""
    if not (isinstance(recipe.loss, Choice) and isinstance(task.target, Classes)):
        return
    ignored, labels = recipe.loss.options.get("ignore_index"), task.target.labels
    if str(ignored) in labels and ignored not in (None, labels.index(str(ignored))):
        raise Refusal(
            f"the target has the label {ignored}, which is the loss's ignore_index, "
            "but fcgen train numbers the classes anew and would learn it",
            "mark rows to leave out as missing, or train from Python with fcgen.fit",
        )


def _settable(size: Size, taken: Mapping[str, Any]) -> str | None:
    """The param or free size that this size is, unless it has its value already."""
    if isinstance(size, Symbol) and size.id not in taken:
        return size.id
    return None


def _wanted(spec: Spec, names: list[str | None]) -> Wanted:
    taken = spec.network.inputs[0].type
    shape = tuple(
        size if isinstance(size, int) and not name else None
        for name, size in zip(names, taken.shape[1:], strict=True)
    )
    leaves = spec.network.root.leaves()
    first = leaves[0].title if leaves else ""
    is_image = len(shape) > 2 and not first.startswith(("permute", "expr"))
    channels_first = is_image or first.startswith("conv")
    return Wanted(str(spec.path), shape, taken.dtype, channels_first)


def _compiled(spec: Spec, last: Network, values: Mapping[str, Any]) -> Network:
    if values.items() <= last.params.items():
        return last
    return compile_bytes(spec.content, str(spec.path), values).require()


def _sample_shape(spec: Spec, network: Network) -> tuple[int, ...]:
    shape = network.outputs[0].type.shape[1:]
    sizes = tuple(size for size in shape if isinstance(size, int))
    if len(sizes) < len(shape):
        raise Refusal(f"the size of {spec.path}'s output depends on the batch")
    return sizes


def _output_sizes(spec: Spec, task: Task, taken: Mapping[str, Any]) -> dict[str, int]:
    written = spec.network.definition.outputs[0][1].shape[1:]
    shape = task.shape + (1,) * (len(written) - len(task.shape))
    names = (_settable(size, taken) for size in written)
    return {name: size for name, size in zip(names, shape, strict=False) if name}


def _check_shapes(
    spec: Spec,
    network: Network,
    given: tuple[int, ...],
    task: Task,
) -> None:
    taken = network.inputs[0].type.shape[1:]
    if taken != given:
        raise Refusal(
            f"{spec.path} takes an input of {network.inputs[0].type}, but a sample "
            f"has the shape {list(given)}"
        )
    shape = _sample_shape(spec, network)
    if [n for n in shape if n != 1] == [n for n in task.shape if n != 1]:
        return
    target = task.target
    has = (
        counted(shape[0], "output") if len(shape) == 1 else f"outputs of {list(shape)}"
    )
    needs = str(list(task.shape) if len(task.shape) > 1 else max((1, *task.shape)))
    help = f"give the last layer {needs}, or make its size a param, which the data sets"
    if isinstance(target, Classes) and len(target.labels) == 2 and shape == (1,):
        help += "; one output goes with loss: bce_with_logits"
    elif not isinstance(target, Classes) and not target.shape:
        help += "; if the values are classes, use loss: cross_entropy"
    raise Refusal(
        f"{spec.path} has {has}, but the target {shown(target.name)} needs {needs} "
        f"({task.remark})",
        help,
    )
