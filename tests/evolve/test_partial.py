"""`migrate --partial`: each layer gets its own weights, or starts fresh."""

import json
import random

import pytest
import torch
from safetensors.torch import load_file, save_file, save_model

from fcgen.compiler.pipeline import compile_bytes
from fcgen.evolve.compare.alignment import map_keys_partly
from fcgen.evolve.compare.verdict import Pair
from tests.evolve.test_migrate import trained
from tests.evolve.test_verdicts import DECODED, NAMED, TIED
from tests.tools import ROOT


def chain(text, style="subclass"):
    """`a=8` is a linear layer named a, `8` one without a name, and a word its kind."""
    layers = []
    for name, _, layer in (each.rpartition("=") for each in text.split()):
        item = {"linear": int(layer)} if layer.isdigit() else {layer: {}}
        layers.append(item | ({"name": name} if name else {}))
    return f"style: {style}\nlayers: {json.dumps(layers)}"


def carried(old, new):
    """Each carried layer's old name, by its new one."""
    texts = (x if x.startswith("input") else f"input: [4]\n{x}" for x in (old, new))
    networks = (
        compile_bytes(f"name: Net\n{text}".encode(), "net.yaml").require()
        for text in texts
    )
    pair = Pair(*networks)
    keys = map_keys_partly(pair.old, pair.new)
    return {now.rpartition(".")[0]: was.rpartition(".")[0] for now, was in keys.items()}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # A new head, a wider layer and an added one; then each with a rename.
        ("a=4 b=4 c=2", "a=4 b=4 c=3", "a b"),
        ("a=4 b=4 c=4 d=2", "a=4 b=9 c=4 d=2", "a d"),
        ("a=4 b=4 c=2", "new=4 a=4 b=4 c=2", "a b c"),
        ("a=5 b=6 c=2", "b=5 c=6 d=3", "b:a c:b"),
        ("a=5 b=5 c=2", "b=5 a=5 c=3", "b:a a:b"),
        ("fc1=4 fc2=4 fc3=2", "fc1=4 fc2=4 fc3=4 fc4=2", "fc1 fc2 fc4:fc3"),
        ("a=4 relu b=4 relu c=2", "a=4 batch_norm gelu p=4 gelu c=2", "a p:b c"),
        ("a=4 relu b=5 relu c=2", "a=4 relu z=4 relu p=5 relu c=2", "a p:b c"),
        ("a=4 b=4 c=4 d=4", "p=9 q=4 r=4 s=4", "r:c s:d"),
        ("a=4 b=4 c=2", "p=4 b=4 new=4 c=2", "p:a b c"),
        ("a=5 b=6 c=7 d=2", "p=5 new=5 q=6 r=7 s=3", "p:a q:b r:c"),
        ("fc1=4 fc2=4", "fc0=4 fc1=4 fc2=4", "fc1 fc2"),
        ("fc1=4 fc2=4 fc3=4", "fc1=4 new=4 fc2=4 fc3=9", "fc1 fc2"),
        # Automatic names shift.
        ("8 8 2", "8 8 8 2", "linear1 linear2 linear4:linear3"),
        (
            "8 8 8 2",
            "4 8 8 8 z=2",
            "linear2:linear1 linear3:linear2 linear4:linear3 z:linear4",
        ),
        # The same shape in another place is another layer.
        ("a=4 b=9 c=4 d=2", "b=9 c=4 z=4 d=2", "b c d"),
        ("a=9 b=9 c=2", "p=5 q=9 r=9 s=3 t=2", ""),
        # One layer goes and another of its shape comes.
        ("a=4 b=4 c=4 d=2", "a=4 c=4 z=4 d=2", "a c d"),
        ("a=4 b=4 c=4 d=2", "a=4 c=4 4 d=2", "a c d"),
        ("a=4 b=4 c=2", "b=4 c=4 d=3", "b"),
        ("a=8 b=8 c=2", "b=8 z=8 c=2", "c"),
        ("fc1=4 fc2=4 fc3=4", "fc1=4 fc3=4 fc4=4", "fc1 fc3"),
        ("a=4 b=4 relu c=2", "a=4 relu z=4 c=2", "a c"),
        ("a=4 b=4 c=2", "a=4 p=4 q=4 c=2", "a c"),
        ("a=4 b=4 c=4 d=2", "a=4 z=4 d=2", "a d"),
    ],
)
def test_layers_are_matched_by_place(old, new, expected):
    pairs = {each.split(":")[0]: each.split(":")[-1] for each in expected.split()}
    assert carried(chain(old), chain(new)) == pairs


@pytest.mark.parametrize("seed", range(40))
def test_a_removed_layer_is_never_taken_for_one_added_elsewhere(seed):
    draw = random.Random(seed)
    old = list("abcdef")
    gone, come = draw.sample(range(len(old)), 2)
    kept = old[:gone] + old[gone + 1 :]
    new = [*kept[:come], "z", *kept[come:]]
    texts = (chain(" relu ".join(f"{name}=4" for name in side)) for side in (old, new))
    assert carried(*texts) == {name: name for name in kept}


def test_a_head_on_another_layer_is_another_head():
    def net(name, source):
        head = f"{{name: {name}, from: {source}, linear: 2}}"
        trunk = "{name: a, linear: 4}, {name: b, linear: 4}"
        return f"layers: [{trunk}, {head}]\noutputs: [b, {name}]"

    assert carried(net("early", "a"), net("late", "b")) == {"a": "a", "b": "b"}


def test_blocks_are_told_apart_by_name_and_may_be_renamed_as_they_grow():
    def stacks(**depths):
        layers = [
            {"name": name, "repeat": {"times": times, "layers": [{"linear": 4}]}}
            for name, times in depths.items()
        ]
        return f"layers: {json.dumps(layers)}"

    for old, new, was, now in [
        (stacks(a=2, b=2), stacks(b=2, c=2), "b", "b"),
        (stacks(a=2), stacks(p=3), "a", "p"),
    ]:
        expected = {f"{now}.{i}.linear1": f"{was}.{i}.linear1" for i in range(2)}
        assert carried(old, new) == expected


def test_names_count_even_where_renaming_would_keep_the_outputs(write, migrate):
    write(chain("a=4 b=4 c=4"), chain("a=4 c=4 z=4"))
    torch.save(state := trained().state_dict(), "w.pt")
    out = migrate("w.pt", "out.pt", "--partial").out
    assert "dropped  b.weight" in out and "fresh    z.weight" in out
    assert torch.equal(torch.load("out.pt")["c.weight"], state["c.weight"])
    assert "outputs are equal" in migrate("w.pt", "renamed.pt").err


def test_a_norm_after_every_layer_moves_every_position():
    old = chain("4 relu 4 relu 4", "sequential")
    new = chain("4 batch_norm relu 4 batch_norm relu 4", "sequential")
    assert carried(old, new) == {f"layers.{3 * i}": f"layers.{2 * i}" for i in range(3)}


@pytest.mark.parametrize("more", ["", ", batch_norm"])
def test_branches_of_one_shape_are_told_apart_by_what_reads_them(more):
    def branches(first, second, formula, rest):
        linears = [f"{{name: {n}, from: input, linear: 4}}" for n in (first, second)]
        return f"layers: [{', '.join(linears)}, expr: {formula}, {rest}]"

    old = branches("a", "b", "a - exp(b)", "linear: 2")
    new = branches("q", "p", "p - exp(q)", f"linear: 3{more}")
    assert carried(old, new) == {"p": "a", "q": "b"}
    rewritten = branches("a", "b", "-exp(b) + a", f"linear: 3{more}")
    assert carried(old, rewritten) == {"a": "a", "b": "b"}


def test_weights_follow_inputs_and_outputs_that_change_places():
    heads = "layers: [{name: p, linear: 2}, {name: q, from: input, linear: 2}]\n"
    old, new = (f"{heads}outputs: [{order}]" for order in ("p, q", "q, p"))
    assert carried(old, new) == {"p": "p", "q": "q"}
    towers = "{name: p, from: a, linear: 2}, {name: q, from: b, linear: 2}, add: [p, q]"
    old, new = (
        f"inputs: {{{inputs}}}\nlayers: [{towers}]"
        for inputs in ("a: [4], b: [4]", "b: [4], a: [4]")
    )
    assert carried(old, new) == {"p": "p", "q": "q"}


@pytest.mark.parametrize("dilations", [(1, 2), (1, 1)])
@pytest.mark.parametrize("names", ["zb", "bc", "zy"])
def test_renamed_branches_of_a_sum_keep_their_own_weights(names, dilations):
    def summed(names, classes):
        conv = {"out_channels": 4, "kernel_size": 3, "padding": "same"}
        layers = [
            {"name": name, "from": "input", "conv1d": conv | {"dilation": dilation}}
            for name, dilation in zip(names, dilations, strict=True)
        ]
        layers += [{"add": list(names)}, {"linear": classes}]
        return f"input: [4, 9]\nlayers: {json.dumps(layers)}"

    expected = dict(zip(names, "ab", strict=True))
    if (names, dilations) == ("bc", (1, 1)):  # Only the name tells these apart.
        expected = {"b": "b", "c": "a"}
    assert carried(summed("ab", 2), summed(names, 3)) == expected


def test_deeper_stages_keep_the_blocks_that_they_had():
    text = (ROOT / "specs/resnet18.yaml").read_text().rpartition("expect:")[0]
    deeper = text.replace("BasicBlock]", "BasicBlock, BasicBlock]")
    deeper = deeper.replace("256}]", "256}, BasicBlock: {planes: 256}]")
    old, new = (compile_bytes(x.encode(), "net.yaml").require() for x in (text, deeper))
    pair = Pair(old, new)
    assert len(new.state()) > len(old.state())
    assert map_keys_partly(pair.old, pair.new) == {e.key: e.key for e in old.state()}


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_carry_exactly_the_layers_that_keep_their_shape(seed):
    draw = random.Random(seed)
    old = [
        (f"{name}x", width)
        for name, width in zip("abcdefg", draw.sample(range(5, 30), 7), strict=True)
    ]
    new = [
        (name.upper() if draw.random() < 0.5 else name, width) for name, width in old
    ]
    if draw.random() < 0.7:
        at = draw.randrange(len(new))
        new[at] = new[at][0], 40
    at = draw.randrange(1, len(new))
    new.insert(at, ("added", new[at - 1][1]))

    def shapes(layers):
        sizes = [4, *(width for _, width in layers)]
        return {name: sizes[i : i + 2] for i, (name, _) in enumerate(layers)}

    was = shapes(old)
    expected = {n: n.lower() for n, s in shapes(new).items() if s == was.get(n.lower())}
    texts = (chain(" ".join(f"{n}={w}" for n, w in side)) for side in (old, new))
    assert carried(*texts) == expected


def test_the_rest_starts_as_the_new_spec_says_and_is_listed(write, migrate):
    head = "{name: out, linear: 3, init: {bias: 0.5}}"
    new = f"layers: [{{name: first, linear: 8}}, batch_norm, {head}]"
    write(chain("a=8 batch_norm out=2"), new)
    state = {
        k: v.half() if v.is_floating_point() else v
        for k, v in trained().state_dict().items()
    }
    save_file(state, "w.safetensors")
    assert "--partial" in migrate("w.safetensors").err
    status, out, err = migrate("w.safetensors", "out.safetensors", "--partial")
    assert (status, "7 keys carried over, 2 fresh and 2 dropped" in err) == (0, True)
    lines = {" ".join(line.split()) for line in out.splitlines()}
    assert lines > {"kept bn1.running_var", "renamed a.bias -> first.bias"}
    assert lines > {"fresh out.weight", "dropped out.weight"}
    written = load_file("out.safetensors")
    trained("new.yaml").load_state_dict(written)
    assert torch.equal(written["first.weight"], state["a.weight"])
    assert torch.equal(written["bn1.running_var"], state["bn1.running_var"])
    torch.testing.assert_close(written["out.bias"], torch.full((3,), 0.5).half())


def test_ties_and_custom_modules(write, migrate):
    gain = "{name: gain, module: {class: torch.nn.PReLU}}"
    old = TIED.replace("layers: [", f"layers: [{gain}, ")
    write(old, old.replace("name: gain", "name: slope")[:-1] + ", linear: 3]")
    save_model(model := trained(), "w.safetensors")
    status, out, _ = migrate("w.safetensors", "out.pt", "--partial")
    assert (status, "dropped" in out) == (0, False)
    written = torch.load("out.pt")
    assert torch.equal(written["slope.weight"], model.gain.weight)
    assert torch.equal(written["b.weight"], model.a.weight)


def test_it_still_proves_a_rename_and_refuses_where_nothing_fits(write, migrate):
    write(NAMED, NAMED.replace("name: a", "name: first"))
    torch.save(trained().state_dict(), "w.pt")
    assert "outputs are equal" in migrate("w.pt", "out.pt", "--partial").err
    write(NAMED, chain("9"))
    assert "no layer of old.yaml" in migrate("w.pt", "none.pt", "--partial").err


def test_a_parametrized_weight_goes_only_to_its_like():
    kept = {name: name for name in ("a", "a.parametrizations.weight", "b")}
    assert carried(DECODED, DECODED.replace("relu", "tanh")) == kept
    spectral, orthogonal = (
        DECODED.replace("weight_norm", each) for each in ("spectral_norm", "orthogonal")
    )
    assert carried(spectral, orthogonal) == {"b": "b"}


@pytest.mark.parametrize("name", ["head", "classifier"])
def test_a_head_of_the_same_shape_can_start_fresh(write, migrate, name):
    write(chain("head2=8 relu head=10"), chain(f"head2=8 relu {name}=10"))
    torch.save(state := trained().state_dict(), "w.pt")
    err = migrate("w.pt", "carried.pt", "--partial").err
    assert ("--fresh classifier" in err) == (name == "classifier")
    status, out, err = migrate("w.pt", "out.pt", "--fresh", name)
    assert (status, "2 keys carried over, 2 fresh and 2 dropped" in err) == (0, True)
    assert f"fresh    {name}.weight" in out
    written = torch.load("out.pt")
    assert torch.equal(written["head2.weight"], state["head2.weight"])
    assert not torch.equal(written[f"{name}.weight"], state["head.weight"])
    status, _, err = migrate("w.pt", "no.pt", "--fresh", f"{name}s")
    assert (status, f"did you mean {name}" in err) == (2, True)


def test_a_fresh_layer_takes_its_tied_weight_along_and_may_be_custom(write, migrate):
    gain = "{name: gain, module: {class: tests.evolve.custom.Gain}}"
    write(*[TIED.replace("layers: [", f"layers: [{gain}, ")] * 2)
    torch.save(trained().state_dict(), "w.pt")
    out = migrate("w.pt", "out.pt", "--fresh=b", "--fresh=gain").out
    fresh = {line.split()[1] for line in out.splitlines() if line.startswith("fresh")}
    assert fresh == {"gain.gain", "a.weight", "b.weight", "b.bias"}
