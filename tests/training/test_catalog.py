import inspect

import pytest
import torch

from fcgen.compiler.catalog.options import INFERRED, REQUIRED
from fcgen.compiler.catalog.training import LOSSES, OPTIMIZERS, SCHEDULERS, find
from fcgen.compiler.read.recipe import conflicts, parse_recipe

ENTRIES = [
    pytest.param(getattr(home, entry.torch_class), entry, id=name)
    for home, entries in [
        (torch.nn, LOSSES),
        (torch.optim, OPTIMIZERS),
        (torch.optim.lr_scheduler, SCHEDULERS),
    ]
    for name, entry in entries.items()
]


@pytest.mark.parametrize(("torch_class", "entry"), ENTRIES)
def test_options_and_defaults_are_pytorchs(torch_class, entry):
    theirs = inspect.signature(torch_class).parameters
    for option in entry.options:
        if (entry.name, option.name) == ("adam", "decoupled_weight_decay") and (
            torch.__version__ < "2.7"
        ):
            continue  # fcgen calls AdamW's function for it.
        has_none = option.default in (REQUIRED, INFERRED)
        default = inspect.Parameter.empty if has_none else option.default
        assert theirs[option.name].default == default, option.name
    needed = {name for name, p in theirs.items() if p.default is p.empty}
    names = {option.name for option in entry.options}
    assert needed - {"params", "optimizer"} <= names
    assert entry.main is None or entry.main in names


def test_names_ignore_case_and_underscores():
    assert (
        find(OPTIMIZERS, "AdamW") is find(OPTIMIZERS, "adam_w") is OPTIMIZERS["adamw"]
    )
    assert find(LOSSES, "BCEWithLogitsLoss") is LOSSES["bce_with_logits"]
    assert find(SCHEDULERS, "cosine") is None


def test_short_and_long_forms_agree():
    short = parse_recipe({"optimizer": {"SGD": 0.1}, "epochs": None})
    assert short == parse_recipe({"optimizer": {"sgd": {"lr": 0.1}}})
    assert short.optimizer.options["lr"] == 0.1
    assert parse_recipe(None).optimizer.name == "adam"


@pytest.mark.parametrize(
    ("train", "keys"),
    [
        ({"optimizer": {"sgd": {"nesterov": True}}}, ["optimizer"]),
        ({"optimizer": {"sgd": {"nesterov": True, "momentum": 0.9}}}, []),
        ({"optimizer": {"rprop": {"etas": [1.2, 0.5]}}}, ["optimizer"]),
        ({"optimizer": "adagrad", "scheduler": {"one_cycle": 0.1}}, ["scheduler"]),
        ({"optimizer": "sgd", "scheduler": {"one_cycle": 0.1}}, []),
    ],
)
def test_conflicts(train, keys):
    assert [key for key, _ in conflicts(parse_recipe(train))] == keys


@pytest.mark.parametrize(("torch_class", "entry"), ENTRIES)
def test_the_reference_lists_every_option(pytestconfig, torch_class, entry):
    page = (pytestconfig.rootpath / "docs" / "fit.md").read_text(encoding="utf-8")
    rows = [line.split("`")[1::2] for line in page.splitlines() if line[:3] == "| `"]
    assert [entry.name, *(option.name for option in entry.options)] in rows
