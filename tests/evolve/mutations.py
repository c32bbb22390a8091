"""Edits that people make to a spec, made at random to one that `draw_spec` drew."""

import copy
import json
import re

from tests.compiler.language.drawing import draw_params
from tests.compiler.language.interpreter import split

ACTIVATIONS = ("relu", "gelu", "tanh", "identity")


def lists_in(spec):
    waiting = [each["layers"] for each in (spec, *spec.get("blocks", {}).values())]
    for layers in waiting:
        for entry in layers:
            kind, options, _ = split(entry)
            if kind in ("sequential", "residual", "repeat"):
                waiting.append(options["layers"] if kind == "repeat" else options)
    return waiting


def entries(spec, *keys):
    found = [entry for layers in lists_in(spec) for entry in layers]
    return [entry for entry in found if not keys or entry.keys() & set(keys)]


def names(spec):
    return [
        entry["name"] for entry in entries(spec, "name") if "." not in entry["name"]
    ]


def respell(spec, words):
    pattern = rf"\b({'|'.join(words)})\b"
    text = re.sub(pattern, lambda word: words[word[0]], json.dumps(spec))
    spec.clear()
    spec.update(json.loads(text))


def insert(spec, rng, entry):
    layers = rng.choice(lists_in(spec))
    layers.insert(rng.randint(0, len(layers)), entry)


def rename(spec, rng):
    respell(spec, {rng.choice(names(spec)): "renamed"})


def swap_names(spec, rng):
    one, other = rng.sample(names(spec), 2)
    respell(spec, {one: other, other: one})


def swap_labels(spec, rng):
    """Whatever refers to the two names now reads the other layer."""
    one, other = rng.sample(entries(spec, "name"), 2)
    one["name"], other["name"] = other["name"], one["name"]


def give_name(spec, rng):
    rng.choice(entries(spec)).setdefault("name", "given")


def insert_dropout(spec, rng):
    insert(spec, rng, {"dropout": 0.3})


def insert_layer(spec, rng):
    entry = rng.choice([{"tanh": None}, {"linear": "w"}, {"expr": "prev * 2"}])
    when = rng.choice([{}, {"when": "not flag"}, {"when": "k == 2"}, {"when": "w > 5"}])
    insert(spec, rng, entry | when)


def delete(spec, rng):
    layers = rng.choice(lists_in(spec))
    layers.pop(rng.randrange(len(layers)))


def reorder(spec, rng):
    layers = rng.choice(lists_in(spec))
    at = rng.randrange(1, len(layers))
    layers[at - 1], layers[at] = layers[at], layers[at - 1]


def swap_activation(spec, rng):
    entry = rng.choice(entries(spec, *ACTIVATIONS))
    entry[rng.choice(ACTIVATIONS)] = entry.pop(split(entry)[0])


def change_option(spec, rng):
    kind, options, entry = split(rng.choice(entries(spec)))
    holder, key = entry, kind
    if isinstance(options, dict):
        holder, key = options, rng.choice(list(options))
    if isinstance(holder[key], list):
        raise IndexError
    if isinstance(holder[key], bool):
        holder[key] = not holder[key]
    else:
        holder[key] = rng.choice([1, 2, 4, "w", "k", "rate", "flag"])


def write_out_param(spec, rng):
    """The same at the defaults, and not for other arguments."""
    name = rng.choice(["w", "k", "depth"])
    layers = json.dumps(spec["layers"]).replace(
        f': "{name}"', f": {spec['params'][name]}", 1
    )
    spec["layers"] = json.loads(layers)


def change_formula(spec, rng):
    entry = rng.choice(entries(spec, "expr"))
    entry["expr"] = rng.choice(["-({})", "({}) * 1", "({}) + k"]).format(entry["expr"])


def change_custom(spec, rng):
    rng.choice(entries(spec, "module"))["module"]["args"]["factor"] = rng.choice(
        [2, "k"]
    )


def rewire(spec, rng):
    rng.choice(entries(spec))["from"] = rng.choice(["input", *names(spec)])


def swap_operands(spec, rng):
    entry = rng.choice(entries(spec, "add", "concat"))
    (entry.get("add") or entry["concat"]["of"]).reverse()


def toggle_tie(spec, rng):
    entry = rng.choice(entries(spec, "tie") or entries(spec, "linear"))
    if not entry.pop("tie", None):
        entry["tie"] = rng.choice(names(spec))


def copy_used_layer(spec, rng):
    entry = rng.choice(entries(spec, "use"))
    used = entry.pop("use")
    kind, options, _ = split(
        next(e for e in entries(spec, "name") if e["name"] == used)
    )
    entry[kind] = copy.deepcopy(options)


def change_when(spec, rng):
    entry = rng.choice(entries(spec, "when"))
    entry["when"] = rng.choice(["flag", "w > 3", "k > 1", True])


def change_default(spec, rng):
    owner = rng.choice([spec, *spec.get("blocks", {}).values()])
    name = rng.choice(list(owner["params"]))
    owner["params"][name] = draw_params(rng)[name]


def change_outputs(spec, rng):
    if isinstance(spec.get("outputs"), list):
        spec["outputs"].reverse()
    else:
        spec["outputs"] = rng.choice(names(spec))


def change_style(spec, rng):
    spec["style"] = "subclass" if spec.get("style") == "sequential" else "sequential"


def change_training(spec, rng):
    entry = rng.choice(entries(spec, "linear"))
    entry.update(rng.choice([{"frozen": True}, {"init": {"weight": "xavier_normal"}}]))


def change_tensor(spec, rng):
    computed = [each for each in spec.get("tensors", {}).values() if "expr" in each]
    tensor = rng.choice(computed)
    tensor |= rng.choice([{"expr": f"({tensor['expr']}) * 2"}, {"persistent": False}])


def change_parametrization(spec, rng):
    entry = rng.choice(entries(spec, "parametrize") or entries(spec, "linear"))
    entry["parametrize"] = rng.choice(["spectral_norm", "weight_norm", "orthogonal"])


def group(spec, rng):
    layers = rng.choice(lists_in(spec))
    at = rng.randrange(len(layers))
    layers[at] = {rng.choice(["sequential", "sequential", "residual"]): [layers[at]]}


MUTATIONS = (
    *(rename, swap_names, swap_labels, give_name, insert_dropout, insert_layer, delete),
    *(reorder, swap_activation, change_option, write_out_param, change_formula, rewire),
    *(change_custom, swap_operands, toggle_tie, copy_used_layer, change_when, group),
    *(change_default, change_outputs, change_style, change_training),
    *(change_tensor, change_parametrization),
)


def mutate(spec, rng):
    """A copy with one or two edits, and their names. It need not be valid."""
    changed, made, wanted = spec, [], rng.choice([1, 1, 2])
    while len(made) < wanted:
        mutation, trial = rng.choice(MUTATIONS), copy.deepcopy(changed)
        try:
            mutation(trial, rng)
        except (IndexError, ValueError, StopIteration):  # It has nothing of that kind.
            continue
        if trial != changed:
            changed = trial
            made.append(mutation.__name__)
    return changed, made
