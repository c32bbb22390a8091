import multiprocessing
import os
import signal
import time
from copy import deepcopy

import pytest
import torch
from torch import nn

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.errors import Refusal, UsageError
from fcgen.training import Diverged, Examples, Fold, fit, train_folds
from fcgen.training.workers import can_fork, in_workers
from tests.training.models import classes

X, Y = classes()
RECIPE = {"epochs": 4, "optimizer": {"adam": 0.05}, "stop": {"patience": 1}}


@pytest.fixture(autouse=True)
def one_core():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def two_cores(monkeypatch):
    """Call it to switch. The threads of pytest-xdist do nothing that a fork can harm."""
    monkeypatch.setattr("threading.active_count", lambda: 1)
    if not can_fork():
        pytest.skip("folds train in turn here")
    return lambda: torch.set_num_threads(2)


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
        fit(
            model,
            X[train],
            Y[train],
            validation=validation,
            seed=seed,
            device="cpu",
            **RECIPE,
        )
        torch.testing.assert_close(found[seed], model.state_dict())


@pytest.mark.parametrize("cores", [1, 2])
def test_each_fold_ends_at_the_epoch_that_the_others_choose(request, cores):
    if cores == 2:
        request.getfixturevalue("two_cores")()
    noise = torch.randint(3, Y.shape, generator=torch.Generator().manual_seed(0))
    recipe = {"epochs": 24, "optimizer": {"adam": 0.02}, "ema_decay": 0.5}

    def new_wide_folds():
        folds = new_folds()
        layers = (nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 3))
        return [fold._replace(model=deepcopy(nn.Sequential(*layers))) for fold in folds]

    def run(resume):
        folds, breaks = new_wide_folds(), []
        histories = train_folds(
            folds,
            Examples.of(X, noise),
            parse_recipe(recipe | {"folds": 3, "candidate_epochs": 6}),
            device=torch.device("cpu"),
            on_epoch=lambda fold, history, snapshots: breaks.append(snapshots()),
            resume=resume,
        )
        return [fold.model.state_dict() for fold in folds], histories, breaks

    found, histories, breaks = run({})
    curves = torch.tensor([history.validation_loss for history in histories])[:, 3::4]
    for seed, (model, train, _) in enumerate(new_wide_folds()):
        others = curves.sum(0) - curves[seed]
        epochs = 4 + 4 * int((others <= 1.05 * others.min()).nonzero().max())
        assert histories[seed].kept_epoch == epochs < 24
        shorter = recipe | {"epochs": epochs}
        fit(model, X[train], noise[train], seed=seed, device="cpu", **shorter)
        torch.testing.assert_close(found[seed], model.state_dict())
    for snapshots in (breaks[len(breaks) // 2], breaks[-1]):
        torch.testing.assert_close(run(snapshots)[0], found, rtol=0, atol=0)


def test_in_a_split_by_time_only_earlier_folds_choose_the_epoch():
    torch.manual_seed(0)
    noise, blocks = torch.randint(3, Y.shape), torch.arange(len(X)).chunk(4)
    model = nn.Sequential(nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 3))
    recipe = {"epochs": 24, "optimizer": {"adam": 0.02}, "candidate_epochs": 24}
    histories = train_folds(
        [Fold(deepcopy(model), torch.cat(blocks[:n]), blocks[n]) for n in (1, 2, 3)],
        Examples.of(X, noise),
        parse_recipe(recipe | {"folds": 3}),
        device=torch.device("cpu"),
        on_epoch=lambda *_: None,
        resume={},
    )
    assert histories[0].kept_epoch is None
    curves = torch.tensor([history.validation_loss for history in histories])
    for n in (1, 2):
        earlier = curves[:n].sum(0)
        epoch = 1 + int((earlier <= 1.05 * earlier.min()).nonzero().max())
        assert histories[n].kept_epoch == epoch < 24


def test_a_fold_that_validates_on_any_held_out_row_has_no_say():
    noise = torch.randint(3, Y.shape, generator=torch.Generator().manual_seed(0))
    a, b, c, d = torch.arange(len(X)).chunk(4)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 3))
    rows = [(torch.cat([a, b]), c), (torch.cat([c, d]), torch.cat([a, b]))]
    rows.append((torch.cat([a, d]), torch.cat([b, c])))
    recipe = {"epochs": 24, "optimizer": {"adam": 0.02}, "candidate_epochs": 24}
    histories = train_folds(
        [Fold(deepcopy(model), *each) for each in rows],
        Examples.of(X, noise),
        parse_recipe(recipe | {"folds": 3}),
        device=torch.device("cpu"),
        on_epoch=lambda *_: None,
        resume={},
    )
    # The last trains on a, but each of the others validates on b or c.
    assert [bool(each.kept_epoch) for each in histories] == [True, True, False]


def test_a_break_after_any_epoch_changes_nothing():
    breaks = []
    unbroken = trained(lambda fold, history, snapshots: breaks.append(snapshots()))
    assert len(breaks) >= 6
    for snapshots in breaks:
        torch.testing.assert_close(trained(resume=snapshots), unbroken, rtol=0, atol=0)


def test_folds_side_by_side_end_and_resume_as_those_in_turn(two_cores):
    def watched(resume=None):
        losses, breaks, workers = {}, [], set()

        def note(fold, history, snapshots):
            losses[fold, history.epochs] = history.loss[:], history.validation_loss[:]
            breaks.append(snapshots())
            workers.update(multiprocessing.active_children())

        return trained(note, resume), losses, breaks, len(workers)

    expected, expected_losses, breaks_in_turn, workers = watched()
    assert workers == 0
    two_cores()
    weights, losses, breaks, workers = watched()
    assert workers >= 2 and losses == expected_losses
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)
    for snapshots in (breaks[1], breaks[-1], breaks_in_turn[4]):
        torch.testing.assert_close(trained(resume=snapshots), expected, rtol=0, atol=0)


def test_an_error_on_either_side_ends_every_worker(two_cores, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    two_cores()
    with pytest.raises(KeyboardInterrupt):
        trained(interrupt)
    assert not multiprocessing.active_children()
    monkeypatch.setitem(globals(), "X", X * torch.nan)
    with pytest.raises(Diverged, match="holds NaN"):
        trained()
    with pytest.raises(Refusal, match="ended with status -9"):
        list(in_workers([lambda _: os.kill(os.getpid(), signal.SIGKILL)], 2))
    assert not multiprocessing.active_children()


def test_workers_end_with_a_parent_that_is_killed(two_cores):
    def work(send):
        send(None)
        time.sleep(30)

    def parent():
        messages = in_workers([work, work], 2)
        next(messages), next(messages)
        os.kill(os.getpid(), signal.SIGKILL)

    receiver, inherited = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=parent)
    with receiver:
        with inherited:
            process.start()
        assert receiver.poll(10)  # The pipe ends once no process holds it.
    process.join()
    assert process.exitcode == -signal.SIGKILL


def test_a_workers_error_says_where_it_arose(two_cores):
    def divide(_):
        return 1 / 0

    with pytest.raises(ZeroDivisionError, match="in divide"):
        list(in_workers([divide], 2))


def test_folds_of_a_model_with_many_weights_train_in_turn(two_cores, monkeypatch):
    two_cores()
    monkeypatch.setattr("fcgen.training.folds._SPARE_MEMORY", 8 * (X.nbytes + Y.nbytes))
    workers = set()
    trained(lambda *_: workers.update(multiprocessing.active_children()))
    assert not workers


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
