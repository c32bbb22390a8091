"""Small specs that between them use the whole language, and ways to damage them."""

import json

from fcgen.compiler.catalog import training
from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.training.section import RECIPE
from fcgen.compiler.read.document import parse_value
from fcgen.compiler.read.hints import example, sample
from tests.compiler.read.reading import WHOLE

CHOICES = {
    "loss": training.LOSSES,
    "optimizer": training.OPTIMIZERS,
    "scheduler": training.SCHEDULERS,
}
NUMBERS = [0, 1, -1, -2, 2, 3, 0.5, -0.5, 1.5, 1e-9, 0.0, 1.0, 2.0, 2**63, 2**64]
WORDS = [
    *("", "a", "a b", "a:b", "a.B", "a.", "2 * w", "3", "_a", "é", "É", "a\n", "Other"),
    *("relu", "linear", "zeros", "constant", "adam", "step", "mse", "all", "same"),
    *("int64", "sequential", "weight", "bias", "relu\n", "<<"),
]
SHAPES = [
    *([], [1], [1, 2], [1, 2, 3], [1, 1, 1, 1], [0], [-1], [0.5, 0.5], [2.0], [True]),
    *([None], [None, 2], ["a"], ["a", "b"], ["a", "a"], ["a", 1], [[]], [[1]], [[[1]]]),
    *([{}], {}, {"a": 1}, {"a": None}, {"a": {}}, {"linear": 2}, {"weight": 0}),
]
VALUES = [None, None, None, True, False, *NUMBERS, *WORDS, *SHAPES]


def as_json(text):
    return json.loads(json.dumps(parse_value(text)))


def spec_with(**keys):
    spec = {"name": "Net", "input": 4, "layers": ["relu"]} | keys
    if "inputs" in keys:
        del spec["input"]
    return spec


def writings(entry):
    """A catalog entry at its shortest, and with all its options."""
    options = {
        key.name: as_json(sample(key))
        for key in entry.options
        if key.name != "times"  # It excludes `for`.
    }
    yield {entry.name: options}
    if entry.name not in ("repeat", "parallel"):
        yield as_json(example(entry))


def sound_specs():
    """Groups of (spec, the top-level key to damage). Each group is drawn as often."""
    whole = as_json(WHOLE)
    blocks = whole["blocks"]
    recipe = {key.name: as_json(sample(key)) for key in RECIPE.keys}
    params = {"activation": whole["params"]["activation"]}
    layers = [
        spec_with(layers=[each], blocks=blocks, params=params)
        for each in whole.pop("layers")
    ]
    yield [(spec_with(**{key: value}), key) for key, value in whole.items()]
    for key in "params", "inputs", "tensors", "blocks":
        yield [(spec_with(**{key: whole[key]}), key)]
    yield [(spec_with(), None), (spec_with(train=recipe), "train")]
    yield [(spec, "layers") for spec in layers]
    yield [(layers[0], "layers"), (spec_with(init=whole["init"]), "init")]
    for entries in KINDS, KINDS, KINDS, FORMS:
        written = [each for entry in entries.values() for each in writings(entry)]
        yield [(spec_with(layers=[each], params=params), "layers") for each in written]
    written = [each for scheme in SCHEMES.values() for each in writings(scheme)]
    yield [(spec_with(init={"linear": {"weight": each}}), "init") for each in written]
    for key, entries in CHOICES.items():
        written = [each for entry in entries.values() for each in writings(entry)]
        yield [(spec_with(train={key: each}), "train") for each in written]


def places(data):
    """Each (holder, key or index), outer ones first."""
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


GROUPS = list(sound_specs())
# Every key and value of the sound specs, to be put where it does not belong.
PAIRS = [
    [(key, holder[key]) for spec, _ in group for holder, key in places(spec)]
    for group in GROUPS
]
PAIRS = [[pair for pair in group if isinstance(pair[0], str)] for group in PAIRS]


def misspelt(rng, word):
    at = rng.randrange(len(word) + 1)
    pascal = "".join(part.capitalize() for part in word.split("_"))
    return rng.choice(
        [
            *(word.upper(), word.lower(), pascal, word.replace("_", ""), f"{word}_"),
            *(
                word.replace("_", "-"),
                word[:at] + word[at + 1 :],
                f"{word}s",
                f" {word}",
            ),
        ]
    )


def replace(rng, holder, key):
    holder[key] = rng.choice(VALUES)


def delete(rng, holder, key):
    del holder[key]


def change_within_type(rng, holder, key):
    value = holder[key]
    if isinstance(value, str):
        holder[key] = misspelt(rng, value)
    elif isinstance(value, list):
        holder[key] = rng.choice([value * 2, value[1:], [*value, rng.choice(VALUES)]])
    else:
        holder[key] = rng.choice(NUMBERS)


def rename(rng, holder, key):
    if isinstance(holder, dict):
        word = misspelt(rng, key) if rng.random() < 0.7 else rng.choice(WORDS)
        holder[word] = holder.pop(key)


def duplicate(rng, holder, key):
    if isinstance(holder, dict):
        word = rng.choice([misspelt(rng, key), rng.choice(WORDS)])
        holder[word] = rng.choice([holder[key], None])


def nest(rng, holder, key):
    value = holder[key]
    holder[key] = rng.choice([[value], {str(key): value}, {"default": value}])


def unnest(rng, holder, key):
    value = holder[key]
    if isinstance(value, dict) and value:
        holder[key] = rng.choice([*value, *value.values()])
    elif isinstance(value, list) and value:
        holder[key] = rng.choice(value)


def add_key(rng, holder, key):
    word, value = rng.choice(rng.choice(PAIRS))
    if isinstance(holder[key], str):
        holder[key] = {holder[key]: None}
    mapping = holder[key] if isinstance(holder[key], dict) else holder
    if isinstance(mapping, dict):
        mapping[word] = rng.choice([value, value, None])


def add_rival_key(rng, holder, key):
    """One that another key needs or excludes."""
    rivals = {"times": 2, "for": "i", "in": [1], "init": 0, "value": 1, "shape": 1}
    rivals |= {"input": 1, "inputs": {"x": 1}}
    if key in rivals:
        word = rng.choice(list(rivals))
        holder[word] = rng.choice([rivals[word], None])


DAMAGES = [
    *(replace, replace, replace, change_within_type, change_within_type, delete),
    *(rename, duplicate, nest, unnest, add_key, add_rival_key),
]


def damaged_spec(rng):
    sound, part = rng.choice(rng.choice(GROUPS))
    spec = sound
    while spec == sound or rng.random() < 0.2:
        spec = json.loads(json.dumps(spec))  # a copy whose parts share nothing
        inside = spec.get(part)
        choices = list(places(inside)) if isinstance(inside, dict | list) else []
        choices += [(spec, key) for key in spec if key == part or part not in spec]
        if choices:
            rng.choice(DAMAGES)(rng, *rng.choice(choices))
    return json.loads(json.dumps(spec))
