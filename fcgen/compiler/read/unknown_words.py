"""Help for an unknown word: what its author most likely meant."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from fcgen.compiler.catalog import forms, omitted
from fcgen.compiler.catalog.keys import ChoiceOf, Find, Keys, Named, names_of
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import fold_spelling
from fcgen.compiler.catalog.parametrizations import PARAMETRIZATIONS
from fcgen.compiler.read.hints import (
    example,
    missing_separator,
    odd_character,
    starting_values,
)
from fcgen.compiler.read.located import Located
from fcgen.text import closest, cure, did_you_mean, respell, short, suggest

_MOST_BLOCKS_SEARCHED = 200
_ACTIVATION_HELP = "an activation is a layer of its own: add - relu after this one"

# Words from other tools' configuration files, and ours for them.
_OTHER_WORDS = {
    "input": "input_shape input_size input_dim in_features",
    "outputs": "output",
    "layers": "model network architecture modules",
    "params": "parameters hyperparameters args variables",
    "default": "value",
    "one_of": "choices options values enum",
    "doc": "description docstring",
    "train": "training",
    "include": "includes import imports",
    "from": "input inputs",
    "when": "if",
    "times": "n count",
    "hidden": "hidden_sizes sizes",
    "lr": "learning_rate",
    "loss": "criterion",
    "stop": "early_stopping",
}


def _where_it_belongs(word: str) -> str | None:
    """Help for a key that is right in another part of a spec."""
    # Most specs load without these.
    from fcgen.compiler.catalog import training
    from fcgen.compiler.catalog.training.section import RECIPE

    word = "lr" if word == "learning_rate" else word
    pair = f"{{{word}: ...}}"
    adam, sgd = training.OPTIMIZERS["adam"], training.OPTIMIZERS["sgd"]
    places: list[tuple[Keys, str]] = [
        (forms.SPEC.keys, "at the top level, with no indentation"),
        (RECIPE.keys, f"in the recipe: train: {pair}"),
        (forms.BESIDE_KIND.keys, "on a layer, level with its kind"),
        (adam.options, f"to the optimizer: train: {{optimizer: {{adam: {pair}}}}}"),
        (sgd.options, f"to the optimizer: train: {{optimizer: {{sgd: {pair}}}}}"),
        (training.STOP_OPTIONS, f"in train: {{stop: {pair}}}"),
        (forms.INPUT.keys, "to an input: input: {shape: [8], dtype: int64}"),
        (forms.EXPECT.keys, f"in expect: {pair}"),
    ]
    for keys, place in places:
        if word in names_of(keys):
            return f"{word} belongs {place}"
    return None


def _meant(word: str, names: Sequence[str]) -> str | None:
    """The known name that the word certainly stands for."""
    word = word.replace("-", "_")
    for name in names:
        if fold_spelling(word) == fold_spelling(name):
            return name
    for name in names:
        if word in _OTHER_WORDS.get(name, "").split():
            return name
    return omitted.option_meant(word, names)


def _lower_case(word: str) -> str:
    return cure(f"keys are lower case: write {word.lower()}", word, word.lower())


def unknown_key(word: str, keys: Keys, owner: Named | None) -> tuple[str | None, str]:
    """The key that was meant, if any, and the help."""
    names = names_of(keys)
    if help := missing_separator(word):
        return closest(re.split(r"[:=]", word)[0], names), help
    if word.lower() in names:
        return word.lower(), _lower_case(word)
    if word == "device" and "epochs" in names:
        return None, "choose it when training, with --device"
    if word == "model" and "layers" in names:
        return "layers", "name, input and layers stand at the top level, unindented"
    if meant := _meant(word, names):
        help = f"did you mean {meant}?"
        if word == "sizes":  # These may count the input and the output too.
            return meant, help
        if word in _OTHER_WORDS.get(meant, "").split():
            return meant, cure(help, word, meant)
        return meant, respell(help, word, meant, names)
    is_layer = owner is not None and owner is (KINDS | forms.FORMS).get(owner.name)
    if owner and is_layer:
        if word in names_of(forms.BESIDE_KIND.keys):
            return None, f"{word} goes beside the kind: put it level with {owner.name}"
        if word in omitted.OMITTED_OPTIONS:
            return None, omitted.OMITTED_OPTIONS[word]
        if word == "activation":
            return None, _ACTIVATION_HELP
        if word in ("weight", "weights"):
            return None, starting_values()
    elif keys is forms.PARAM.keys and not closest(word, names):
        return "default", f"params do not nest; a param's keys are {', '.join(names)}"
    elif keys is forms.LIBRARY.keys and word in names_of(forms.SPEC.keys):
        return None, f"for a network, add input and layers; or else remove {word}"
    elif word == "name" and keys is forms.BLOCK.keys:
        return None, "remove it: a block's key is its name"
    elif help := _where_it_belongs(word):
        return None, help
    if meant := closest(word, names):
        return meant, respell(f"did you mean {meant}?", word, meant, names)
    if keys is forms.INPUT.keys:
        return "shape", "write shape and dtype here; named inputs go under inputs"
    if not owner and "layers" in names:
        if word in KINDS:
            return None, f"a layer belongs in the list under layers: - {word}"
        return None, f"a value of your own goes under params; keys: {', '.join(names)}"
    return None, suggest(word, names, "options" if owner else "keys")


def beside_kind(
    word: str, kind: str, owner: Named | None, is_kind: bool
) -> tuple[str, str]:
    """The message and the help for a key that cannot stand level with a layer's kind."""
    word, kind, beside = short(word), short(kind), names_of(forms.BESIDE_KIND.keys)
    message = f"{word} cannot stand beside {kind}"
    options = names_of(owner.options) if owner else []
    if word.lower() in beside:
        return message, _lower_case(word)
    if owner and (option := _meant(word, options)):
        main = f"{owner.main}: ..., " if owner.main not in (None, option) else ""
        inside = f"{kind}: {{{main}{option}: ...}}"
        return (
            message,
            f"options go inside the kind: indent it further, or write {inside}",
        )
    if is_kind:
        return message, f"each layer is an item of its own: put a dash before {word}"
    if word == "activation":
        return message, _ACTIVATION_HELP
    if word in ("weight", "weights"):
        return message, starting_values()
    if word in PARAMETRIZATIONS:
        return message, f"write parametrize: {word}"
    if meant := _meant(word, beside) or closest(word, beside):
        return message, respell(
            f"did you mean {meant}?", word, meant, [*beside, *options]
        )
    return message, missing_separator(word) or _where_it_belongs(word) or (
        f"options go inside the kind, indented further; beside it go {', '.join(beside)}"
    )


def unknown_layer(
    word: str, written: dict[str, Located], blocks: Collection[str], find: Find
) -> str:
    for key in ("type", "kind", "class"):
        if key in written and type(value := written[key].value) is str:
            kind = find(value) or find(omitted.kind_meant(value) or "linear")
            assert kind is not None
            return f"the kind is the key, with its options inside: - {example(kind)}"
    if help := odd_character(word):
        return help
    call = re.fullmatch(r"(?:torch\.)?(?:nn\.|F\.)?(\w+)(\(.*\))?", word[:200])
    if call and (kind := find(call[1])):
        from fcgen.compiler.read.python_calls import as_yaml  # It imports ast.

        # A function, unlike a class, takes the tensor first.
        is_class = kind.name in KINDS and call[1][0].isupper()
        written_out = is_class and as_yaml(KINDS[kind.name], call[0])
        return f"write it as YAML, not Python: - {written_out or example(kind)}"
    if word in PARAMETRIZATIONS:
        return f"it changes a layer's weight: put parametrize: {word} beside that layer"
    if word == "none":
        return "write identity for a layer that does nothing"
    if " - " in word:
        return "line up the dashes of the layers: YAML read these as one"
    first = re.split(r"[ :=]", word)[0]
    if (
        first != word
        and (find(first) or first in blocks)
        and (help := missing_separator(word))
    ):
        return help
    if kind := find(omitted.kind_meant(word) or word.replace("-", "_")):
        return respell(f"did you mean {kind.name}?", word, kind.name, [kind.name])
    blocks = list(islice(blocks, _MOST_BLOCKS_SEARCHED))
    if meant := _meant(word, blocks):
        help = f"did you mean {meant}? A block's name is written exactly"
        return respell(help, word, meant, blocks)
    if help := omitted.why_omitted(word) or _where_it_belongs(word):
        return help
    if omitted.option_meant(word, ["out_features"]) or word == "out_features":
        return "name the kind of layer: - linear: 64"
    return did_you_mean(word, [*KINDS, *forms.FORMS, *blocks]) or (
        "use a torch.nn class in snake_case, such as linear or conv2d; or define it "
        "under blocks, or include its file; or use module for a class of your own"
    )


def unknown_choice(word: str, choice: ChoiceOf) -> str:
    what, known, _ = choice
    names = [each.name for each in known]
    if help := missing_separator(word):
        return help
    for each in known:
        if word in names_of(each.options):
            return f"{word} is an option; name the {what} too: {{{each.name}: {{{word}: ...}}}}"
    return did_you_mean(word, names) or f"use one of {', '.join(names)}"


def one_choice(written: dict[str, Located], choice: ChoiceOf) -> str:
    """For `{name: sgd, lr: 0.1}`, or options that are level with the name."""
    texts = [item.value for item in written.values() if type(item.value) is str]
    named = filter(None, map(choice.find, [*written, *texts]))
    chosen = next(named, choice.entries[0])
    options = [f"{name}: ..." for name in names_of(chosen.options) if name in written]
    return f"write {{{chosen.name}: {{{', '.join(options)}}}}}"
