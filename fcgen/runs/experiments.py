"""Fits a spec to a dataset: its input, its output, its loss and its params."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from torch import Tensor
from torch.nn.functional import one_hot

from fcgen.compiler.analysis.axes import class_axis
from fcgen.compiler.analysis.ranges import output_range
from fcgen.compiler.read.recipe import Choice, Recipe, parse_recipe
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value
from fcgen.data.apply.answers import Answers
from fcgen.data.apply.features import Surprises
from fcgen.data.apply.targets import Classes
from fcgen.data.dataset.base import Dataset, Fitted, Line
from fcgen.errors import Refusal
from fcgen.runs.identity import sample_checksum
from fcgen.runs.inputs import (
    check_inputs,
    check_same_inputs,
    input_sizes,
    settable,
    wanted_by,
)
from fcgen.runs.outputs import check_output, output_sizes, without_axis
from fcgen.runs.preparation import Preparation
from fcgen.runs.specs import TrainableSpec, mixing_of
from fcgen.runs.splits import FoldRows, preparing_rows, split_rows
from fcgen.runs.start import Start
from fcgen.runs.tasks import (
    Head,
    Task,
    answers_for,
    choose_task,
    continue_task,
    without_one_hot,
)
from fcgen.text import joined, short


@dataclass(frozen=True)
class Experiment:
    """One spec on one dataset, with everything decided and nothing allocated."""

    spec: TrainableSpec
    network: Network  # with the sizes that the data has set
    output_shape: tuple[int, ...]  # of one sample
    recipe: Recipe
    task: Task
    split_seed: int
    folds: list[FoldRows]
    began_in_format_1: bool  # Its scoring rows then also choose the epoch.
    start: Start | None
    preparation: Preparation
    answers: Answers
    test_answers: Answers | None
    columns: list[Line]
    notes: list[str]

    def for_loss(self, targets: Tensor) -> Tensor:
        """Only a loss over classes takes class numbers; the others take 0 and 1."""
        task = self.task
        if not isinstance(task.target, Classes) or task.loss.target == "classes":
            return targets
        if task.class_axis is not None:
            positions = without_axis(self.output_shape, task.class_axis)
            labels = targets.reshape(len(targets), *positions)
            hot = one_hot(labels, len(task.target.labels))
            targets = hot.movedim(-1, task.class_axis + 1)
        return targets.float()


def make_experiment(
    spec: TrainableSpec,
    dataset: Dataset,
    split_seed: int,
    start: Start | None,
    began_in_format_1: bool,
) -> Experiment:
    """A run that began in format 1 ends with the features and the split that it had."""
    definition, recipe = spec.network.definition, parse_recipe(spec.train)
    chooses = recipe.watches_validation and not began_in_format_1
    folds = split_rows(dataset, recipe.folds, split_seed, chooses)
    rows = preparing_rows(dataset, folds)
    if earlier := start and start.run:
        stored = earlier.preparation
        check_same_inputs(spec, stored.inputs)
        fitted = Fitted(stored.inputs, stored.shape, earlier.columns)
    else:
        fitted = dataset.fit(wanted_by(spec)._replace(plain=began_in_format_1), rows)
    sizes = input_sizes(spec, fitted)
    network = spec.network_with(sizes)

    given = recipe.loss.entry if isinstance(recipe.loss, Choice) else None
    axis = class_axis(network)  # It counts the batch, which a head does not.
    feature_axis = None if axis is None else axis - 1
    head = Head(
        _output_shape(spec, network), output_range(network), given, feature_axis
    )
    if earlier:
        answers = answers_for(earlier.preparation.target, dataset.answers)
        task = continue_task(earlier.preparation.target, answers, head)
    else:
        answers = without_one_hot(dataset.answers, head)
        with _doubting_target(spec, dataset):
            task = choose_task(answers, rows, head)
    test = dataset.test_answers and answers_for(task.target, dataset.test_answers)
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
    with _doubting_target(spec, dataset):
        check_output(spec.path, output_shape, task)

    notes = []
    if from_data := [
        _assignment(n, v) for n, v in sizes.items() if n in network.params
    ]:
        notes.append(f"The data sets {joined(from_data, 'and')}.")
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
    data_rows = len(answers.values)
    data_checksum = sample_checksum(
        data_rows, lambda few: dataset.encode(fitted.inputs, few, False, Surprises())
    )
    return Experiment(
        spec,
        network,
        output_shape,
        recipe,
        task,
        split_seed,
        folds,
        began_in_format_1,
        start,
        Preparation(
            network.name,
            params,
            fitted.shape,
            fitted.inputs,
            task.target,
            spec.variant,
            by_time=dataset.times is not None,
            data_rows=data_rows,
            data_checksum=data_checksum,
        ),
        answers,
        test,
        [*fitted.lines, (answers.name, "target", task.remark)],
        notes,
    )


@contextmanager
def _doubting_target(spec: TrainableSpec, dataset: Dataset) -> Iterator[None]:
    """Where the spec and the target disagree, it may be the target that is not meant."""
    try:
        yield
    except Refusal as refusal:
        help = refusal.help
        if _rebuilds_input(spec):
            help = (
                "an autoencoder's target is its input: give --data a file from "
                "numpy.savez(file, x=x, y=x), or in Python call "
                f"fcgen.fit(model, x, x, spec={str(spec.path)!r})"
            )
        elif dataset.answers.names and not dataset.request.settings.target:
            help = f"the target was a guess, so name it with --target; if it is right, {help}"
        raise Refusal(refusal.message, help) from None


def _rebuilds_input(spec: TrainableSpec) -> bool:
    """Whether the output has the input's shape, and narrower layers lie between."""
    network = spec.network
    [(_, output)] = network.definition.outputs
    if [output.shape] != [each.shape for each in network.definition.inputs.values()]:
        return False
    width = network.outputs[0].type.shape[-1]
    widths = (leaf.outputs[0].type.shape[-1:] for leaf in network.root.leaves())
    return isinstance(width, int) and any(
        isinstance(size, int) and size < width for last in widths for size in last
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
