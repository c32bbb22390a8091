"""`parallel`, and repeats that carry and collect."""

import pytest
import torch
from torch import nn

from fcgen.views.diagram.graph import Box, diagram_of
from fcgen.views.inspection import run_sample
from tests.compiler.lint.marked import codes, spec
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

PARAMS = "params: {ws: [3, 5], n: 2, deep: true}"
BLOCKS = """
blocks:
  One: {input: [m], layers: [linear: 4]}
  Swap:
    inputs: {a: [m], b: [k]}
    layers: [{name: u, from: b, linear: m + 1}, {name: v, expr: tanh(a)}]
    outputs: [u, v]
  Gated:
    inputs: {a: [m], b: [m], gate: [m]}
    layers: [{name: u, expr: a * gate}, {name: v, expr: b + u}]
    outputs: [u, v]
ignore: [unused]
"""
DOWN = "{name: down, repeat: {for: w, in: ws, collect: skip, layers: [{name: skip, linear: w}, tanh]}}"
UP = "repeat: {for: i, in: range(len(ws)), layers: [{expr: 'cat([prev, down.skip[-1 - i]], 1)'}, linear: 2]}"
FLOW = "{name: flow, from: [input, input], repeat: {times: n, layers: [Swap]}}"


def net(layers, shape="[4]"):
    return spec(shape, layers, PARAMS + BLOCKS)


def keys(model):
    return [key for key in model.state_dict() if key.endswith("weight")]


def parallel(layers, options="times: n"):
    return f"{{name: p, parallel: {{{options}, layers: [{layers}]}}}}"


@pytest.mark.parametrize(
    ("layers", "key"),
    [
        ("linear: 3", "p.1.weight"),
        ("expr: prev * 2, {name: fc, linear: 3}, expr: prev @ fc.weight", "p.1.weight"),
        ("sequential: [relu, linear: 3]", "p.1.1.weight"),
        ("One", "p.1.linear1.weight"),
        ("linear: 3, relu", "p.1.linear1.weight"),
        ("mlp: [3]", "p.1.mlp1.0.linear1.weight"),
    ],
)
def test_a_parallel_has_the_same_keys_and_outputs_in_both_styles(layers, key):
    text, x, outputs = net(parallel(layers)), torch.randn(2, 4), []
    for style, prefix in (("subclass", ""), ("sequential", "layers.")):
        torch.manual_seed(0)
        model = class_of(text, style)()
        assert keys(model)[-1] == prefix + key
        state = compile_text(text, style=style).require().state()
        assert [entry.key for entry in state] == list(model.state_dict())
        outputs += [model(x), torch.fx.symbolic_trace(model)(x)]
    torch.testing.assert_close(outputs[1:], outputs[:-1])


@pytest.mark.parametrize(
    ("options", "join"),
    [
        ("", lambda ends: torch.cat(ends, 1)),
        (", dim: -1", lambda ends: torch.cat(ends, 2)),
        (", join: stack, dim: 2", lambda ends: torch.stack(ends, 2)),
        (", join: add", sum),
        (", join: mean", lambda ends: sum(ends) / 3),
    ],
)
def test_each_join(options, join):
    text = net(
        parallel("linear: 3, expr: prev * w", "for: w, in: ws" + options), "[2, 4]"
    )
    model, x = class_of(text)(ws=[2, 7, 1]), torch.randn(5, 2, 4)
    expected = join([w * layer(x) for w, layer in zip([2, 7, 1], model.p, strict=True)])
    assert type(model.p) is nn.ModuleList
    torch.testing.assert_close(model(x), expected)
    (output,) = compile_text(text, {"ws": (2, 7, 1)}).require().outputs
    assert output.type.sample_shape == expected.shape[1:]


def test_arguments_that_leave_no_pass_or_would_broadcast_are_refused():
    summed = class_of(net(parallel("linear: w", "for: w, in: 'ws[1:]', join: add")))
    with pytest.raises(ValueError, match="at least one pass"):
        summed(ws=[3])
    with pytest.raises(RuntimeError, match="equal size"):
        summed(ws=[3, 3, 1])(torch.ones(2, 4))
    with pytest.raises(ValueError, match="n must be at least 1"):
        class_of(net(parallel("linear: 3")))(n=0)


@pytest.mark.parametrize("form", ["repeat", "parallel"])
def test_a_loop_over_the_rows_of_a_table_of_sizes(form):
    inner = f"{form}: {{for: w, in: row, layers: [linear: w, tanh]}}"
    layers = f"repeat: {{for: row, in: table, layers: [{inner}]}}"
    Net = class_of(spec("[4]", layers, "params: {table: [[2, 3], [5]]}"))
    assert Net()(torch.ones(2, 4)).shape == (2, 5)
    with pytest.raises(ValueError, match="at least 1"):
        Net(table=[[2, 0]])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_each_carried_tensor_has_its_own_sizes(count):
    text = net(f"{FLOW}; {{from: flow.u, linear: 2}}; concat: [prev, flow.v]")
    model = class_of(text)(n=count)
    a = b = x = torch.randn(3, 4)
    for block in model.flow:
        a, b = block.u(b), a.tanh()
    torch.testing.assert_close(model(x), torch.cat([model.linear1(a), b], 1))


def test_a_carrying_block_may_read_more():
    body = "{times: 2, layers: [{from: [prev, input2], Gated: }]}"
    layers = f"{{name: input2, expr: input + 1}}; {{name: f, from: [input, input], repeat: {body}}}; expr: f.v"
    x = torch.randn(3, 4)
    expected = x + x * (x + 1) + x * (x + 1) ** 2
    torch.testing.assert_close(class_of(net(layers))()(x), expected)


@pytest.mark.parametrize("widths", [[], [6], [2, 7, 3, 5]])
def test_each_collected_result_has_its_own_shape(widths):
    model = class_of(net(f"{DOWN}; {UP}"))(ws=widths)
    x = first = torch.randn(3, 4)
    skips = []
    for block in model.down:
        skips.append(block.skip(x))
        x = skips[-1].tanh()
    for block in model.repeat2:
        x = block.linear1(torch.cat([x, skips.pop()], 1))
    torch.testing.assert_close(torch.fx.symbolic_trace(model)(first), x)


NESTED = net(
    "{name: down, repeat: {for: w, in: ws, collect: [inner.weights, weights], layers: ["
    "{name: weights, when: w > 3, expr: prev + 100}, "
    "{name: inner, when: deep, repeat: {times: n, collect: weights, layers: [{name: weights, expr: prev + 1}]}}"
    "]}}; expr: 'cat([input, *down.weights], dim=1)'; linear: 1",
    "[1]",
)


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        ({}, [0, 1, 2, 102, 103, 104]),
        ({"ws": [9, 1, 9], "n": 1}, [0, 100, 101, 102, 202, 203]),
        ({"deep": False}, [0, 100]),
        ({"ws": []}, [0]),
    ],
)
def test_lists_come_out_flat_and_in_order_without_what_is_skipped(arguments, values):
    model, seen = class_of(NESTED)(**arguments), []
    model.linear1.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model(torch.zeros(1, 1))
    assert seen[0].tolist() == [values]


def test_a_collected_result_is_not_overwritten():
    body = "[{name: skip, linear: 4}, relu: {inplace: true}]"
    loop = f"{{name: down, repeat: {{times: n, collect: skip, layers: {body}}}}}"
    text = net(f"{loop}; expr: 'cat([prev, *down.skip[1:]], 1)'")
    assert codes(text) == ["inplace-overwrites"]
    torch.manual_seed(0)
    model = class_of(text.replace("n: 2", "n: 1"))(n=2)
    assert model(torch.randn(9, 4))[:, 4:].min() < 0


def test_a_slice_of_a_picked_result_is_checked_where_its_size_is_free():
    loop = "{name: down, repeat: {for: w, in: ws, collect: skip, layers: [{name: skip, expr: 'prev[:, 1:]'}]}}"
    model = class_of(net(f"{loop}; expr: 'down.skip[-1][:, n:]'", "[seq, 4]"))(n=3)
    assert model(torch.ones(1, 6, 4)).shape == (1, 1, 4)
    with pytest.raises(AssertionError, match="empty"):
        model(torch.ones(1, 5, 4))


UNCOLLECTED = DOWN.replace("collect: skip, ", "")
MISTAKES = [
    (f"{UNCOLLECTED}; {UP.replace('.skip[-1 - i]', '[i]')}", "`collect: skip`, and write down.skip[i]"),
    (f"{UNCOLLECTED}; expr: 'down.skip[0]'", "`collect: skip`, and write down.skip[i]"),
    (f"{UNCOLLECTED}; expr: 'skip[0]'", "`collect: skip` there and read down.skip[i]"),
    (f"{UNCOLLECTED}; {{from: down.skip, relu: }}", "`collect: skip` there"),
    (f"{DOWN}; expr: 'down[1]'", "down.skip[i]"),
    (f"{DOWN}; expr: 'down[0]'", "down.skip[i]"),
    (f"{DOWN}; {{from: 'down.skip[0]', relu: }}", "only an expr can read an item"),
    (f"{DOWN}; {{from: down.skip, relu: }}", "only an expr can read a list"),
    (f"{DOWN}; add: [prev, down.skip]", "only an expr can read a list"),
    (f"{DOWN}; expr: down.skip", "join them with cat or stack"),
    (f"{DOWN}; expr: 'cat([prev, down.skip], 1)'", "spread another list with *"),
    (f"{DOWN}; expr: sum(down.skip)", "stack([a, *more]).sum(dim=0)"),
    (f"{DOWN}; use: down.skip", "only all of down runs again"),
    (f"{DOWN}; expr: 'down.skip[2]'", "holds 2 results"),
    (f"{DOWN}; expr: 'down.skip[0, 1]'", "one integer or a slice"),
    (f"{DOWN}; expr: 'down.skip[batch]'", "may differ from call to call"),
    (f"{DOWN}; expr: 'cat(down.skip[2:], 1)'", "empty list"),
    (f"{DOWN}; expr: 'stack(down.skip, 1)'", "needs equal shapes"),
    (f"{DOWN}; sequential: [expr: 'down.skip[0]']", "plain chain"),
    (DOWN.replace("collect: skip", "collect: skp"), "did you mean skip"),
    (DOWN.replace("collect: skip", "collect: input"), "{name: skip, expr: input}"),
    (DOWN.replace("collect: skip", "collect: [skip, skip]"), "collected twice"),
    (f"repeat: {{times: 2, collect: skip, layers: [{DOWN}]}}", "collect: down.skip"),
    ("sequential: [repeat: {times: 2, collect: relu1, layers: [relu]}]", "plain chain"),
    ("repeat: {times: 2, layers: [{from: [input, input], Swap: }]}", "beside the repeat"),
    (FLOW.replace("Swap", "Gated").replace("input]", "input, input]"), "from: [prev, context]"),
    (FLOW.replace("Swap", "Swap, relu"), "only a repeat of one block"),
    (f"{FLOW}; relu", "flow.u or flow.v"),
    (FLOW.replace("times", "collect: swap1.u, times"), "both a list and the last result"),
    (parallel("relu", "times: 0"), "at least 1"),
    (parallel("relu", "for: w, in: 'ws[2:]'"), "at least one pass"),
    (parallel("relu", "times: 2, join: add, dim: 1"), "dim has no effect"),
    (parallel("relu", "times: 2, join: sum"), "add"),
    (parallel("relu", "times: 2, dim: n"), "dim"),
    (parallel("linear: w", "for: w, in: ws, join: mean"), "(batch, 3) from p.0 and (batch, 5) from p.1"),
    (f"{{name: a, relu: }}; sequential: [{parallel('add: [a, input]')}]", "plain chain"),
]  # fmt: skip


@pytest.mark.parametrize(("layers", "said"), MISTAKES)
def test_a_mistake_shows_the_spelling(layers, said):
    found = compile_text(net(layers)).diagnostics
    assert {each.severity for each in found} == {"error"}
    assert said in f"{found[0].message} {found[0].help}", found


@pytest.mark.parametrize(
    "layers",
    [
        DOWN.replace("name: down", "name: down, when: pad is not None"),
        f"{DOWN}; {{name: again, from: x, when: pad is not None, use: down}}",
    ],
)
def test_no_optional_input_decides_the_length_of_a_list(layers):
    inputs = "{x: [4], pad: {shape: [4], optional: true}}"
    assert codes(spec(inputs, layers, "params: {ws: [4, 4]}")) == ["bad-when"]


def test_a_pass_in_the_callers_forward_keeps_positions_precise():
    angles = "expr: 'sin(prev + arange(3000, 3004) / 2)', linear: 1"
    model = class_of(net(f"tanh; relu; {parallel(angles)}"))()
    exact, x = model(torch.zeros(1, 4)), torch.zeros(1, 4, dtype=torch.bfloat16)
    torch.testing.assert_close(model.bfloat16()(x), exact.bfloat16(), atol=0.02, rtol=0)


def test_a_list_can_be_all_that_is_read_but_must_be_read():
    rest = "params: {ws: [3, 5]}"
    assert codes(spec("[4]", f"{DOWN}; expr: 'cat(down.skip, 1)'", rest)) == []
    assert codes(spec("[4]", DOWN, rest)) == ["unused"]


EVERYTHING = net(
    f"{FLOW}; {{from: flow.u, linear: 3}}; {parallel('expr: prev * 2, linear: 3')}; "
    f"{DOWN}; {UP}; sequential: [{parallel('residual: [linear: 2]')}]"
)


def test_inspect_shows_every_pass_and_each_join():
    trace = run_sample(compile_text(EVERYTHING).require(), [torch.ones(4)], None, 0)
    values = {each.node.path: each.output for each in trace.steps}
    assert values["p.concat"].equal(torch.cat([values["p.0"], values["p.1"]], 1))
    assert values["p[1].expr1"].equal(2 * values["linear1"])
    assert values["repeat3.0.expr1"][:, 5:].equal(values["down.1.skip"])
    assert values["sequential1.p.concat"].equal(trace.outputs[0])


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_a_diagram_takes_no_result_for_a_free_tensor(depth):
    waiting = list(diagram_of(compile_text(EVERYTHING).require(), depth).contents)
    while waiting:
        if isinstance(part := waiting.pop(), Box):
            assert "tensor" not in part.lines
        else:
            waiting += part.contents


def test_the_code_is_clean(tmp_path):
    own_weight = net(parallel("{name: fc, linear: 3}, expr: prev @ fc.weight"))
    for number, text in enumerate([EVERYTHING, NESTED, own_weight]):
        (tmp_path / f"net{number}.py").write_text(source_of(text))
    check_with_ruff_and_mypy(tmp_path)
    assert "torch.cat([branch(x * 2) for branch in self.p], dim=1)" in source_of(
        EVERYTHING
    )


def test_a_parallel_counts_its_passes_only_for_a_formula():
    assert "enumerate" not in source_of(net(parallel("lstm_cell: 3")))
    text = net(parallel("lstm_cell: 3, expr: prev * _", "for: _, in: ws"))
    model, x = class_of(text)(), torch.randn(2, 4)
    expected = [w * cell(x)[0] for w, cell in zip([3, 5], model.p, strict=True)]
    torch.testing.assert_close(model(x), torch.cat(expected, 1))


def test_a_docstring_tells_a_size_that_a_loop_changes_from_the_inputs():
    block = "{params: {ws: [8]}, input: [features], layers: [mlp: ws]}"
    source = source_of(spec("[4]", "Stack", f"blocks: {{Stack: {block}}}"))
    assert "(batch, features) -> (batch, out_features)" in source


def test_a_pass_that_only_uses_a_layer_says_so():
    source = source_of(net(f"{{name: a, linear: 4}}; {parallel('use: a')}"))
    assert "Runs layers that it is given." in source
