"""Published networks with `parallel` and loops that carry or collect, against twins."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from fcgen.compiler.pipeline import compile_spec
from tests.compiler.gallery import models, twins
from tests.compiler.gallery.twins import Dense, copy_weights
from tests.compiler.language.test_published import build
from tests.tools import ROOT


class DCN(nn.Module):
    def __init__(self, sizes, crosses, hidden):
        super().__init__()
        dims = [int(6 * rows**0.25) for rows in sizes]
        width = sum(dims) + 13
        self.tables = nn.ModuleList(map(nn.Embedding, sizes, dims))
        self.crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(crosses))
        self.deep = Dense([width, *hidden], last=torch.relu)
        self.head = nn.Linear(width + hidden[-1], 1)

    def forward(self, numbers, codes):
        first = numbers
        for at in reversed(range(len(self.tables))):
            first = torch.hstack([self.tables[at].weight[codes[:, at]], first])
        x = first
        for cross in self.crosses:
            x = torch.addcmul(x, first, cross(x))
        return self.head(torch.hstack([x, self.deep(first)]))


class MixtureOfExperts(nn.Module):
    """Each expert sees only the tokens that chose it."""

    def __init__(self, width, hidden, count, k):
        super().__init__()
        self.k, self.gate = k, nn.Linear(width, count, bias=False)
        self.experts = nn.ModuleList(
            Dense([width, hidden, width], F.gelu) for _ in range(count)
        )

    def forward(self, x):
        tokens = x.flatten(0, 1)
        scores, chosen = self.gate(tokens).topk(self.k)
        weights, out = scores.softmax(1), torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, ranks = torch.where(chosen == number)
            out[rows] += weights[rows, ranks, None] * expert(tokens[rows])
        return out.view_as(x)


class Coupling(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.sizes = [features // 2, features - features // 2]
        self.net = Dense([self.sizes[0], hidden, hidden], last=torch.relu)
        self.shift = nn.Linear(hidden, self.sizes[1])
        self.scale = nn.Linear(hidden, self.sizes[1])

    def forward(self, x):
        fixed, moved = x.split(self.sizes, 1)
        h = self.net(fixed)
        log_scale = self.scale(h).tanh()
        return torch.hstack([moved * log_scale.exp() + self.shift(h), fixed]), log_scale


class RealNVP(nn.Module):
    def __init__(self, features, hidden, depth):
        super().__init__()
        self.couplings = nn.ModuleList(Coupling(features, hidden) for _ in range(depth))

    def forward(self, x):
        log_det = x.new_zeros(len(x))
        for coupling in self.couplings:
            x, log_scale = coupling(x)
            log_det = log_det + log_scale.sum(1)
        return x, log_det


def table_inputs(sizes):
    codes = torch.stack([torch.randint(rows, (5,)) for rows in sizes], 1)
    return torch.randn(5, 13), codes


def check(model, twin, *inputs):
    expected = copy_weights(model, twin).eval()(*inputs)
    torch.testing.assert_close(model.eval()(*inputs), expected, atol=1e-4, rtol=1e-4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("sizes", [[3], [90, 2, 17, 400, 5]])
def test_tables_of_unlike_sizes(sizes):
    inputs, dcn = table_inputs(sizes), {"sizes": sizes, "crosses": 2, "hidden": [7]}
    check(models.generated("dlrm")(sizes, 4), twins.DLRM(sizes, 4), *inputs)
    check(build("dcn_v2", **dcn), DCN(**dcn), *inputs)


@pytest.mark.parametrize(("count", "k"), [(1, 1), (5, 2), (3, 3)])
def test_mixture_of_experts(count, k):
    sizes = {"width": 6, "hidden": 4, "count": count, "k": k}
    model = build("mixture_of_experts", **sizes)
    check(model, MixtureOfExperts(**sizes), torch.randn(3, 7, 6))


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_real_nvp_knows_its_jacobian(depth):
    model, x = build("real_nvp", features=5, hidden=8, depth=depth), torch.randn(3, 5)
    check(model, RealNVP(5, 8, depth), x)
    jacobian = torch.autograd.functional.jacobian(
        lambda row: model(row[None])[0][0], x[0]
    )
    torch.testing.assert_close(model(x)[1][0], jacobian.slogdet().logabsdet)


@pytest.mark.parametrize(
    ("multipliers", "blocks"), [([2], 1), ([1, 3, 2], 2), ([2, 1, 1, 2, 1], 1)]
)
def test_ddpm_takes_any_multipliers(multipliers, blocks):
    arguments = {"base": 32, "multipliers": multipliers, "blocks": blocks}
    model = models.generated("ddpm")(**arguments)
    image, step = torch.randn(2, 3, 16, 32), torch.tensor([0, 25])
    check(model, twins.DDPM(**arguments), image, step)
    overrides = arguments | {"multipliers": tuple(multipliers)}
    compiled = compile_spec(ROOT / "specs/ddpm.yaml", overrides)
    assert compiled.diagnostics == []
    state = {key: tensor.shape for key, tensor in model.state_dict().items()}
    assert {entry.key: entry.shape for entry in compiled.network.state()} == state
