"""One matrix: every committed module, through everything that people do with one."""

import copy
import pickle

import onnxruntime
import pytest
import torch
import torch.nn.functional as F

from tests.compiler.gallery import models
from tests.compiler.gallery.models import CASES, as_tuple
from tests.compiler.gallery.twins import copy_weights

pytestmark = pytest.mark.parametrize("stem", models.STEMS)


def test_parameter_count(stem):
    with torch.device("meta"):
        count = sum(p.numel() for p in models.generated(stem)().parameters())
    assert count == models.network(stem).parameter_count() == CASES[stem].parameters


def test_it_equals_its_hand_written_twin(stem):
    model, inputs = models.small(stem)
    model(*inputs)  # Moves the batch norms' statistics off their starting values.
    twin = copy_weights(model, CASES[stem].twin(**CASES[stem].small or {}))
    torch.testing.assert_close(model.eval()(*inputs), twin.eval()(*inputs))


def test_it_trains(stem):
    device = models.available_device()
    model, inputs = models.small(stem, batch=8)
    model, inputs = model.to(device), [each.to(device) for each in inputs]
    targets = [torch.rand_like(out) / 2 for out in as_tuple(model(*inputs))]
    optimizer, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(10):
        torch.manual_seed(
            0
        )  # The same dropout each step, so only learning moves the loss.
        loss = sum(map(F.mse_loss, as_tuple(model(*inputs)), targets))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_it_can_be_copied(stem, clone):
    model, inputs = models.small(stem)
    twin = clone(model.eval())
    torch.testing.assert_close(twin(*inputs), model(*inputs), atol=0, rtol=0)
    assert len(list(twin.parameters())) == len(list(model.parameters()))


def test_float64(stem):
    model, inputs = models.small(stem)
    expected = [out.double() for out in as_tuple(model.eval()(*inputs))]
    inputs = [each.double() if each.is_floating_point() else each for each in inputs]
    outputs = list(as_tuple(model.double()(*inputs)))
    torch.testing.assert_close(outputs, expected, atol=1e-4, rtol=1e-4)


def test_compile_makes_one_graph(stem):
    model, inputs = models.small(stem)
    torch.compiler.reset()
    is_recurrent = any(isinstance(each, torch.nn.RNNBase) for each in model.modules())
    # aot_eager traces forward and backward as the default does, and needs no C++ compiler.
    compiled = torch.compile(
        model.eval(), fullgraph=not is_recurrent, backend="aot_eager"
    )
    outputs = compiled(*inputs)
    torch.testing.assert_close(outputs, model(*inputs))
    as_tuple(outputs)[0].sum().backward()


def test_export_and_onnx(stem):
    model, inputs = models.small(stem)
    expected = as_tuple(model.eval()(*inputs))
    program = torch.export.export(model, inputs)
    torch.testing.assert_close(as_tuple(program.module()(*inputs)), expected)
    has_batch_norm = any(key.endswith("running_mean") for key in model.state_dict())
    if has_batch_norm and torch.__version__ < "2.7":
        pytest.skip("torch 2.6 cannot export a batch norm with today's onnxscript")
    graph = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(graph)
    names = [each.name for each in session.get_inputs()]
    outputs = session.run(
        None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)}
    )
    outputs = tuple(map(torch.from_numpy, outputs))
    torch.testing.assert_close(outputs, expected, atol=1e-4, rtol=1e-3)


def test_fx_traces_it(stem):
    model, inputs = models.small(stem)
    traced = torch.fx.symbolic_trace(model.eval())
    torch.testing.assert_close(traced(*inputs), model(*inputs))
