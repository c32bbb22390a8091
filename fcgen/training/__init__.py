"""The one training loop, behind `fcgen.fit` and `fcgen train`.

`configure` picks the loss, the batches and the kind of step, and `loop` runs them.
`folds` does that for several models, and `api` for the caller's own.
"""

from fcgen.training.api import fit
from fcgen.training.devices import Processes, choose_device, joined_processes
from fcgen.training.examples import Examples
from fcgen.training.folds import Fold, Snapshots, train_folds
from fcgen.training.history import History
from fcgen.training.loop import Diverged, Training, train
from fcgen.training.prediction import predict
from fcgen.training.snapshot import Snapshot

__all__ = [
    "Diverged",
    "Examples",
    "Fold",
    "History",
    "Processes",
    "Snapshot",
    "Snapshots",
    "Training",
    "choose_device",
    "fit",
    "joined_processes",
    "predict",
    "train",
    "train_folds",
]
