"""A class of the author's own, for specs that use `module`."""

from torch import Tensor, nn


class Scale(nn.Module):
    def __init__(self, factor: float, **settings: object) -> None:
        super().__init__()
        self.factor = factor
        self.settings = settings

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor
