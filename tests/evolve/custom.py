"""Classes of an author's own, with weights that no spec shows."""

from itertools import count

import torch
from torch import nn


class Gain(nn.Module):
    def __init__(self, size=4):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(size))

    def forward(self, x):
        return x * self.gain


class Forgetful(nn.Module):
    """Each instance has a number that no checkpoint holds."""

    numbers = count(1)

    def __init__(self):
        super().__init__()
        self.number = next(self.numbers)

    def forward(self, x):
        return x * self.number
