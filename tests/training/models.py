"""Small models and data for the training tests."""

import random

import torch
from torch import nn

from fcgen.compiler.catalog.training import LOSSES, OPTIMIZERS
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.training import Examples, Processes, Training
from fcgen.training.batches import Batches
from fcgen.training.configure import choose_step, configure


def mlp(*middle, outputs=3, seed=0):
    """5 features to 8, through `middle`, to `outputs`."""
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 8), *middle, nn.Tanh(), nn.Linear(8, outputs))


def classes(rows=40, seed=0):
    x = torch.randn(rows, 5, generator=torch.Generator().manual_seed(seed))
    return x, x[:, :3].argmax(1)


def by_autograd(model):
    """A hook that does nothing keeps a model from the replay step."""
    model.register_forward_hook(lambda *_: None)
    return model


def assert_same(one, other, tolerance=0.0):
    torch.testing.assert_close(
        one.state_dict(), other.state_dict(), rtol=tolerance, atol=tolerance
    )


def training_on(device, model, **recipe):
    """A run that has not begun, set up on the CPU and then moved to `device`."""
    recipe = parse_recipe({"batch_size": 16, "clip_grad_norm": 0.5} | recipe)
    cpu = Processes(0, 1, torch.device("cpu"))
    setup = configure(model, Examples.of(*classes(50)), None, recipe, cpu)
    examples = Examples.of(*setup.batches.tensors)
    sizes, row_weights = setup.batches.sizes, setup.batches.row_weights
    batches = Batches(examples, sizes, cpu._replace(device=device), row_weights)
    setup = setup._replace(batches=batches)
    model.to(device)
    return Training(model, setup, choose_step(model, setup, recipe), recipe)


def random_layer(rng, width):
    def flag():
        return rng.random() < 0.7

    return rng.choice(
        [
            nn.ReLU(),
            nn.Sigmoid(),
            nn.Tanh(),
            nn.SiLU(),
            nn.Identity(),
            nn.Flatten(),
            nn.Softmax(-1),
            nn.LogSoftmax(1),
            nn.LeakyReLU(rng.random()),
            nn.ELU(rng.uniform(0.5, 2)),
            nn.GELU(rng.choice(["none", "tanh"])),
            nn.Softplus(rng.uniform(0.5, 2), rng.choice([1, 20])),
            nn.Dropout(rng.choice([0, 0.1, 0.3])),
            nn.Dropout(0.2),
            nn.LayerNorm(width, 1e-2, flag(), flag()),
            nn.LayerNorm(width, 1e-2),
            nn.BatchNorm1d(width, 1e-2, rng.choice([0.3, None]), flag(), flag()),
            nn.BatchNorm1d(width, 1e-2),
        ]
    )


def random_job(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    rows, width = 46, rng.randint(3, 6)
    x = torch.randn(rows, width, 1, dtype=torch.float64)
    x, layers = (x, [nn.Flatten()]) if seed % 3 == 0 else (x[..., 0], [])
    for _ in range(rng.randint(1, 4)):
        layers += [random_layer(rng, width) for _ in range(rng.randint(0, 2))]
        layers.append(
            nn.Linear(width, width := rng.choice([3, 4, 5, 6, 64]), rng.random() < 0.8)
        )

    loss = list(LOSSES.values())[seed % len(LOSSES)]
    last = {"probabilities": [nn.Sigmoid()], "log_probabilities": [nn.LogSoftmax(1)]}
    model = nn.Sequential(*layers, *last.get(loss.expects, [])).double()
    for layer in layers:
        if isinstance(layer, nn.BatchNorm1d) and layer.track_running_stats:
            layer.running_mean.normal_()
            layer.running_var.uniform_(0.5, 2)
        layer.train(rng.random() < 0.7)
    parameters = list(model.parameters())
    for parameter in rng.sample(parameters, rng.randrange(len(parameters) // 2 + 1)):
        parameter.requires_grad = False

    weights = [rng.uniform(0.5, 2) for _ in range(width)]
    values = {"weight": weights, "pos_weight": weights, "ignore_index": 1}
    values |= {"label_smoothing": 0.1, "delta": 0.3, "beta": 0.3}
    values |= {"momentum": 0.8, "weight_decay": 0.05, "amsgrad": True}

    def some_options(entry):
        names = [option.name for option in entry.options]
        return {n: values[n] for n in names if n in values and rng.random() < 0.4}

    # These three blow a rounding error up into a whole step. See test_recipe.py.
    names = [name for name in OPTIMIZERS if name not in ("lbfgs", "rprop", "adafactor")]
    optimizer = OPTIMIZERS[rng.choice(names + ["adam", "adamw", "sgd"] * 2)]
    options = some_options(optimizer) | {"lr": 0.01}
    # A bias before a norm has a gradient of pure rounding, which 1 / eps magnifies.
    if optimizer.name != "sgd":
        options["eps"] = 1e-2
    recipe = {
        "loss": {loss.name: some_options(loss)},
        "optimizer": {optimizer.name: options},
        "scheduler": rng.choice([None, "cosine_annealing"]),
        "clip_grad_norm": rng.choice([None, 0.1]),
        "batch_size": 10,
        "epochs": 10,
        "seed": seed,
    }
    y = torch.rand(rows, width, dtype=torch.float64)
    return model, x, y.argmax(1) if loss.target == "classes" else y, recipe
