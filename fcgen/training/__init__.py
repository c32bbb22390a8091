"""The one training loop, behind `fcgen.fit` and `fcgen train`.

A caller with its own data and progress display does this:

    with joined_processes(choose_device(name)) as processes:  # torchrun, or alone
        torch.manual_seed(recipe.seed)
        model = Net()
        history = train(
            model,
            Examples.of(x, y),  # int64 class numbers, or floats
            recipe,  # fcgen.compiler.read.recipe.parse_recipe(mapping)
            validation=Examples.of(x_held_out, y_held_out),
            device=processes.device,
            on_epoch=report,  # report(training): training.history, .snapshot()
            resume=Snapshot(tensors, data),
        )
        if processes.rank == 0:
            outputs = predict(model, x_test)
            loss = history.objective.mean(outputs, y_test)

With no `loss` in the recipe, the loop chooses one. `history.objective.name` says which,
and `history.objective.expects` what the outputs are: "logits", "log_probabilities",
"probabilities" or "values". `history.outcome()` says why training ended.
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
