"""Fits a spec to a dataset: its input, its output, its loss and its params."""

from dataclasses import dataclass, replace

from fcgen.compiler.analysis.axes import class_axis
from fcgen.compiler.analysis.ranges import output_range
from fcgen.compiler.read.recipe import Choice, Recipe, parse_recipe
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value
from fcgen.data.answers import Answers
from fcgen.data.datasets import Dataset, Line
from fcgen.data.split import Split
from fcgen.data.targets import Classes
from fcgen.errors import Refusal
from fcgen.runs.inputs import check_inputs, input_sizes, settable, wanted_by
from fcgen.runs.outputs import check_output, output_sizes
from fcgen.runs.preparation import Preparation
from fcgen.runs.specs import TrainableSpec, mixing_of
from fcgen.runs.tasks import Head, Task, choose_task, without_one_hot
from fcgen.text import short


@dataclass(frozen=True)
class Experiment:
    """One spec on one dataset, with everything decided and nothing allocated."""

    spec: TrainableSpec
    network: Network  # with the sizes that the data has set
    output_shape: tuple[int, ...]  # of one sample
    recipe: Recipe
    task: Task
    split: Split
    preparation: Preparation
    answers: Answers
    test_answers: Answers | None
    columns: list[Line]
    notes: list[str]


def make_experiment(
    spec: TrainableSpec, dataset: Dataset, split: Split, plain: bool = False
) -> Experiment:
    """`plain` asks for the features that a run of format 1 has."""
    definition = spec.network.definition
    fitted = dataset.fit(wanted_by(spec)._replace(plain=plain), split.train)
    sizes = input_sizes(spec, fitted)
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
    task = choose_task(answers, split.train, head)
    _check_ignored(recipe, task)

    [(_, output_type)] = definition.outputs
    names = settable(output_type.shape[1:], {*spec.assignments, *sizes})
    if of_output := output_sizes(names, head, task):
        sizes |= of_output
        network = spec.network_with(sizes)
    if refusal := mixing_of(network):  # Only now, as a size may switch a layer on.
        raise refusal
    check_inputs(spec, network, fitted)
    output_shape = _output_shape(spec, network)
    check_output(spec.path, output_shape, task)

    notes = []
    if from_data := [
        _assignment(n, v) for n, v in sizes.items() if n in network.params
    ]:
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
        split,
        Preparation(network.name, params, fitted.shape, fitted.inputs, task.target),
        answers,
        test,
        [*fitted.lines, (answers.name, "target", task.remark)],
        notes,
    )


def _assignment(name: str, value: Value) -> str:
    return f"{name} = {short(str(list(value))) if isinstance(value, tuple) else value}"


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


def _output_shape(spec: TrainableSpec, network: Network) -> tuple[int, ...]:
    shape = network.outputs[0].type.shape[1:]
    sizes = tuple(size for size in shape if isinstance(size, int))
    if len(sizes) < len(shape):
        raise Refusal(f"the size of {spec.path}'s output depends on the batch")
    return sizes
