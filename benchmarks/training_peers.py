"""One training job, done by each tool in the way that its own tutorial shows.

As a script it is the whole process that `fcgen train` is timed against:

    python benchmarks/training_peers.py TOOL DATA.npz JOB_AS_JSON
"""

import json
import sys
import warnings
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Job(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    rows: int
    epochs: int
    batch_norm: bool = False

    @property
    def xor(self):
        """Sigmoids, mse and SGD at 0.1. Others: ReLU, cross-entropy, Adam at 1e-3."""
        return self.widths == (2, 2, 1)

    @property
    def steps(self):
        return self.epochs * -(-self.rows // self.batch)

    def __str__(self):
        norm = " with batch norm" * self.batch_norm
        return f"{'-'.join(map(str, self.widths))}{norm}, batch {self.batch}"


def network(job, seed=0):
    import torch
    from torch import nn

    torch.manual_seed(seed)
    layers = []
    for inputs, outputs in pairwise(job.widths[:-1]):
        layers.append(nn.Linear(inputs, outputs))
        layers += [nn.BatchNorm1d(outputs)] if job.batch_norm else []
        layers.append(nn.Sigmoid() if job.xor else nn.ReLU())
    layers.append(nn.Linear(*job.widths[-2:]))
    return nn.Sequential(*layers, *[nn.Sigmoid()] * job.xor)


def parts(job):
    """The classes of the loss and the optimizer, and the learning rate."""
    from torch import nn, optim

    if job.xor:
        return nn.MSELoss, optim.SGD, 0.1
    return nn.CrossEntropyLoss, optim.Adam, 1e-3


def loader(job, x, y):
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    data = TensorDataset(torch.from_numpy(x), torch.from_numpy(y))
    return DataLoader(data, batch_size=job.batch, shuffle=True)


def predictor(model):
    import torch

    return lambda x: model.cpu().eval()(torch.from_numpy(x)).detach().numpy()


# Each tool trains, and returns a function from inputs to outputs.


def fcgen(job, x, y, device="cpu", replays=True):
    from fcgen import fit

    model = network(job)
    if not replays:  # A hook keeps any model from being replayed.
        model.register_forward_hook(lambda *_: None)
    history = fit(
        model,
        x,
        y,
        device=device,
        loss="mse" if job.xor else "cross_entropy",
        optimizer={"sgd": 0.1} if job.xor else "adam",
        epochs=job.epochs,
        batch_size=job.batch,
    )
    assert (history.step == "replay") == (replays and device == "cpu")
    return predictor(model)


def textbook(job, x, y, device="cpu"):
    model = network(job).to(device)
    loss_class, optimizer_class, lr = parts(job)
    criterion, optimizer = loss_class(), optimizer_class(model.parameters(), lr=lr)
    batches = loader(job, x, y)
    for _ in range(job.epochs):
        total = 0.0
        for inputs, targets in batches:
            optimizer.zero_grad()
            loss = criterion(model(inputs.to(device)), targets.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
    return predictor(model)


def lightning(job, x, y):
    import logging

    from lightning import LightningModule, Trainer

    logging.disable(logging.WARNING)
    loss_class, optimizer_class, lr = parts(job)

    class Task(LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.criterion = network(job), loss_class()

        def training_step(self, batch, _):
            return self.criterion(self.model(batch[0]), batch[1])

        def configure_optimizers(self):
            return optimizer_class(self.parameters(), lr=lr)

    task = Task()
    # `barebones` turns off logging, checkpoints and the progress bar.
    trainer = Trainer(max_epochs=job.epochs, accelerator="cpu", barebones=True)
    trainer.fit(task, loader(job, x, y))
    return predictor(task.model)


def skorch(job, x, y):
    from skorch import NeuralNet

    loss_class, optimizer_class, lr = parts(job)
    net = NeuralNet(
        network(job),
        criterion=loss_class,
        optimizer=optimizer_class,
        lr=lr,
        max_epochs=job.epochs,
        batch_size=job.batch,
        iterator_train__shuffle=True,
        train_split=None,
        callbacks="disable",
    )
    return predictor(net.fit(x, y).module_)


def sklearn(job, x, y):
    """It has no batch norm, and no sigmoid on the output of a regression."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    options = {
        "hidden_layer_sizes": job.widths[1:-1],
        "alpha": 0,
        "batch_size": job.batch,
        "max_iter": job.epochs,
        "n_iter_no_change": job.epochs,
        "random_state": 0,
    }
    if job.xor:
        sgd = {"solver": "sgd", "learning_rate_init": 0.1, "momentum": 0}
        net = MLPRegressor(activation="logistic", **sgd, **options).fit(x, y[:, 0])
        return lambda x: net.predict(x)[:, None]
    net = MLPClassifier(**options).fit(x, y)
    assert net.coefs_[0].dtype == np.float32
    return net.predict_proba


@cache
def compiled_by_jax(job):
    """The network, the optimizer, and an epoch as one compiled `lax.scan`."""
    import jax
    import optax

    optimizer = optax.sgd(0.1) if job.xor else optax.adam(1e-3)

    def apply(layers, x):
        for weight, bias in layers[:-1]:
            x = (jax.nn.sigmoid if job.xor else jax.nn.relu)(x @ weight + bias)
        x = x @ layers[-1][0] + layers[-1][1]
        return jax.nn.sigmoid(x) if job.xor else x

    def loss(layers, x, y):
        classes = optax.softmax_cross_entropy_with_integer_labels
        return (optax.squared_error if job.xor else classes)(apply(layers, x), y).mean()

    @jax.jit
    def epoch(layers, state, x, y, order):
        def step(carried, rows):
            layers, state = carried
            value, grads = jax.value_and_grad(loss)(layers, x[rows], y[rows])
            updates, state = optimizer.update(grads, state)
            return (optax.apply_updates(layers, updates), state), value

        (layers, state), losses = jax.lax.scan(step, (layers, state), order)
        return layers, state, losses.mean()

    return apply, optimizer, epoch


def jax(job, x, y):
    """The batch size has to divide the rows. There is no batch norm."""
    from jax import device_put

    apply, optimizer, epoch = compiled_by_jax(job)
    rng = np.random.default_rng(0)

    def draw(inputs, *shape):  # as nn.Linear does
        return np.float32(rng.uniform(-1, 1, shape) / inputs**0.5)

    layers = [(draw(i, i, o), draw(i, o)) for i, o in pairwise(job.widths)]
    layers, x, y = device_put((layers, x, y))
    state = optimizer.init(layers)
    for _ in range(job.epochs):
        order = rng.permutation(job.rows).reshape(-1, job.batch)
        layers, state, loss = epoch(layers, state, x, y, order)
        loss.block_until_ready()
    return lambda x: np.asarray(apply(layers, x))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, file, fields = sys.argv[1:]
    tool = {each.__name__: each for each in (fcgen, jax, sklearn, textbook)}[name]
    widths, *rest = json.loads(fields)
    data, job = np.load(file), Job(tuple(widths), *rest)
    outputs = tool(job, data["x_train"], data["y_train"])(data["x_test"])
    print((outputs.argmax(1) == data["y_test"]).mean())
