"""Fits a spec to a dataset: its input, its output, its loss and its params."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fcgen.compiler.analysis.axes import class_axis, takes_channels_first
from fcgen.compiler.analysis.ranges import output_range
from fcgen.compiler.read.recipe import Choice, Recipe, parse_recipe
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Size
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.data.answers import Answers
from fcgen.data.datasets import Dataset, Line, Wanted
from fcgen.data.targets import Classes
from fcgen.errors import Refusal
from fcgen.runs.outputs import check_output, output_sizes
from fcgen.runs.preparation import Preparation
from fcgen.runs.specs import TrainableSpec, mixing_of
from fcgen.runs.tasks import Head, Task, choose_task, without_one_hot


@dataclass(frozen=True)
class Experiment:
    """One spec on one dataset, with everything decided and nothing allocated."""

    spec: TrainableSpec
    network: Network  # with the sizes that the data has set
    output_shape: tuple[int, ...]  # of one sample
    recipe: Recipe
    task: Task
    preparation: Preparation
    answers: Answers
    test_answers: Answers | None
    columns: list[Line]
    notes: list[str]


def make_experiment(spec: TrainableSpec, dataset: Dataset) -> Experiment:
    definition = spec.network.definition
    [input_type] = definition.inputs.values()
    names = _settable(input_type.shape[1:], spec.assignments)
    fitted = dataset.fit(_wanted(spec, names))
    sizes = {name: n for name, n in zip(names, fitted.shape, strict=True) if name}
    network = spec.network_with(sizes)

    recipe = parse_recipe(spec.train)
    given = recipe.loss.entry if isinstance(recipe.loss, Choice) else None
    axis = class_axis(network)  # It counts the batch, which a head does not.
    feature_axis = None if axis is None else axis - 1
    head = Head(
        _output_shape(spec, network), output_range(network), given, feature_axis
    )
    answers = without_one_hot(dataset.answers, head)
    test = dataset.test_answers
    if test is not None and answers is not dataset.answers:
        test = without_one_hot(test, head)
    task = choose_task(answers, dataset.train, head)
    _check_ignored(recipe, task)

    [(_, output_type)] = definition.outputs
    names = _settable(output_type.shape[1:], {*spec.assignments, *sizes})
    if of_output := output_sizes(names, head, task):
        sizes |= of_output
        network = spec.network_with(sizes)
    if refusal := mixing_of(network):  # Only now, as a size may switch a layer on.
        raise refusal
    _check_input(spec, network, fitted.shape)
    output_shape = _output_shape(spec, network)
    check_output(spec.path, output_shape, task)

    notes = []
    if from_data := [f"{n} = {v}" for n, v in sizes.items() if n in network.params]:
        notes.append(f"The data sets {' and '.join(from_data)}.")
    if given is None:
        notes.append(f"The spec names no loss; using {task.loss.name}.")
        # The loop takes the logarithm of a softmax only for a loss of its own choice.
        if (head.ending, task.loss.name) != ("softmax", "nll"):
            recipe = replace(recipe, loss=parse_recipe({"loss": task.loss.name}).loss)
    params = {
        name: value
        for name, value in network.params.items()
        if name in spec.assignments or name in sizes
    }
    return Experiment(
        spec,
        network,
        output_shape,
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


def _settable(shape: Sequence[Size], taken: Collection[str]) -> list[str | None]:
    """The param or free size that each size is, unless it has its value already."""
    return [
        size.id if isinstance(size, Symbol) and size.id not in taken else None
        for size in shape
    ]


def _wanted(spec: TrainableSpec, names: list[str | None]) -> Wanted:
    taken = spec.network.inputs[0].type
    shape = tuple(
        size if isinstance(size, int) and not name else None
        for name, size in zip(names, taken.shape[1:], strict=True)
    )
    channels_first = takes_channels_first(spec.network)
    return Wanted(str(spec.path), shape, taken.dtype, channels_first)


def _output_shape(spec: TrainableSpec, network: Network) -> tuple[int, ...]:
    shape = network.outputs[0].type.shape[1:]
    sizes = tuple(size for size in shape if isinstance(size, int))
    if len(sizes) < len(shape):
        raise Refusal(f"the size of {spec.path}'s output depends on the batch")
    return sizes


def _check_input(spec: TrainableSpec, network: Network, given: tuple[int, ...]) -> None:
    taken = network.inputs[0].type
    if taken.shape[1:] != given:
        raise Refusal(
            f"{spec.path} takes an input of {taken}, but a sample has the shape "
            f"{list(given)}"
        )
