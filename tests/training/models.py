"""Small models and data for the training tests."""

import torch
from torch import nn


def mlp(*middle, outputs=3, seed=0):
    """5 features to 8, through `middle`, to `outputs`."""
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 8), *middle, nn.Tanh(), nn.Linear(8, outputs))


def classes(rows=40, seed=0):
    x = torch.randn(rows, 5, generator=torch.Generator().manual_seed(seed))
    return x, x[:, :3].argmax(1)


def by_autograd(model):
    """A hook that does nothing keeps a model from the dense step."""
    model.register_forward_hook(lambda *_: None)
    return model


def assert_same(one, other, tolerance=0.0):
    torch.testing.assert_close(
        one.state_dict(), other.state_dict(), rtol=tolerance, atol=tolerance
    )
