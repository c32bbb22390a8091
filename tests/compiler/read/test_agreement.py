"""The published schema and the reader differ only as docs/editors.md lists.

Each listed difference has a repair here, which removes it from a spec. Where the two
disagree, they must agree after the repairs.
"""

import json
import os
import random
import re
from collections import Counter

import pytest
import yaml
from jsonschema import Draft7Validator

from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.layers import KINDS
from tests.compiler.read.damage import CHOICES, GROUPS, damaged_spec, places
from tests.compiler.read.reading import HEAD, read
from tests.tools import ROOT

COUNT = int(os.environ.get("FCGEN_DAMAGED_SPECS", "4000"))
VALIDATOR = Draft7Validator(json.loads((ROOT / "fcgen.schema.json").read_bytes()))
PAGE = (ROOT / "docs/editors.md").read_text(encoding="utf-8")
BUILTINS = KINDS | FORMS
HOLDS_LAYERS = dict.fromkeys(["layers", "sequential", "residual"])


def catalog_name(word, entries):
    def fold(text):
        return text.replace("_", "").lower()

    for name, entry in entries.items():
        if fold(word) in (fold(name), fold(getattr(entry, "torch_class", "") or name)):
            return name
    return None


def layers_in(spec):
    """Their places, inner ones first, so that each can be changed."""
    for holder, key in reversed(list(places(spec))):
        value = holder[key]
        if key in ("norm", "activation"):
            yield holder, key
        elif isinstance(value, list) and catalog_name(str(key), HOLDS_LAYERS):
            yield from ((value, index) for index in range(len(value)))


def respell(holder, key, entries, is_to_stay=lambda word: False):
    """The spellings that the editor completes stay as they are."""

    def spelling(word):
        name = catalog_name(word, entries)
        if name is None or is_to_stay(word):
            return word
        theirs = [getattr(entries[name], a, "") for a in ("torch_class", "function")]
        return word if word in theirs else name

    value = holder[key]
    if isinstance(value, str):
        holder[key] = spelling(value)
    elif isinstance(value, dict):
        holder[key] = {spelling(word): each for word, each in value.items()}


def has_a_capital(word):
    return re.match("[^a-z_0-9]", word)


def use_catalog_spelling(spec):
    for holder, key in layers_in(spec):
        respell(holder, key, BUILTINS, has_a_capital)
    for holder, key in reversed(list(places(spec))):
        if key in CHOICES:
            respell(holder, key, CHOICES[key])
        elif key == "init":
            respell(holder, key, KINDS if holder is spec else SCHEMES)
            if isinstance(holder[key], dict):
                for inner, name in reversed(list(places(holder[key]))):
                    respell(inner, name, SCHEMES)


def replace_capitalised_layers(spec):
    for holder, key in layers_in(spec):
        layer = holder[key]
        if isinstance(layer, str) and has_a_capital(layer):
            holder[key] = "relu"
        elif isinstance(layer, dict):
            for word in list(filter(has_a_capital, layer)):
                del layer[word]
                layer["relu"] = None


def drop_second_kinds(spec):
    for holder, key in layers_in(spec):
        if isinstance(layer := holder[key], dict):
            for word in [word for word in layer if word in BUILTINS][1:]:
                del layer[word]


def make_whole_floats_integers(spec):
    for holder, key in places(spec):
        if isinstance(holder[key], float) and holder[key].is_integer():
            holder[key] = int(holder[key])


def shrink_huge_integers(spec):
    for holder, key in places(spec):
        if holder[key] == 2**64:
            holder[key] = 2**63


def drop_kinds_initialised_twice(spec):
    if isinstance(inits := spec.get("init"), dict):
        spec["init"] = {catalog_name(k, KINDS) or k: v for k, v in inits.items()}


def rename_blocks_in_other_alphabets(spec):
    if isinstance(blocks := spec.get("blocks"), dict):
        spec["blocks"] = {k if k.isascii() else k.upper(): v for k, v in blocks.items()}


def fill_run_together_args(spec):
    for holder, key in places(spec):
        if key == "args" and isinstance(args := holder[key], dict):
            args |= {k: 1 for k in args if args[k] is None and not k.isidentifier()}


def drop_quoted_merges(spec):
    for holder, key in list(places(spec)):
        if key == "<<":
            del holder[key]


def write_out_chosen_layers(spec):
    """Which words are params, and what those choose among, is beyond a schema."""
    for holder, key in layers_in(spec):
        if isinstance(holder[key], str) and key in ("norm", "activation"):
            holder[key] = "relu"
        elif isinstance(layer := holder[key], dict) and "layer" in layer:
            del layer["layer"]
            layer["relu"] = None


def drop_includes(spec):
    spec.pop("include", None)


BLOCK = "{input: 4, layers: [relu]}"
# Who alone accepts it, the start of its row on the page, an example, and its repair.
LISTED = [
    ("reader", "`batchnorm1d`", "- batchnorm1d", use_catalog_spelling),
    ("reader", '`"<<"`', '- relu\n"<<": 1', drop_quoted_merges),
    ("schema", "`linear: 64.0`", "- linear: 64.0", make_whole_floats_integers),
    ("schema", "A spec past a", f"- linear: {2**64}", shrink_huge_integers),
    ("schema", "`BatchNorm1d`", "- ReLU: {a: 1}", replace_capitalised_layers),
    ("schema", "A layer with two kinds", "- {relu: , tanh: }", drop_second_kinds),
    ("schema", "`init: {linear", "- relu\ninit: {linear: {}, Linear: {}}", drop_kinds_initialised_twice),
    ("schema", "A block called `é", f"- relu\nblocks: {{é: {BLOCK}}}", rename_blocks_in_other_alphabets),
    ("schema", "`args: {k:3}`", "- module: {class: a.B, args: {'k:3': }}", fill_run_together_args),
    ("schema", "`layer: nope`", "- layer: nope", write_out_chosen_layers),
    ("schema", "`include: gone.yaml`", "- relu\ninclude: gone.yaml", drop_includes),
]  # fmt: skip
OUTCOMES = {
    (True, True): "both",
    (True, False): "schema",
    (False, True): "reader",
    (False, False): "neither",
}


def who_accepts(spec):
    return OUTCOMES[VALIDATOR.is_valid(spec), not read(json.dumps(spec))[1]]


def who_accepts_after_repairs(spec):
    """A repair is made only for a disagreement in its own direction."""
    left = [(side, repair) for side, _, _, repair in LISTED]
    while (side := who_accepts(spec)) in dict(left):
        chosen = next(each for each in left if each[0] == side)
        left.remove(chosen)
        chosen[1](spec)
    return side


def test_both_accept_the_specs_before_the_damage():
    for spec, _ in (each for group in GROUPS for each in group):
        assert who_accepts(spec) == "both", spec


def test_on_damaged_specs_they_differ_only_as_listed():
    rng, outcomes = random.Random(0), Counter()
    for _ in range(COUNT):
        spec = damaged_spec(rng)
        written = json.dumps(spec)
        side = who_accepts_after_repairs(spec)
        assert side in ("both", "neither"), f"only the {side} accepts {written}"
        outcomes[side] += 1
    assert min(outcomes["both"], outcomes["neither"]) > COUNT / 5


@pytest.mark.parametrize(("side", "row", "text", "repair"), LISTED)
def test_each_listed_difference_is_real(side, row, text, repair):
    assert f"\n| {row}" in PAGE
    spec = yaml.safe_load(HEAD + text)
    assert who_accepts(spec) == side
    repair(spec)
    assert who_accepts(spec) == "both"
