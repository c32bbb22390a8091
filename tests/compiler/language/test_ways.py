"""Named outputs, recurrent state, optional inputs and methods."""

import io
import json
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import onnxruntime
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fcgen
from fcgen.cli import main
from tests.tools import (
    ROOT,
    check_with_ruff_and_mypy,
    class_of,
    compile_text,
    source_of,
)

NAMED = """
    name: Net
    input: [4]
    blocks:
      Split:
        input: [n]
        layers: [{name: a, linear: 3}, {name: b, from: input, linear: 2}]
        outputs: {wide: a, narrow: b}
    layers:
      - {name: split, Split: {}}
      - {name: head, expr: "cat([split.narrow, split.wide], dim=1)"}
    outputs: {joined: head, narrow: split.narrow}
"""
STATE = """
    name: Net
    params: {depth: 2, hidden: 5}
    inputs:
      x: [seq, 3]
      h: {shape: [depth, hidden], optional: true}
      c: {shape: [depth, hidden], optional: true}
      lengths: {shape: [], dtype: int64, optional: true}
    layers:
      - name: core
        lstm: {hidden_size: hidden, num_layers: depth, state: [h, c], lengths: lengths}
    outputs: {y: core, h: core.h, c: core.c}
"""
MASKED = """
    name: Net
    inputs:
      x: [seq, 4]
      pad: {shape: [seq], dtype: bool, optional: true}
    blocks:
      Layer:
        inputs:
          x: [seq, n]
          pad: {shape: [seq], dtype: bool, optional: true}
        layers:
          - multihead_attention: {num_heads: 2, causal: true, padding_mask: pad}
          - {name: extra, when: pad is not None, linear: n}
    layers:
      - {name: masked, from: [x, pad], Layer: {}}
      - {name: plain, Layer: {}}
      - {when: pad is not None, expr: "~pad[..., None] * plain"}
"""
SHARED = """
    name: Net
    input: [4]
    layers:
      - {name: trunk, linear: 6}
      - tanh
      - {name: features, dropout: 0.5}
      - {name: actor, linear: 3}
      - {name: critic, from: features, linear: 1}
    outputs: [actor, critic]
    methods:
      embed: {from: input, to: features, doc: What both heads read.}
      act: {from: input, to: actor}
"""


def test_named_outputs_are_a_named_tuple_and_a_block_goes_by_them():
    model, x = class_of(NAMED)(), torch.randn(2, 4)
    out, parts = model(x), model.split(x)
    assert (out._fields, parts._fields) == (("joined", "narrow"), ("wide", "narrow"))
    assert_close(out.joined, torch.cat([model.split.b(x), model.split.a(x)], 1))
    assert_close(out.narrow, model.split.b(x))


def test_a_model_and_its_outputs_unpickle_in_another_process():
    model, x = class_of(NAMED)(), torch.randn(2, 4)
    with torch.no_grad():
        data = pickle.dumps((model, x, model(x)))
    check = (
        "import pickle, sys; model, x, out = pickle.load(sys.stdin.buffer);"
        "assert type(model(x)) is type(out) and model(x).joined.equal(out.joined)"
    )
    subprocess.run([sys.executable, "-c", check], input=data, check=True, cwd=ROOT)


def test_named_outputs_survive_tracing_compiling_and_export():
    model, x = class_of(NAMED)(), torch.randn(2, 4)
    program = torch.export.export(model, (x,))
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    for each in (torch.fx.symbolic_trace(model), compiled, program.module()):
        assert_close(each(x).joined, model(x).joined)
    torch.utils._pytree._register_namedtuple(type(model(x)), serialized_type_name="Net")
    torch.export.save(program, file := io.BytesIO())
    assert_close(torch.export.load(file).module()(x).narrow, model(x).narrow)


@pytest.mark.parametrize("arguments", [{}, {"depth": 1, "hidden": 2}])
def test_a_sequence_in_pieces_is_the_whole_sequence(arguments):
    model, x = class_of(STATE)(**arguments), torch.randn(3, 7, 3)
    y, (h, c) = model.core(x)
    first = model(x[:, :4])
    second = model(x[:, 4:], first.h, first.c)
    assert_close(torch.cat([first.y, second.y], 1), y)
    assert_close((second.h, second.c), (h.transpose(0, 1), c.transpose(0, 1)))


def test_each_sample_keeps_its_own_state_when_lengths_reorder_them():
    model, x, lengths = class_of(STATE)(), torch.randn(3, 7, 3), torch.tensor([2, 7, 4])
    h, c = torch.randn(2, 3, 2, 5)
    out = model(x, h, c, lengths)
    for n, length in enumerate(lengths):
        alone = model(x[n, None, :length], h[n, None], c[n, None])
        assert_close((out.h[n], out.c[n]), (alone.h[0], alone.c[0]))


def test_half_a_state_is_refused():
    with pytest.raises(ValueError, match="both h and c"):
        class_of(STATE)()(torch.randn(3, 7, 3), torch.randn(3, 2, 5))


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_a_cell_steps_as_its_layer_does(kind):
    state = "[h, c]" if kind == "lstm" else "h"
    cell = class_of(f"""
        name: Net
        inputs: {{x: [3], h: {{shape: [5], optional: true}}, c: {{shape: [5], optional: true}}}}
        layers: [{{name: core, {kind}_cell: {{hidden_size: 5, state: {state}}}}}]
        outputs: {{h: core.h, c: core.{"c" if kind == "lstm" else "h"}}}
    """)()
    layer, x = getattr(nn, kind.upper())(3, 5, batch_first=True), torch.randn(2, 4, 3)
    layer.load_state_dict({f"{k}_l0": v for k, v in cell.core.state_dict().items()})
    out = ()
    for step in x.unbind(1):
        out = cell(step, *out)
    assert_close(out.h, layer(x)[0][:, -1])


def test_a_step_runs_only_with_its_optional_input():
    model, x = class_of(MASKED)(), torch.randn(2, 5, 4)
    pad = torch.arange(5) >= torch.tensor([[3], [5]])

    def attend(layer, x, pad=None):
        future = torch.ones(5, 5).triu(1).bool()
        return layer.multihead_attention1(x, x, x, pad, attn_mask=future)[0]

    assert_close(model(x), attend(model.plain, attend(model.masked, x)))
    first = model.masked.extra(attend(model.masked, x, pad))
    assert_close(model(x, pad), attend(model.plain, first) * ~pad[..., None])
    state = compile_text(MASKED).require().state()
    assert {entry.key for entry in state} == model.state_dict().keys()


def test_optional_inputs_and_state_compile_and_export():
    state = torch.randn(2, 2, 5)
    for spec, inputs in (
        (MASKED, (torch.randn(2, 5, 4), torch.arange(5) >= torch.tensor([[3], [5]]))),
        (STATE, (torch.randn(2, 4, 3), state, state + 1)),
    ):
        model = class_of(spec)().eval()
        for given in (inputs, inputs[:1]):
            exported = torch.export.export(model, given).module()
            assert_close(exported(*given), model(*given))
    model, x = class_of(MASKED)(), torch.randn(2, 5, 4)
    assert_close(torch.compile(model, backend="eager", fullgraph=True)(x), model(x))


@pytest.mark.parametrize(
    "text, call",
    [
        (
            """
            inputs: {x: [4], y: {shape: [4], optional: true}}
            layers: [{when: y is not None, expr: prev + y}, relu: {inplace: true}]
            """,
            "forward",
        ),
        (
            """
            input: [4]
            layers: [{name: z, linear: 4}, {name: y, relu: {inplace: true}}]
            methods: {finish: {from: z, to: y}}
            """,
            "finish",
        ),
    ],
)
def test_nothing_overwrites_what_the_caller_gave(text, call):
    x = -torch.ones(2, 4)
    getattr(class_of(f"\n            name: Net{text}")(), call)(x)
    assert_close(x, -torch.ones(2, 4))


def test_overwriting_the_last_step_would_overwrite_the_state():
    found = compile_text("""
        name: Net
        input: [3, 4]
        layers:
          - expr: input.detach()
          - {name: core, gru: {hidden_size: 4, returns: last}, frozen: true}
          - relu: {inplace: true}
        outputs: [relu1, core.h]
    """).diagnostics
    assert [each.code for each in found] == ["inplace-overwrites"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_precise_results_are_rounded_for_state_and_for_a_methods_caller(dtype):
    model = class_of("""
        name: Net
        input: [300]
        layers:
          - {name: angles, expr: "input + 0.37 * arange(3000, 3300)"}
          - {name: waves, expr: sin(angles)}
          - {name: core, gru_cell: {hidden_size: 300, state: angles}}
        outputs: [waves, core]
        methods: {place: {from: input, to: angles}}
    """)().to(dtype)
    x = torch.zeros(2, 300, dtype=dtype)
    waves, core = model(x)
    assert {each.dtype for each in (waves, core, model.place(x))} == {dtype}
    exact = torch.sin(0.37 * torch.arange(3000, 3300).double())
    assert_close(waves[0].double(), exact, atol=0.01, rtol=0)


def test_inspect_and_export_take_state_and_optional_inputs(tmp_path, capsys):
    spec, weights, out = (str(tmp_path / n) for n in ("n.yaml", "n.pt", "n.onnx"))
    Path(spec).write_text(textwrap.dedent(MASKED))
    x = "[[1, 2, 3, 4], [4, 3, 2, 1]]"
    for more, count in (([], 2), (["--input", "pad=[0, 1]"], 4)):
        assert main(["inspect", spec, "--input", x, *more, "--format", "json"]) == 0
        assert len(json.loads(capsys.readouterr().out)["layers"]) == count

    spec = str(ROOT / "tests/compiler/language/published/recurrent_ppo.yaml")
    model = fcgen.load(spec)()
    torch.save(model.state_dict(), weights)
    assert main(["export", spec, "--weights", weights, "-o", out]) == 0
    names = [each.name for each in onnxruntime.InferenceSession(out).get_outputs()]
    assert names == ["logits", "value", "h.out", "c.out"]


def test_forward_runs_a_shared_trunk_once():
    source, model, x = source_of(SHARED), class_of(SHARED)(), torch.randn(5, 4)
    assert (source.count("self.embed("), source.count("self.act(")) == (2, 0)
    torch.manual_seed(0)
    actor, critic = model(x)
    torch.manual_seed(0)
    features = model.embed(x)
    assert_close((actor, critic), (model.actor(features), model.critic(features)))
    assert "What both heads read." in model.embed.__doc__


OPTIONAL = "inputs: {x: [seq, 4], y: {shape: [seq, 4], optional: true}}"
TWO = "input: [4]\nlayers: [{name: a, linear: 4}, {name: b, linear: 4}, {name: c, add: [a, b]}]"
GRU = "input: [3, 4]\nlayers: [{name: core, gru: 4"


@pytest.mark.parametrize(
    "code, text, hint",
    [
        ("bad-name", f"{TWO}\noutputs: {{index: a, b: c}}", "tuple"),
        ("bad-name", f"{TWO}\noutputs: {{_a: c}}", "letter"),
        ("wrong-type", f"{TWO}\noutputs: {{a: [b, c]}}", "mapping to names"),
        ("not-a-chain", f"{TWO[:11]}layers: [relu]\nstyle: sequential\noutputs: {{y: relu1}}", "subclass"),
        ("unknown-name", f"{GRU}}}]\noutputs: core.c", "core.h"),
        ("bad-when", f"{GRU}, when: false}}]\noutputs: core.h", "no state"),
        ("rank-mismatch", "inputs: {x: [3, 4], h: [4]}\nlayers: [gru: {hidden_size: 4, state: h}]", "[1, 4]"),
        ("wrong-type", "inputs: {x: [3, 4], h: [1, 4]}\nlayers: [lstm: {hidden_size: 4, state: h}]", "[h, c]"),
        ("input-count", "inputs: {x: [4], h: [4]}\nlayers: [{from: [x, h], gru_cell: 4}]", "state: h"),
        ("rank-mismatch", "input: [3, 4]\nlayers: [gru_cell: 4]", "use gru"),
        ("may-be-none", "inputs: {x: [4], h: [4], c: {shape: [4], optional: true}}\nlayers: [lstm_cell: {hidden_size: 4, state: [h, c]}]", "both"),
        ("may-be-none", "input: {shape: [4], optional: true}\nlayers: [relu]", "first"),
        ("may-be-none", "inputs: {x: [4], y: {shape: [4], optional: true}, z: [4]}\nlayers: [relu]", "last"),
        ("may-be-none", f"{OPTIONAL}\nlayers: [add: [x, y]]", "when: y is not None"),
        ("may-be-none", f"{OPTIONAL}\nlayers: [relu]\noutputs: y", "output"),
        ("may-be-none", f"{OPTIONAL}\nlayers: [{{from: y, when: y is not None, relu: }}]", "block"),
        ("bad-when", f"{OPTIONAL}\nlayers: [{{when: y is None, relu: }}]", "y is not None"),
        ("bad-when", f"{OPTIONAL}\nlayers: [{{when: x is not None, relu: }}]", "optional: true"),
        ("bad-when", f"{OPTIONAL}\nlayers: [{{when: y, relu: }}]", "y is not None"),
        ("unknown-name", f"{OPTIONAL}\nlayers: [{{when: yy is not None, relu: }}]", "called yy"),
        ("bad-tie", f"{OPTIONAL}\nlayers: [{{name: a, when: y is not None, linear: 4}}, {{tie: a, linear: 4}}]", "`when`"),
        ("name-clash", "input: [4]\nblocks: {NamedTuple: {input: [n], layers: [relu]}}\nlayers: [{name: a, NamedTuple: }]\noutputs: {y: a}", "rename"),
        ("bad-expression", f"{OPTIONAL}\nlayers: [expr: x if y is None else y]", "when:"),
        ("shape-mismatch", f"{OPTIONAL}\nlayers: [{{when: y is not None, linear: 5}}]", "shape"),
        ("bad-use", f"{OPTIONAL}\nlayers: [{{name: a, when: y is not None, linear: 4}}, use: a]", "block"),
        ("free-size", "inputs: {x: [4], y: {shape: [n], optional: true}}\nlayers: [expr: x * n]", "shape[1]"),
        ("duplicate-name", f"{TWO}\nmethods: {{a: {{from: input, to: b}}}}", "a layer"),
        ("bad-name", f"{TWO}\nmethods: {{half: {{from: input, to: b}}}}", "nn.Module"),
        ("bad-method", f"{TWO}\nmethods: {{m: {{from: b, to: c}}}}", "needs a, which c reads"),
        ("bad-method", f"{TWO}\nmethods: {{m: {{from: [input, a], to: b}}}}", "no use"),
        ("bad-method", "input: [4]\nlayers: [{name: a, repeat: {times: 2, collect: tanh1, layers: [tanh]}}, {name: b, concat: [a, a.tanh1]}]\nmethods: {m: {from: a, to: b}}", "the list a.tanh1"),
        ("bad-method", "input: [4]\nlayers: [{name: a, repeat: {times: 2, collect: tanh1, layers: [tanh]}}]\nmethods: {m: {from: input, to: a.tanh1}}", "takes and gives tensors"),
        ("bad-method", f"{TWO}\nmethods: {{m: {{from: b, to: b}}}}", "computes"),
        ("unknown-name", f"{TWO}\nmethods: {{m: {{from: a, to: d}}}}", "called d"),
        ("free-size", "input: [n]\nlayers: [{name: a, expr: input.sum(1)}, {name: b, expr: a / n}]\nmethods: {m: {from: a, to: b}}", "m always gets"),
    ],
)  # fmt: skip
def test_a_mistake_is_reported_with_its_fix(code, text, hint):
    found = compile_text(f"name: Net\n{text}").diagnostics
    (error,) = (each for each in found if each.severity == "error")
    assert error.code == code
    assert hint in f"{error.message} {error.help}"


def test_the_code_is_clean_and_no_lint_fires(tmp_path):
    for number, text in enumerate((NAMED, STATE, MASKED, SHARED)):
        assert compile_text(text).diagnostics == []
        (tmp_path / f"net{number}.py").write_text(source_of(text))
    check_with_ruff_and_mypy(tmp_path)


@pytest.mark.parametrize(("first", "second"), [("x", "[prev, y]"), ("[x, y]", "prev")])
def test_each_call_of_a_block_chooses_its_optional_inputs(first, second):
    text = f"""
        name: Net
        params: {{deep: true}}
        inputs: {{x: [4], y: [4]}}
        blocks:
          Cell:
            inputs: {{x: [n], h: {{shape: [n], optional: true}}}}
            layers: [gru_cell: {{hidden_size: n, state: h}}]
        layers:
          - {{name: cell, from: {first}, when: deep, Cell: }}
          - {{from: {second}, use: cell}}
    """
    Net, (x, y) = class_of(text), torch.randn(2, 3, 4)
    model = Net()
    cell = model.cell.gru_cell1
    assert_close(model(x, y), cell(cell(x), y) if first == "x" else cell(cell(x, y)))
    assert_close(Net(deep=False)(x, y), x)
