"""One training job, done by each tool in the way that its own tutorial shows.

As a script it is the whole process that `fcgen train` is timed against:

    python benchmarks/training_peers.py TOOL DATA.npz
"""

import sys
import warnings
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


WHOLE_PROCESS = Job((784, 64, 64, 10), 64, 60_000, 10)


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


def fcgen(job, x, y, device="cpu", loss=None):
    from fcgen import fit

    model = network(job)
    history = fit(
        model,
        x,
        y,
        device=device,
        loss=loss or ("mse" if job.xor else "cross_entropy"),
        optimizer={"sgd": 0.1} if job.xor else "adam",
        epochs=job.epochs,
        batch_size=job.batch,
    )
    assert (history.step == "dense") == (loss is None and device == "cpu")
    return predictor(model)


def fcgen_autograd(job, x, y, device="cpu"):
    """A loss that is given as a callable takes the autograd step."""
    return fcgen(job, x, y, device, loss=parts(job)[0]())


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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool = {"sklearn": sklearn, "textbook": textbook}[sys.argv[1]]
    data = np.load(sys.argv[2])
    outputs = tool(WHOLE_PROCESS, data["x_train"], data["y_train"])(data["x_test"])
    print((outputs.argmax(1) == data["y_test"]).mean())
