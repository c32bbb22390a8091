"""What `fcgen train` shares with `fcgen.fit`: the choice of a loss, and divergence."""

import json
from pathlib import Path

import numpy as np
import pytest

import fcgen as api
from tests.runs.samples import write_spec

X = np.random.default_rng(0).normal(size=(120, 7)).astype(np.float32)
CLASSES = X[:, :3].argmax(1)
TARGETS = {
    "flags": (1, np.float32(X[:, 0] > 0)),
    "several flags": (3, np.float32(X[:, :3] > 0)),
    "classes": (3, CLASSES),
    "one-hot": (3, np.eye(3)[CLASSES]),
    "fractions": (1, 1 / (1 + np.exp(X[:, 0]))),
    "numbers": (1, X[:, 0] * 10),
}


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        *((kind, end) for kind in TARGETS for end in ("identity", "sigmoid")),
        *(
            (k, end)
            for k in ("classes", "one-hot")
            for end in ("softmax", "log_softmax")
        ),
    ],
)
def test_both_choose_the_same_loss(trained, kind, ending):
    outputs, y = TARGETS[kind]
    write_spec([f"linear: {outputs}", ending], epochs=1)
    np.savez("data.npz", x=X, y=y)
    history = api.fit(api.load("net.yaml")(), X, y)
    assert trained("--data data.npz")["recipe"]["loss"] == history.objective.name


def test_a_run_that_diverges_is_saved_with_its_best_weights(fcgen):
    """No training loss has vouched for the weights that epoch 5 ended with."""
    np.savez("data.npz", x=X, y=X[:, 0])
    scheduler = {"multi_step": {"milestones": [5], "gamma": 1e30}}
    for name, epochs in [("ruined", 20), ("short", 4)]:
        write_spec(optimizer={"sgd": 0.02}, scheduler=scheduler, epochs=epochs)
        outcome = fcgen(f"train net.yaml --data data.npz -o {name}")
        assert outcome.status == 0
        if name == "ruined":
            assert "warning: training stopped early: the loss became" in outcome.err
            assert "in epoch 6" in outcome.out and "weights of epoch 4" in outcome.out
    metrics = json.loads(Path("ruined/metrics.json").read_text())
    assert metrics["training"]["stopped"] == "diverged"
    weights = [
        Path(run, "weights.safetensors").read_bytes() for run in ("ruined", "short")
    ]
    assert weights[0] == weights[1]
