"""What the lints are told about each kind, against what the real module does."""

import pytest
import torch

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import REQUIRED
from tests.compiler.catalog.cases import (
    Case,
    apply_rule,
    batched,
    batched_rank,
    build,
    call,
    make_tensor,
)

pytestmark = pytest.mark.filterwarnings("ignore")

REQUIRED_VALUES = {"dim": 1, "unflattened_size": (2, 4), "value": 0.5, "padding": 1}
EXTRA_OPTIONS = {
    "upsample": {"scale_factor": 2},
    "fold": {"output_size": (3, 5)},
    "threshold": {"threshold": 0.1},
    "fractional_max_pool2d": {"output_size": 2},
    "fractional_max_pool3d": {"output_size": 2},
    **{name: {"dim": -1} for name in ("softmax", "log_softmax", "softmin")},
}
IN_PLACE = [
    name for name, kind in KINDS.items() if "inplace" in [o.name for o in kind.options]
]


class Use:
    """A plain use of a kind, with fresh inputs."""

    def __init__(self, name, batch=2, **options):
        kind = KINDS[name]
        stated = {
            option.name: REQUIRED_VALUES.get(option.name, 2)
            for option in kind.options
            if option.default is REQUIRED
        }
        dtype = "int64" if "embedding" in name else "float32"
        given = batched(*[8] * ((batched_rank(kind) or 4) - 1), dtype=dtype)
        stated |= EXTRA_OPTIONS.get(name, {}) | options
        self.case = Case(name, (given,) * kind.inputs[0], stated)
        site, _ = apply_rule(self.case)
        assert not site.problems
        torch.default_generator.manual_seed(0)
        self.module = build(self.case, site)
        self.inputs = [make_tensor(given, batch) for given in self.case.inputs]

    def __call__(self, inputs=None):
        return call(self.case, self.module, inputs or self.inputs)


def backward_minds(out, changed):
    changed.detach().mul_(1)
    try:
        out.sum().backward()
    except RuntimeError as error:
        assert "inplace" in str(error)
        return True
    return False


@pytest.mark.parametrize("name", KINDS)
def test_saves_input(name):
    use = Use(name, batch=1)  # At larger batches, going time-first makes a copy.
    assert backward_minds(use(), use.inputs[0]) == KINDS[name].saves_input


# These two save their output only in their fused GPU kernels.
@pytest.mark.parametrize("name", [name for name in KINDS if name not in ("rnn", "gru")])
def test_saves_output(name):
    out = Use(name)()
    assert backward_minds(out, out) == KINDS[name].saves_output


@pytest.mark.parametrize("name", IN_PLACE)
def test_saves_output_in_place(name):
    use = Use(name, inplace=True)
    out = use()
    assert (out.data_ptr() != use.inputs[0].data_ptr()) == KINDS[name].ignores_inplace
    assert backward_minds(out, out) == KINDS[name].saves_output_in_place


@pytest.mark.parametrize("name", KINDS)
def test_may_alias(name):
    use = Use(name)
    use.module.eval()
    assert (use().data_ptr() == use.inputs[0].data_ptr()) == KINDS[name].may_alias


@pytest.mark.parametrize("name", [name for name in KINDS if "embedding" not in name])
def test_nonlinear(name):
    use = Use(name)
    use.module.eval()
    first, second = ([torch.randn_like(x) * 3 for x in use.inputs] for _ in range(2))
    middle = [(a + b) / 2 for a, b in zip(first, second, strict=True)]
    affine = torch.allclose(use(middle), (use(first) + use(second)) / 2, atol=1e-4)
    assert affine != KINDS[name].nonlinear


@pytest.mark.parametrize("name", KINDS)
def test_random_in_eval(name):
    use = Use(name, **{"output_size": 5} if "fractional" in name else {})
    use.module.eval()
    first, *others = (use() for _ in range(4))
    differs = not all(torch.equal(first, other) for other in others)
    assert differs == KINDS[name].random_in_eval


BOUNDS = {
    "sigmoid": (0, 1),
    "softmax": (0, 1),
    "log_softmax": (-torch.inf, 0),
    "tanh": (-1, 1),
    "positive": (0, torch.inf),
}


@pytest.mark.parametrize(
    "name", [n for n, k in KINDS.items() if k.output_range in (*BOUNDS, "kept")]
)
def test_output_range(name):
    use = Use(name)
    use.module.eval()
    x = use.inputs[0].detach() * 10
    low, high = BOUNDS.get(KINDS[name].output_range, (x.min(), x.max()))
    out = use([x])
    assert low <= out.min() and out.max() <= high
