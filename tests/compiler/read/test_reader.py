import pytest

from fcgen.compiler.diagnostics import Findings
from fcgen.compiler.read.keywords import recipe_problems
from fcgen.compiler.read.reader import read_spec
from tests.compiler.read.reading import HEAD, WHOLE, clean, read


def values(options):
    return {name: given.value for name, given in options.items()}


def test_every_key_reaches_the_spec():
    spec = clean(WHOLE)
    model = spec.model
    assert (model.name.value, model.doc) == ("Net", "Every key.")
    assert spec.container.value is None
    assert model.params["sizes"].default.value == (4, (2,))
    mode = model.params["mode"]
    assert (mode.default.value, mode.doc) == ("zeros", "How to pad.")
    assert mode.one_of.value == ("zeros", "reflect")
    assert [(i.name.value, i.shape.value, i.dtype) for i in model.inputs] == [
        ("image", (3, "height", 8), "float32"),
        ("tokens", "seq", "int64"),
    ]
    scale, table = model.tensors
    assert (scale.init.scheme, values(scale.init.options)) == ("normal", {"std": 0.1})
    assert table.init.value.value == ((1, 2), (3, "width"))
    assert (scale.buffer, table.buffer, table.shape) == (False, True, None)
    assert (len(model.outputs), len(spec.blocks["Embedding"].outputs)) == (2, 1)
    assert spec.file.init["linear"]["weight"].scheme == "xavier_uniform"
    assert spec.file.init["linear"]["bias"].value.value == "1 / fan_in"
    assert spec.expect["output"].value == ((4,), (2, 2))
    assert spec.train["optimizer"] == {"sgd": {"lr": 0.1, "momentum": 0.9}}
    assert spec.train_spans.keys() == spec.train.keys()


def test_every_form_reaches_its_entry():
    layers = clean(WHOLE).model.layers
    assert [(entry.kind, values(entry.options)) for entry in layers[1:]] == [
        ("batch_norm2d", {"momentum": None}),
        ("Embedding", {"gain": 2, "sparse": 3}),
        ("Embedding", {}),
        ("repeat", {"for": ("i", "w"), "in": "enumerate(sizes)"}),
        ("repeat", {"times": 2}),
        ("mlp", {"hidden": (4,), "dropout": 0}),
        ("sequential", {}),
        ("residual", {}),
        ("add", {"of": ("prev", "stem")}),
        ("concat", {"of": ("prev", "stem"), "dim": 2}),
        ("expr", {"formula": "prev * scale"}),
        ("reshape", {"shape": (-1, 2)}),
        ("permute", {"dims": (0, 2, 1)}),
        ("use", {"layer": "stem"}),
        ("layer", {"param": "activation", "words": ("relu", "tanh")}),
        ("module", {"class": "pkg.Swish", "output": (4,)}),
    ]
    stem = layers[0]
    assert (stem.name.value, stem.sources[0].value) == ("stem", "image")
    assert values(stem.init["weight"].options) == {"gain": 1.41}
    assert [entry.kind for entry in layers[6].layers] == ["layer_norm", "leaky_relu"]
    assert layers[8].layers[0].tie.value == "stem"
    assert values(layers[-1].args) == {"a": (1, None), "b": {"c": "d"}}


def test_only_an_exact_block_name_wins_over_a_kind():
    blocks = "blocks: {ReLU: {input: n, layers: [tanh]}}"
    layers = clean(f"{HEAD}- ReLU\n- RELU\n- re_lu\n{blocks}").model.layers
    assert [(entry.kind, entry.is_block) for entry in layers] == [
        ("ReLU", True),
        ("relu", False),
        ("relu", False),
    ]


def test_a_json_spec_may_name_its_schema():
    text = '{"$schema": "a.json", "name": "N", "input": 4, "layers": ["relu"]}'
    assert clean(text).model.name.value == "N"


def test_findings_keep_the_same_mistake_in_two_files_apart():
    findings = Findings()
    for path in "b.yaml", "a.yaml":
        spec = read_spec(f"{HEAD}- rleu\n- relu".encode(), path, findings)
        assert spec.model.layers[1].span.start == (path, 5, 3)
        read_spec(b"[", f"broken/{path}", findings)
    assert [each.path for each in findings.in_order()] == [
        "a.yaml",
        "b.yaml",
        "broken/a.yaml",
        "broken/b.yaml",
    ]


def test_null_means_absent():
    spec = clean(
        f"{HEAD}- {{linear: {{out_features: 2, bias: null}}, name: ~, init: {{bias: }}}}\n"
        "- mlp: {hidden: [2], activation: null, dropout: None}\n"
        "- Head: {width: null}\n"
        "blocks: {Head: {params: {width: 1}, input: n, layers: [relu]}}\n"
        "train:\nparams:\ninputs:\n"
    )
    linear, mlp, head = spec.model.layers
    assert (values(linear.options), linear.name) == ({"out_features": 2}, None)
    assert (linear.init, head.options, list(mlp.options)) == ({}, {}, ["hidden"])
    assert [entry.kind for entry in mlp.layers] == ["relu"]
    assert (spec.train, spec.container.value) == (None, "layers")


def test_an_alias_is_a_copy_in_its_own_place():
    first, second = clean(f"{HEAD}- &a {{linear: 4}}\n- *a").model.layers
    assert first is not second and first.options == second.options
    assert (first.span.line, second.span.line) == (4, 5)


def test_a_mistake_in_an_anchor_is_reported_once_and_breaks_each_copy():
    spec, found = read(f"{HEAD}- &a {{linear: 0}}\n- *a")
    assert len(found) == 1
    assert [entry.broken for entry in spec.model.layers] == [True, True]


def test_independent_mistakes_are_all_found_and_stay_local():
    spec, found = read(
        f"{HEAD}- {{rleu: , name: a}}\n- linear: 2\n- sequential: [{{dropout: 2}}, relu]\n"
        "- linear: {out_features: 1, out_features: 2}\ntrain: {epochs: 0}\nlr: 1\n"
    )
    assert [each.line for each in found] == [4, 6, 7, 8, 9]
    layers = spec.model.layers
    assert [entry.broken for entry in layers] == [True, False, False, True]
    assert [entry.broken for entry in layers[2].layers] == [True, False]
    assert (layers[0].kind, layers[0].name.value) == ("", "a")
    assert spec.train is None and not spec.model.broken


@pytest.mark.parametrize(
    "key", ["parms: {a: 1}", "params: {a: }", "tensors: {t: {}}", "outputs: 1"]
)
def test_a_mistake_in_the_interface_breaks_the_block(key):
    spec, found = read(f"{HEAD}- relu\n{key}")
    assert len(found) == 1 and spec.model.broken


def test_a_passed_value_does_not_vouch_for_an_equal_one_of_another_type():
    found = read(f"{HEAD}- linear: 1\n- linear: 1.0\n- linear: true")[1]
    assert [each.line for each in found] == [5, 6]


def test_a_recipe_from_python_may_hold_tuples_and_a_callable_loss():
    adam = {"Adam": {"betas": (0.9, 0.99)}}
    assert recipe_problems({"loss": len, "optimizer": adam, "seed": None}) == []


def test_each_mistake_in_a_recipe_from_python_is_listed():
    problems = recipe_problems(
        {
            "epochs": 2.0,
            "clip_grad_norm": float("nan"),
            "optimizer": object(),
            "lr": 0.1,
            "batch_size": True,
            "stop": {"patience": "n"},
        }
    )
    assert len(problems) == 6
    assert [problem.code for problem in problems].count("wrong-type") == 4
    endless = {}
    endless["stop"] = endless
    assert recipe_problems(endless)[0].code == "limit"
