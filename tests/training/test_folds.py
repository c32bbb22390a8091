import pytest
import torch
from torch import nn

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.errors import UsageError
from fcgen.training import Examples, Fold, fit, train_folds
from tests.training.models import classes

X, Y = classes()
RECIPE = {"epochs": 4, "optimizer": {"adam": 0.05}, "stop": {"patience": 1}}


def new_folds():
    torch.manual_seed(0)
    rows = torch.arange(len(X))
    return [
        Fold(
            nn.Sequential(
                nn.Linear(X.shape[1], 8), nn.Dropout(), nn.Linear(8, len(Y.unique()))
            ),
            rows[rows % 3 != i],
            rows[rows % 3 == i],
        )
        for i in range(3)
    ]


def trained(on_epoch=lambda *_: None, resume=None):
    folds = new_folds()
    train_folds(
        folds,
        Examples.of(X, Y),
        parse_recipe(RECIPE),
        device=torch.device("cpu"),
        on_epoch=on_epoch,
        resume=resume or {},
    )
    return [fold.model.state_dict() for fold in folds]


def test_each_fold_ends_as_if_it_were_fitted_alone():
    found = trained()
    for seed, (model, train, held) in enumerate(new_folds()):
        validation = X[held], Y[held]
        fit(model, X[train], Y[train], validation=validation, seed=seed, **RECIPE)
        torch.testing.assert_close(found[seed], model.state_dict())


def test_a_break_after_any_epoch_changes_nothing():
    breaks = []
    unbroken = trained(lambda fold, history, snapshots: breaks.append(snapshots()))
    assert len(breaks) >= 6
    for snapshots in breaks:
        torch.testing.assert_close(trained(resume=snapshots), unbroken, rtol=0, atol=0)


def test_scoring_rows_do_not_choose_where_a_diverged_fold_goes_back_to():
    def diverged(labels):
        fold = new_folds()[0]
        targets = Y.clone()
        targets[fold.validation] = labels[fold.validation]

        def ruin(_, history, snapshots):
            if history.epochs == 6:
                fold.model[0].bias.data.fill_(torch.nan)

        [history] = train_folds(
            [fold],
            Examples.of(X, targets),
            parse_recipe({"epochs": 9, "optimizer": {"adam": 0.05}}),
            device=torch.device("cpu"),
            on_epoch=ruin,
            resume={},
        )
        assert history.stopped == "diverged"
        return fold.model.state_dict()

    wrong = (Y + 1) % len(Y.unique())
    torch.testing.assert_close(diverged(wrong), diverged(Y), rtol=0, atol=0)


def test_fit_takes_no_folds():
    with pytest.raises(UsageError, match="fcgen.train"):
        fit(new_folds()[0].model, X, Y, folds=3)
