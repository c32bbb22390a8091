"""What a network is to learn: classes or numbers, by which loss, with how many outputs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcgen.compiler.catalog.families import Range
from fcgen.compiler.catalog.training import Loss, default_loss
from fcgen.data.apply.answers import Answers
from fcgen.data.apply.features import UNKNOWN, standardising
from fcgen.data.apply.targets import Classes, Link, Quantity, Target
from fcgen.data.cells import shown, shown_list
from fcgen.data.values import Floats, Indices
from fcgen.errors import Refusal

_RANGES = {"sigmoid": (0, 1), "softmax": (0, 1), "tanh": (-1, 1)}
_SOFTMAXES = ("softmax", "log_softmax")
_GIVES_PROBABILITIES = ("sigmoid", *_SOFTMAXES)


class Head(NamedTuple):
    """The end of a network, and the loss that its spec names."""

    shape: tuple[int, ...]  # of one sample, with the params' defaults
    ending: Range
    loss: Loss | None
    feature_axis: int | None  # of `shape`: what the last layer computes, if known

    @property
    def axis(self) -> int:
        """Of the classes. If unknown, it is last in a sequence and first in an image."""
        if self.feature_axis is not None:
            return self.feature_axis
        return 1 if len(self.shape) == 2 else 0

    @property
    def compares(self) -> str | None:
        """The kind of target that the spec's loss takes, if it names one."""
        return self.loss.target if self.loss else None

    @property
    def width(self) -> int:
        return self.shape[self.axis] if self.shape else 1


class Task(NamedTuple):
    target: Target
    loss: Loss
    shape: tuple[int, ...]  # what one sample's output has to be, sizes of 1 aside
    remark: str

    @property
    def class_axis(self) -> int | None:
        """In one sample's output. None unless there is an output for each class."""
        if isinstance(self.target, Classes) and self.target.axis is not None:
            return self.target.axis - 1
        return None


def without_one_hot(answers: Answers, head: Head) -> Answers:
    """Rows such as [0, 1, 0] are a class each, unless the loss takes them as they are."""
    if len(answers.shape) != 1 or answers.words or len(head.shape) != 1:
        return answers
    if head.ending == "sigmoid" or head.compares not in (None, "classes"):
        return answers
    if classes := one_hot_classes(answers):
        return classes
    if head.loss:
        raise _not_one_class(answers, answers.values[answers.known_rows()], head.loss)
    return answers


def one_hot_classes(answers: Answers) -> Answers | None:
    """Only an array's. Several columns of a table are several targets."""
    rows = answers.known_rows()
    known = answers.values[rows]
    if answers.names or known.ndim != 2 or not _are_flags(known):
        return None
    if (known.sum(axis=1) != 1).any():
        return None
    classes = np.full(len(answers.values), np.nan)
    classes[rows] = known.argmax(axis=1)
    return replace(answers, values=classes, spellings={})


def _not_one_class(answers: Answers, known: Floats, loss: Loss) -> Refusal:
    held, help = "numbers", "to predict them all, use loss: mse"
    if _are_flags(known):
        held, help = "flags", "for several labels a row, use loss: bce_with_logits"
    elif known.min() >= 0 and np.allclose(known.sum(axis=1), 1, atol=0.01):
        held = "probabilities (soft labels)"
        help = "save y.argmax(1), or train on them from Python with fcgen.fit"
    return Refusal(
        f"with {loss.name}, fcgen train needs one class a row, but the target "
        f"{shown(answers.name)} holds {known.shape[1]:,} {held}",
        help,
    )


def choose_task(answers: Answers, train: Indices, head: Head) -> Task:
    rows = answers.known_rows()  # A class needs its output even if it is only held out.
    distinct = answers.varied_values(rows)
    if _is_classification(answers, rows, distinct, head):
        answers.check_classes(rows, "use loss: mse and end with a linear layer")
        return _classes(answers, [answers.label(v) for v in distinct.tolist()], head)
    if answers.words:
        assert head.loss is not None
        raise Refusal(
            f"the loss {head.loss.name} needs numbers, but the target "
            f"{shown(answers.name)} holds words: {shown_list(answers.words, 3)}",
            "use loss: cross_entropy, or remove the loss to have one chosen",
        )
    return _quantity(answers, answers.values[train], head)


def answers_for(target: Target, answers: Answers) -> Answers:
    """New answers in the form that a run's target has."""
    if isinstance(target, Classes) and not target.shape:
        answers = one_hot_classes(answers) or answers
    if answers.shape != target.shape:
        raise Refusal(
            f"the target {shown(answers.name)} has the shape {list(answers.shape)}, "
            f"but the run predicts {list(target.shape)}",
            "give it as the training data does",
        )
    if isinstance(target, Quantity):
        target.encode(answers, answers.known_rows()[:1])  # It refuses words.
    return answers


def continue_task(target: Target, answers: Answers, head: Head) -> Task:
    """The task of an earlier run, whose classes or scale its weights have learned."""
    if isinstance(target, Quantity):
        loss = head.loss or default_loss("numbers", head.ending)
        if loss.target == "classes":
            message = f"the earlier run predicts numbers, and {loss.name} needs classes"
            raise Refusal(message, "give the loss that it had")
        return Task(target, loss, target.shape, "scaled as in the earlier run")
    rows = answers.known_rows()
    new = np.unique(answers.values[rows][target.encode(answers, rows) == UNKNOWN])
    if new.size:
        labels = [answers.label(value) for value in new.tolist()]
        raise Refusal(
            f"the earlier run has no output for {shown_list(labels)}",
            "leave those rows out, or train without --weights",
        )
    return _classes(answers, target.labels, head)


def _are_flags(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _is_classification(
    answers: Answers, rows: Indices, distinct: Floats, head: Head
) -> bool:
    are_whole = not (distinct % 1).any()
    if head.compares == "classes":
        return True
    if _has_output_for_each_value(answers, head):
        return _are_flags(distinct) and head.compares != "numbers"
    if head.compares == "binary":
        fractions = not are_whole and 0 <= distinct[0] and distinct[-1] <= 1
        return len(distinct) == 2 or not fractions
    if head.loss and head.ending not in _GIVES_PROBABILITIES:
        return False
    if answers.words or head.ending in _SOFTMAXES:
        return True
    if head.width == len(distinct) and are_whole:
        return True
    return answers.looks_like_classes(rows) and (len(distinct) == 2 or head.width > 1)


def _classes(answers: Answers, labels: list[str], head: Head) -> Task:
    count = len(labels)
    single = count == 2 and _answers_yes_or_no(answers, head)
    loss = head.loss or default_loss("flags" if single else "classes", head.ending)
    link: Link = "softmax" if loss.target == "classes" else "sigmoid"
    if head.ending in _GIVES_PROBABILITIES:
        link = "exp" if head.ending == "log_softmax" else "none"
    axis = None if single else head.axis + 1
    shape = list(answers.shape)
    if not single:
        shape.insert(head.axis, count)
    return Task(
        Classes(answers.name, answers.shape, labels, link, axis),
        loss,
        tuple(shape),
        f"{count:,} classes: {shown_list(labels)}",
    )


def _answers_yes_or_no(answers: Answers, head: Head) -> bool:
    """Whether two classes share a single output, rather than having one each."""
    if head.ending in _SOFTMAXES or head.compares == "classes":
        return False
    if head.width == 1 or _has_output_for_each_value(answers, head):
        return True
    return head.width != 2 and (head.ending == "sigmoid" or head.loss is not None)


def _has_output_for_each_value(answers: Answers, head: Head) -> bool:
    """As for several flags or several numbers: no axis is left for classes."""
    return bool(answers.shape) and len(head.shape) <= len(answers.shape)


def _quantity(answers: Answers, values: Floats, head: Head) -> Task:
    loss = head.loss or default_loss("numbers", head.ending)
    columns = values.reshape(-1, answers.shape[-1] if answers.shape else 1).T
    ending = "sigmoid" if loss.target == "binary" else head.ending
    center, scale = zip(*(_scaling(column, ending) for column in columns), strict=True)
    link: Link = "sigmoid" if loss.expects == "logits" else "none"
    remark = f"a number from {values.min():.6g} to {values.max():.6g}"
    if answers.shape:
        remark = f"{list(answers.shape)} numbers"
    if any(center) or set(scale) != {1}:
        is_bounded = ending not in ("unbounded", "unknown")
        remark += ", scaled to the output's range" if is_bounded else ", standardised"
    target = Quantity(answers.name, answers.shape, list(center), list(scale), link)
    return Task(target, loss, answers.shape, remark)


def _scaling(values: Floats, ending: Range) -> tuple[float, float]:
    """The center and scale that bring a target within reach of the last layer."""
    center, scale = standardising(values)
    least, most = float(values.min()), float(values.max())
    if ending == "positive":
        return min(least, 0.0), scale
    if ending not in _RANGES:
        return center, scale
    low, high = _RANGES[ending]
    if low <= least and most <= high:
        return 0.0, 1.0
    scale = (most - least) / (high - low) or 1.0
    return least - low * scale, scale
