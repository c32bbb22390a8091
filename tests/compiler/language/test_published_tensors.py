"""TabM and SN-GAN's discriminator, each against a twin in plain PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

from tests.compiler.gallery.twins import copy_weights
from tests.compiler.language.test_published import build


class BatchEnsembleLinear(nn.Module):
    def __init__(self, before, after, k, random_signs):
        super().__init__()
        signs = torch.randint(2, (k, before)) * 2.0 - 1
        self.r = nn.Parameter(signs if random_signs else torch.ones(k, before))
        self.s = nn.Parameter(torch.ones(k, after))
        self.bias = nn.Parameter(torch.zeros(k, after))
        self.linear = nn.Linear(before, after, bias=False)

    def forward(self, x, member):
        weight = self.linear.weight * torch.outer(self.s[member], self.r[member])
        return F.linear(x, weight, self.bias[member])


class TabM(nn.Module):
    """One member at a time, each with its own full matrices."""

    def __init__(self, in_size=10, width=64, depth=3, k=32, dropout=0.1, out_size=1):
        super().__init__()
        bound = width**-0.5
        self.heads = nn.Parameter(
            torch.empty(k, width, out_size).uniform_(-bound, bound)
        )
        self.head_bias = nn.Parameter(torch.zeros(k, out_size))
        self.layers = nn.ModuleList(
            BatchEnsembleLinear(width if i else in_size, width, k, random_signs=i == 0)
            for i in range(depth)
        )
        self.drop = nn.Dropout(dropout)

    def forward(self, x):
        predictions = []
        for member, head in enumerate(self.heads):
            h = x
            for layer in self.layers:
                h = self.drop(layer(h, member).relu())
            predictions.append(h @ head + self.head_bias[member])
        return torch.stack(predictions, dim=1)


class Discriminator(nn.Module):
    def __init__(self, size=32, widths=(64, 128, 256), top=512):
        super().__init__()
        convs, channels = [], 3
        for width in widths:
            convs.append(spectral_norm(nn.Conv2d(channels, width, 3, padding=1)))
            convs.append(spectral_norm(nn.Conv2d(width, width, 4, 2, padding=1)))
            channels, size = width, size // 2
        convs.append(spectral_norm(nn.Conv2d(channels, top, 3, padding=1)))
        self.convs = nn.ModuleList(convs)
        self.score = spectral_norm(nn.Linear(top * size * size, 1))

    def forward(self, x):
        for conv in self.convs:
            x = F.leaky_relu(conv(x), 0.1)
        return self.score(x.flatten(1))


@pytest.mark.parametrize(
    "arguments", [{}, {"in_size": 3, "width": 5, "depth": 1, "k": 7, "out_size": 2}]
)
def test_tabm_is_an_ensemble(arguments):
    torch.manual_seed(0)
    model = build("tabm", **arguments).eval()
    first, *later = (layer.r for layer in model.backbone)
    assert set(first.flatten().tolist()) == {-1, 1}
    assert all((each == 1).all() for each in later)
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) / 10
    twin, x = (
        copy_weights(model, TabM(**arguments)).eval(),
        torch.randn(4, first.shape[1]),
    )
    torch.testing.assert_close(model(x), twin(x))


@pytest.mark.parametrize(
    "arguments",
    [{"size": 8, "widths": [4, 6], "top": 5}, {"size": 5, "widths": [], "top": 2}],
)
def test_the_discriminator_starts_and_trains_as_its_twin(arguments):
    x, ends = torch.randn(3, 3, arguments["size"], arguments["size"]), []
    for make in (
        lambda: build("sn_discriminator", **arguments),
        lambda: Discriminator(**arguments),
    ):
        torch.manual_seed(0)
        model = make()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            F.relu(1 - model(x)).mean().backward()
            optimizer.step()
        ends.append([*model.state_dict().values(), model.eval()(x)])
    torch.testing.assert_close(*ends)
