"""Help for a mistaken word or value: what its author most likely meant."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence

from fcgen.catalog import forms, omitted, training
from fcgen.catalog.forms import Holds, Key, Keys, Named
from fcgen.catalog.layers import KINDS
from fcgen.catalog.options import ANY_LENGTH, REQUIRED, Option, Unset, fold_spelling
from fcgen.diagnostics import Problem, closest, suggest
from fcgen.read.nodes import Node, short
from fcgen.read.rules import Rule
from fcgen.read.scalars import looks_like_number

Find = Callable[[str], Named | None]

# Words from other tools' configuration files, and ours for them.
_OTHER_WORDS = {
    "input": "input_shape input_size input_dim in_features",
    "outputs": "output",
    "layers": "model network architecture modules",
    "params": "parameters hyperparameters args variables",
    "doc": "description docstring",
    "train": "training",
    "from": "input inputs",
    "when": "if",
    "times": "n count",
    "hidden": "hidden_sizes sizes",
    "lr": "learning_rate",
    "loss": "criterion",
    "stop": "early_stopping",
}
_SMALLEST_SPEC = "name: Net, input: [4] and layers: [{linear: 2}], each on its own line"


def _homes() -> Iterator[tuple[Keys, str]]:
    """Where keys belong; {} stands for the key."""
    yield forms.SPEC_KEYS, "{} belongs at the top level, with no indentation"
    yield (
        (*forms.TRAIN_SECTIONS, *training.RECIPE_OPTIONS),
        "{} belongs in the recipe: train: {{{}: ...}}",
    )
    yield forms.LAYER_KEYS, "{} belongs on a layer, level with its kind"
    yield (
        (*training.OPTIMIZERS["adam"].options, *training.OPTIMIZERS["sgd"].options),
        "{} belongs to the optimizer: train: {{optimizer: {{sgd: {{{}: ...}}}}}}",
    )
    yield training.STOP_OPTIONS, "{} belongs in train: {{stop: {{{}: ...}}}}"
    yield (
        forms.INPUT_KEYS,
        "{} belongs to an input: input: {{shape: [8], dtype: int64}}",
    )
    yield forms.EXPECT_KEYS, "{} belongs in expect: {{{}: ...}}"


def _names(keys: Keys) -> list[str]:
    return [key.name for key in keys]


def _home(word: str) -> str | None:
    word = "lr" if word == "learning_rate" else word
    for keys, home in _homes():
        if word in _names(keys):
            if word in _names(training.OPTIMIZERS["adam"].options):
                home = home.replace("sgd", "adam")
            return home.format(word, word)
    return None


def odd_character(text: str) -> str | None:
    """Word processors and web pages put in look-alikes of spaces, dashes and quotes."""
    for character in text[:200]:
        category = unicodedata.category(character)
        is_odd = category in ("Zs", "Cf", "Pd", "Pi", "Pf") or character in "：，−"
        if is_odd and not character.isascii():
            name = unicodedata.name(character, "").lower()
            return (
                f"retype this in plain ASCII: it holds U+{ord(character):04X} ({name})"
            )
    return None


def glued(word: str) -> str | None:
    """Help for a key and a value that YAML read as one word."""
    if help := odd_character(word):
        return help
    if pair := re.fullmatch(r"(\w+)(?:(:)|\s*=\s*|\s+)(?!- )(\S.*)", word[:80]):
        how = "put a space after the colon" if pair[2] else "use a colon and a space"
        return f"{how}: {pair[1]}: {pair[3]}"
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


def unknown_key(word: str, keys: Keys, owner: Named | None) -> tuple[str | None, str]:
    """The key that was meant, if any, and the help."""
    names = _names(keys)
    if help := glued(word):
        return closest(re.split(r"[:=]", word)[0], names), help
    if word.lower() in names:
        return word.lower(), f"keys are lower case: write {word.lower()}"
    if meant := _meant(word, names):
        return meant, f"did you mean {meant}?"
    is_layer = owner is not None and owner is (KINDS | forms.FORMS).get(owner.name)
    if owner and is_layer:
        if word in _names(forms.LAYER_KEYS):
            return None, f"{word} goes beside the kind: put it level with {owner.name}"
        if word in omitted.OMITTED_OPTIONS:
            return None, omitted.OMITTED_OPTIONS[word]
        if word == "activation":
            return (
                None,
                "an activation is a layer of its own: add - relu after this one",
            )
    elif help := _home(word):
        return None, help
    if meant := closest(word, names):
        return meant, f"did you mean {meant}?"
    if not owner and "layers" in names:
        if word in KINDS:
            return None, f"a layer belongs in the list under layers: - {word}"
        return None, f"a value of your own goes under params; keys: {', '.join(names)}"
    return None, suggest(word, names, "options" if owner else "keys")


def beside_kind(
    word: str, kind: str, owner: Named | None, is_kind: bool
) -> tuple[str, str]:
    """The message and the help for a key that cannot stand level with a layer's kind."""
    word, kind, beside = short(word), short(kind), _names(forms.LAYER_KEYS)
    message = f"{word} cannot stand beside {kind}"
    options = _names(owner.options) if owner else []
    if word.lower() in beside:
        return message, f"keys are lower case: write {word.lower()}"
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
        return message, "an activation is a layer of its own: add - relu after this one"
    if meant := _meant(word, beside) or closest(word, beside):
        return message, f"did you mean {meant}?"
    return message, glued(word) or _home(word) or (
        f"options go inside the kind, indented further; beside it go {', '.join(beside)}"
    )


def unknown_layer(
    word: str, written: dict[str, Node], blocks: Collection[str], find: Find
) -> str:
    for key in ("type", "kind", "layer", "class"):
        if key in written and type(value := written[key].value) is str:
            kind = find(value) or find(omitted.kind_meant(value) or "linear")
            assert kind is not None
            return f"the kind is the key, with its options inside: - {_example(kind)}"
    if help := odd_character(word):
        return help
    call = re.fullmatch(r"(?:torch\.)?(?:nn\.|F\.)?(\w+)(\(.*\))?", word[:200])
    if call and (kind := find(call[1])):
        return f"write it as YAML, not Python: - {_example(kind)}"
    if " - " in word:
        return "line up the dashes of the layers: YAML read these as one"
    first = re.split(r"[ :=]", word)[0]
    if first != word and (find(first) or first in blocks) and (help := glued(word)):
        return help
    if kind := find(omitted.kind_meant(word) or word.replace("-", "_")):
        return f"did you mean {kind.name}?"
    if meant := _meant(word, list(blocks)):
        return f"did you mean {meant}? A block's name is written exactly"
    if help := omitted.why_omitted(word) or _home(word):
        return help
    if omitted.option_meant(word, ["out_features"]) or word == "out_features":
        return "name the kind of layer: - linear: 64"
    if meant := closest(word, [*KINDS, *forms.FORMS, *blocks]):
        return f"did you mean {meant}?"
    return (
        "use a torch.nn class in snake_case, such as linear or conv2d; or define it "
        "under blocks; or use module for a class of your own"
    )


def unknown_choice(word: str, known: Sequence[Named], what: str) -> str:
    names = [each.name for each in known]
    if help := glued(word):
        return help
    for each in known:
        if word in _names(each.options):
            return f"{word} is an option; name the {what} too: {{{each.name}: {{{word}: ...}}}}"
    if meant := closest(word, names):
        return f"did you mean {meant}?"
    return f"use one of {', '.join(names)}"


def one_choice(node: Node, find: Find, known: Sequence[Named]) -> str:
    """For `{name: sgd, lr: 0.1}`, or options that are level with the name."""
    texts = [item.value for item in node.value.values() if type(item.value) is str]
    chosen = next(filter(None, map(find, [*node.value, *texts])), known[0])
    options = [f"{name}: ..." for name in _names(chosen.options) if name in node.value]
    return f"write {{{chosen.name}: {{{', '.join(options)}}}}}"


def _sample(key: Option | Key) -> str:
    """A value that the key takes, as YAML."""
    if isinstance(key, Key):
        return key.example
    accepts = key.accepts
    if accepts.result:
        return "mask"
    if accepts.scalar is None:
        return accepts.words[0]
    if key.default is not None and not isinstance(key.default, Unset):
        return str(key.default).lower().replace("(", "[").replace(")", "]")
    one = {bool: "true", float: "0.1"}.get(
        accepts.scalar, "1" if accepts.fixed else "4"
    )
    if accepts.list_only:
        length = 2 if accepts.length == ANY_LENGTH else accepts.length
        return f"[{', '.join([one] * length)}]"
    return one


def _pairs(keys: Keys) -> str:
    return ", ".join(f"{key.name}: {_sample(key)}" for key in keys)


def _example(owner: Named) -> str:
    required = [key for key in owner.options if key.default is REQUIRED]
    if _names(required) == [owner.main]:
        return f"{owner.name}: {_sample(required[0])}"
    return f"{owner.name}: {{{_pairs(required)}}}" if required else owner.name


def missing_keys(missing: Keys, owner: Named | None) -> str:
    return f"for example, {_example(owner) if owner else _pairs(missing)}"


def no_main_option(owner: Named, node: Node) -> tuple[str, str]:
    if not owner.options:
        return f"{owner.name} takes no options", f"write {owner.name} alone"
    required = [key for key in owner.options if key.default is REQUIRED]
    if owner.name == "repeat":
        required.insert(0, owner.options[0])
    help = f"for example, {owner.name}: {{{_pairs(required or owner.options[:1])}}}"
    if type(node.value) is str:
        help = glued(node.value) or help
    return f"{owner.name} takes its options by name, not {node}", help


def wrong_value(
    node: Node, key: Option | Key, rule: Rule, owner: Named | None, is_whole: bool
) -> str:
    value, types = node.value, str(rule.schema)
    words = () if isinstance(key.accepts, Holds) else key.accepts.words
    if type(value) is bool and owner and "inplace" in _names(owner.options):
        return f"to work in place, write {owner.name}: {{inplace: true}}"
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        if "integer" in types:
            return f"write {int(value)}"
    if type(value) is str:
        text = short(value)
        if help := odd_character(text):
            return help
        if looks_like_number(text) and ("integer" in types or "number" in types):
            return f"remove the quotes: {text}"
        if re.fullmatch(r"[-+]?\d+,\d+", text) and "number" in types:
            dotted = text.replace(",", ".")
            return f"write a decimal with a point ({dotted}), and a list in brackets"
        if "," in text and "array" in types:
            return f"write a list in square brackets: [{text.strip('()[]')}]"
        if words:
            return suggest(text, words, "words")
        if key.accepts is Holds.DEFAULT:
            return "a default is a literal; write an expression where the param is used"
        if key.accepts is Holds.LAYERS and text.startswith("-"):
            return "put a space after each dash"
    elif node.text and key.accepts in (Holds.TEXT, Holds.NAME, Holds.NAMES):
        return f'put quotes around it to make it text: "{short(node.text)}"'
    if type(value) is dict and key.accepts is Holds.LAYERS:
        return "start each layer with a dash and a space"
    if type(value) is list and key.accepts is Holds.MAPPING and key.name != "init":
        return f"write names with no dashes before them: {key.name}: {_sample(key)}"
    if value is None and not is_whole:
        return "remove this item, or give it a value; the batch is never written"
    if key.name == "input" and value == -1:
        return "leave the batch out; for a size that varies, write a name such as seq"
    if key.accepts is Holds.LAYER and not owner:
        return f"for example, - {_sample(key)}"
    is_main = owner is not None and owner.main == key.name
    return (
        f"for example, {owner.name if owner and is_main else key.name}: {_sample(key)}"
    )


def not_a_spec(root: Node) -> Problem:
    if root.value is None:
        return Problem("missing-key", "the spec is empty", f"write {_SMALLEST_SPEC}")
    help = f"write {_SMALLEST_SPEC}"
    if type(root.value) is list:
        help = "put this list under layers, and add a name and an input above it"
    elif type(root.value) is str:
        help = glued(root.value) or help
    return Problem("wrong-type", f"a spec is a mapping, not {root}", help, root.span)
