"""Refusing, before anything is allocated, a run that cannot fit in memory.

The figures are lower bounds, so whatever is refused would not have fitted.
"""

import math
import os
import sys
from pathlib import Path

import numpy as np
import torch

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.read.recipe import Recipe
from fcgen.compiler.resolve.network import Network
from fcgen.data.dataset.base import Dataset
from fcgen.errors import Refusal
from fcgen.runs.experiments import Experiment
from fcgen.training.candidates import candidate_epochs

_FLOAT = 4  # bytes
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def check_training_fits(
    experiment: Experiment, dataset: Dataset, device: torch.device
) -> None:
    network, recipe, spec = experiment.network, experiment.recipe, experiment.spec.path
    rows = len(dataset.rows) + len(dataset.test)
    widths = [_sample_size(each.type) for each in network.inputs]
    item_sizes = [np.dtype(each.type.dtype).itemsize for each in network.inputs]
    width, inputs = sum(widths), rows * int(np.dot(widths, item_sizes))

    gradients = _FLOAT * network.parameter_count(trainable=True)
    state = _weight_bytes(network) + gradients * _averages_kept(recipe)
    candidates = 0
    if recipe.patience is None and recipe.loss_below is None:  # Else it may end first.
        candidates = _weight_bytes(network) * len(candidate_epochs(recipe))
    # A checkpoint is a copy of the state, and then that copy as the bytes of a file.
    model, batch = (2 * state + candidates) * recipe.folds, 0
    if device.type == "cpu":
        model += state + gradients
        batch = _largest_result(network) * len(experiment.folds[0].train)
        if recipe.batch_size != "all":
            batch = min(batch, _largest_result(network) * recipe.batch_size)

    needed = inputs + max(model, batch)
    if _can_hold(needed):
        return
    if inputs >= max(model, batch):
        cause = f"{rows:,} rows of {width:,} inputs take {_gib(inputs)}"
        help = "use fewer rows, or --drop columns: each word of a category is an input"
    elif model >= batch:
        cause = f"it has {network.parameter_count():,} parameters"
        help = "make its layers narrower or fewer"
        if candidates > 2 * state:
            help += ", or lower candidate_epochs"
    else:
        cause = f"one layer's result for a batch takes {_gib(batch)}"
        help = "lower batch_size"
    raise _too_large(f"training {spec}", needed, cause, help)


def check_loading_fits(run: Path, network: Network, folds: int) -> None:
    needed = (folds + 1) * _weight_bytes(network)  # The models' own, and a file's.
    if not _can_hold(needed):
        cause = f"it has {network.parameter_count():,} parameters"
        raise _too_large(f"loading {run}", needed, cause, "use a larger machine")


def _weight_bytes(network: Network) -> int:
    return _FLOAT * sum(entry.size for entry in network.state() if not entry.shares)


def _averages_kept(recipe: Recipe) -> int:
    """How many numbers the optimizer keeps for each weight."""
    options = recipe.optimizer.options
    if "betas" in options:
        return 2
    return 0 if recipe.optimizer.name == "sgd" and not options["momentum"] else 1


def _largest_result(network: Network) -> int:
    """In bytes, for one sample. Formulas do not count, as they may give mere views."""
    results = (
        leaf.outputs[0].type for leaf in network.root.leaves() if leaf.form == "layer"
    )
    sizes = (_sample_size(result) for result in results if result.batch_axes)
    return _FLOAT * max(sizes, default=0)


def _sample_size(tensor: TensorType) -> int:
    return math.prod(size for size in tensor.shape if isinstance(size, int))


def _can_hold(size: int) -> bool:
    # Unix may promise more than it has, and kill the process when that is used.
    if sys.platform != "win32" and size > _installed_memory():
        return False
    try:  # Untouched, this costs nothing. It meets ulimit, and the limit of Windows.
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True


def _installed_memory() -> int:
    """The machine's, or the container's share of it."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    return min([physical, *(int(limit) for limit in limits if limit != "max")])


def _too_large(work: str, needed: int, cause: str, help: str) -> Refusal:
    return Refusal(
        f"{work} needs at least {_gib(needed)} of memory, which is more than there "
        f"is: {cause}",
        help,
    )


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
