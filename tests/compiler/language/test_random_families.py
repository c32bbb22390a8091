"""Random specs with chosen layers, docs and a variant, and their blocks in other files.

The interpreter gets the same spec in one piece, with the chosen kind written out.
"""

import json
import os
import random
import re
import warnings
from collections import Counter
from functools import partial

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_spec
from fcgen.runtime.loading import load_source
from tests.compiler.language.drawing import draw_params, draw_spec
from tests.compiler.language.interpreter import TooLarge
from tests.compiler.language.test_random_specs import FREE, check_run, float64
from tests.tools import check_with_ruff_and_mypy

__all__ = ["float64"]

COUNT = int(os.environ.get("FCGEN_SPECS", "400")) // 5
WORDS = ["tanh", "prelu", "identity", "layer_norm", "batch_norm"]
REPLACED = {*WORDS, "gelu", "rms_norm", "leaky_relu", "dropout", "softmax"}
LISTS = ("layers", "sequential", "residual")
IGNORED = ["erases-input", "softmax-of-one", "unused"]


def with_entries(data, change):
    """A copy in which each layer, however deep, has been changed."""
    if not isinstance(data, dict):
        return data
    return {
        key: [change(with_entries(each, change)) for each in value]
        if key in LISTS and isinstance(value, list)
        else with_entries(value, change)
        for key, value in data.items()
    }


def with_kind(spec, layer, word):
    """`layer` in place of the simple layers, and `word` as each mlp's norm."""

    def change(entry):
        entry = {entry: None} if isinstance(entry, str) else entry
        if "mlp" in entry:
            return entry | {"mlp": entry["mlp"] | {"norm": word}}
        rest = {key: value for key, value in entry.items() if key not in REPLACED}
        return entry if rest == entry else rest | layer

    return with_entries(spec, change)


def as_family(spec, rng):
    blocks = spec.get("blocks", {})

    def change(entry):
        passed = {k: (entry[k] or {}) | {"kind": "kind"} for k in entry if k in blocks}
        doc = {"doc": f"Doc {rng.getrandbits(40)}."} if rng.random() < 0.3 else {}
        return entry | passed | doc

    family = with_entries(with_kind(spec, {"layer": "kind"}, "kind"), change)
    for each in (family, *family.get("blocks", {}).values()):
        each["params"]["kind"] = {"default": rng.choice(WORDS), "one_of": WORDS}
    return family | {"ignore": IGNORED}


def write_files(family, folder):
    """Each block in a library of its own, which includes those before it."""
    (folder / "parts").mkdir(parents=True)
    before = []
    for name, block in family.get("blocks", {}).items():
        library = {"include": before, "blocks": {name: block}}
        (folder / f"parts/{name}.json").write_text(json.dumps(library))
        before = [f"{name}.json"]
    own = family | {"blocks": None, "include": [f"parts/{each}" for each in before]}
    (folder / "net.json").write_text(json.dumps(own))
    return folder / "net.json"


def check_seed(seed, folder):
    rng, spec = random.Random(seed), draw_spec(seed)
    family, word, params = as_family(spec, rng), rng.choice(WORDS), draw_params(rng)
    values = params | {"kind": word}
    has_class = spec.get("container", "") is not None
    if has_class:
        family["variants"] = {"other": values}
    path = write_files(family, folder / str(seed))
    built = compile_spec(path).network
    sized, general = (compile_spec(path, values | more).network for more in (FREE, {}))
    if not (built and sized and general):
        return "refused"
    source = render(built, "net.json")
    (folder / f"net{seed}.py").write_text(source)
    if '"when"' not in json.dumps(family):  # Else a layer may never be constructed.
        used = [family.get("blocks", {}).get(each.name) for each in built.definitions]
        docs = re.findall(r"Doc \d+\.", json.dumps([family["layers"], used]))
        assert [each for each in docs if f"# {each}" not in source] == []
    net = load_source(source, "Net")
    make = (lambda **_: net.other()) if has_class else partial(net, kind=word)
    check_run(with_kind(spec, {word: None}, word), make, params, sized, general)
    return "chooses" if "make_kind" in source else "runs"


def test_fcgen_and_torch_agree(float64, tmp_path):
    outcomes = Counter()
    for seed in range(COUNT):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes[check_seed(seed, tmp_path)] += 1
        except TooLarge:
            outcomes["too large"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(draw_spec(seed))}")
            raise
    print(outcomes)
    assert outcomes["chooses"] > COUNT / 10
    check_with_ruff_and_mypy(tmp_path)
