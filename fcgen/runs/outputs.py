"""Matching a network's output to the target: the sizes that the data sets, and a check.

Shapes and axes are those of one sample.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from fcgen.data.apply.targets import Classes
from fcgen.data.cells import shown
from fcgen.errors import Refusal
from fcgen.runs.tasks import Head, Task
from fcgen.text import counted


def output_sizes(names: Sequence[str | None], head: Head, task: Task) -> dict[str, int]:
    """Values for the params in `names`, which has one for each axis, or else None.

    Beside the axis of the classes or features, an output may have one that the author
    chose, such as the members of an ensemble. The data must leave that alone.
    """
    target = task.target
    if task.class_axis is None and len(names) == len(target.shape):
        pairs = zip(names, target.shape, strict=True)
        return {name: size for name, size in pairs if name}
    has_spare_axes = len(names) > len(target.shape) + 1
    params = [name for name in names if name]
    in_doubt = has_spare_axes and (head.feature_axis is None or len(params) > 1)
    if not names or in_doubt or not (name := names[head.axis]):
        return {}
    if isinstance(target, Classes) and task.class_axis is not None:
        return {name: len(target.labels)}
    positions = math.prod(without_axis(head.shape, head.axis))
    return {name: max(1, math.prod(target.shape) // positions)}


def check_output(spec: Path, shape: tuple[int, ...], task: Task) -> None:
    if not _fits(shape, task):
        raise _misfit(spec, shape, task)
    if task.loss.target != "classes" or len(shape) < 2:
        return
    # The loss looks for the classes first, but last in a sequence that would allow it.
    is_sequence = len(shape) == 2 and (task.class_axis == 1 or shape[0] == shape[1])
    expected = 1 if is_sequence else 0
    if task.class_axis != expected:
        raise Refusal(
            f"{task.loss.name} would take another axis of {spec}'s output, "
            f"{list(shape)}, for the classes",
            f"end with a permute that puts them {'last' if expected else 'first'} in "
            "each sample",
        )


def without_axis(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]


def _fits(shape: tuple[int, ...], task: Task) -> bool:
    target, axis = task.target, task.class_axis
    if isinstance(target, Classes) and axis is not None:
        if not shape or shape[axis] != len(target.labels):
            return False
        shape = without_axis(shape, axis)
    return [n for n in shape if n != 1] == [n for n in target.shape if n != 1]


def _misfit(spec: Path, shape: tuple[int, ...], task: Task) -> Refusal:
    target = task.target
    has = f"outputs of {list(shape)}"
    if len(shape) == 1:
        has = counted(shape[0], "output")
    needs = str(list(task.shape) if len(task.shape) > 1 else math.prod(task.shape))
    help = f"give the last layer {needs}, or make its size a param, which the data sets"
    if len(shape) > max(1, len(task.shape)):
        help = (
            "the data sets only the size of the last layer; remove the other axes, as "
            "expr: prev.mean(1) does with the members of an ensemble"
        )
    elif len(shape) > 1:
        help = (
            "the data sets only the size of the last layer, if that is a param; write "
            "the other sizes in the spec, or give them with --set"
        )
    elif isinstance(target, Classes) and len(target.labels) == 2 and shape == (1,):
        help += "; one output goes with loss: bce_with_logits"
    elif not isinstance(target, Classes) and not target.shape:
        help += "; if the values are classes, use loss: cross_entropy"
    return Refusal(
        f"{spec} has {has}, but the target {shown(target.name)} needs {needs} "
        f"({task.remark})",
        help,
    )
