"""Help for a mistaken value or a slip of typing, with an example to copy."""

import re
import unicodedata

from fcgen.compiler.catalog.inits import find_scheme
from fcgen.compiler.catalog.keys import Holds, Key, Keys, Named, names_of
from fcgen.compiler.catalog.options import ANY_LENGTH, REQUIRED, Accepts, Option, Unset
from fcgen.compiler.catalog.tensors import DTYPES
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.located import Located
from fcgen.compiler.read.scalars import looks_like_number
from fcgen.compiler.read.value_schemas import ValueSchema, types_within
from fcgen.text import cure, short, suggest

_SMALLEST_SPEC = "name: Net, input: [4] and layers: [{linear: 2}], each on its own line"
# Unicode's categories of spaces, invisible marks, dashes and quotes.
_LOOK_ALIKES = ("Zs", "Cf", "Pd", "Pi", "Pf")
_DTYPE_WORDS = {"long": "int64", "int": "int64", "float": "float32"}


def odd_character(text: str) -> str | None:
    """Word processors and web pages put in look-alikes of spaces, dashes and quotes."""
    for character in text[:200]:
        category = unicodedata.category(character)
        is_full_width = unicodedata.east_asian_width(character) == "F"
        is_odd = category in _LOOK_ALIKES or is_full_width or character == "−"
        if is_odd and not character.isascii():
            name = unicodedata.name(character, "").lower()
            return (
                f"retype this in plain ASCII: it holds U+{ord(character):04X} ({name})"
            )
    return None


def missing_separator(word: str) -> str | None:
    """Help for a key and a value that YAML read as one word."""
    if help := odd_character(word):
        return help
    if pair := re.fullmatch(r"(\w+)(?:(:)|\s*=\s*|\s+)(?!- )(\S.*)", word[:80]):
        how = "put a space after the colon" if pair[2] else "use a colon and a space"
        apart = f"{pair[1]}: {pair[3]}"
        is_certain = pair[2] and pair[0] == word
        return cure(f"{how}: {apart}", word, apart) if is_certain else f"{how}: {apart}"
    return None


def sample(key: Option | Key) -> str:
    """A value that the key takes, as YAML."""
    if isinstance(key, Key):
        return key.example
    accepts = key.accepts
    if accepts.result:
        return "[h, c]" if accepts.length else "h" if key.name == "state" else "mask"
    if accepts.scalar is None:
        return accepts.words[0]
    if key.default is not None and not isinstance(key.default, Unset):
        return str(key.default).lower().replace("(", "[").replace(")", "]")
    one = "1" if accepts.fixed else "3" if accepts.length else "8"
    if accepts.scalar is not int:
        one = "true" if accepts.scalar is bool else "0.1"
    if accepts.list_only:
        length = 2 if accepts.length == ANY_LENGTH else accepts.length
        return f"[{', '.join([one] * length)}]"
    return one


def _pairs(keys: Keys) -> str:
    return ", ".join(f"{key.name}: {sample(key)}" for key in keys)


def example(owner: Named) -> str:
    required = [key for key in owner.options if key.default is REQUIRED]
    if names_of(required) == [owner.main]:
        return f"{owner.name}: {sample(required[0])}"
    return f"{owner.name}: {{{_pairs(required)}}}" if required else owner.name


def missing_keys(missing: Keys, owner: Named | None) -> str:
    if owner and owner.name in ("repeat", "parallel"):
        inside = _pairs((owner.options[0], *missing))
        return f"they go inside it: {owner.name}: {{{inside}}}"
    return f"for example, {example(owner) if owner else _pairs(missing)}"


def starting_values(value: object = 0.5) -> str:
    init = f"init: {{weight: {value}, bias: {value}}}"
    return f"to set where the weights start, write {init} beside the kind"


def _in_place(owner: Named, located: Located) -> str | None:
    if located.value is True and "inplace" in names_of(owner.options):
        return f"to work in place, write {owner.name}: {{inplace: true}}"
    return None


def no_main_option(owner: Named, located: Located) -> tuple[str, str]:
    if not owner.options:
        return f"{owner.name} takes no options", f"write {owner.name} alone"
    required = [key for key in owner.options if key.default is REQUIRED]
    if owner.name in ("repeat", "parallel"):
        required.insert(0, owner.options[0])
    help = f"for example, {owner.name}: {{{_pairs(required or owner.options[:1])}}}"
    if owner.name == "upsample":
        help = "for example, upsample: {scale_factor: 2}, or upsample: {size: 32}"
    if type(located.value) is str:
        help = missing_separator(located.value) or help
    message = f"{owner.name} takes its options by name, not {located}"
    return message, _in_place(owner, located) or help


def wrong_value(
    located: Located,
    key: Option | Key,
    expected: ValueSchema,
    owner: Named | None,
    is_item: bool,
) -> str:
    """`is_item` says that the value stands in a list under the key."""
    if owner and (help := _in_place(owner, located)):
        return help
    types = types_within(expected.schema)
    if located.value is None:
        help = _for_null(key, is_item)
    elif type(located.value) is str:
        help = _for_text(short(located.value), key, types)
    elif type(located.value) in (list, dict):
        help = _for_collection(located, key, types)
    else:
        help = _for_number(located, key, types)
    if help:
        return help
    if key.accepts is Holds.LAYER and not owner:
        return f"for example, - {sample(key)}"
    name = owner.name if owner and owner.main == key.name else key.name
    return f"for example, {name}: {sample(key)}"


def _for_null(key: Option | Key, is_item: bool) -> str | None:
    if key.accepts is not Holds.LAYER and (help := missing_separator(key.name)):
        return help
    if find_scheme(key.name):
        return f"name the parameter: {{weight: {key.name}}}"
    if is_item:
        return "remove this item, or give it a value; the batch is never written"
    return None


def _for_text(text: str, key: Option | Key, types: set[str]) -> str | None:
    if help := odd_character(text):
        return help
    if looks_like_number(text) and types & {"integer", "number"}:
        return cure(f"remove the quotes: {text}", "", text)
    if re.fullmatch(r"[-+]?\d+,\d+", text) and "number" in types:
        dotted = text.replace(",", ".")
        return f"write a decimal with a point ({dotted}), and a list in brackets"
    if "," in text and "array" in types:
        return f"write a list in square brackets: [{text.strip('()[]')}]"
    if key.name == "dtype":
        bare = text.removeprefix("torch.")
        if (meant := _DTYPE_WORDS.get(bare, bare)) in DTYPES:
            return cure(f"did you mean {meant}?", text, meant)
    if key.accepts is Holds.INITS and text == "constant":
        return starting_values()
    if isinstance(key.accepts, Accepts) and key.accepts.words:
        return suggest(text, key.accepts.words, "words")
    if key.accepts is Holds.DEFAULT:
        return "a default is a literal; write an expression where the param is used"
    if key.accepts is Holds.LAYERS and text.startswith("-"):
        return "put a space after each dash"
    return None


def _for_collection(located: Located, key: Option | Key, types: set[str]) -> str | None:
    if type(located.value) is dict:
        is_layers = key.accepts is Holds.LAYERS
        return "start each layer with a dash and a space" if is_layers else None
    if key.name == "out_features":
        return "give one width, as the input's is inferred; for several layers, use mlp"
    if types == {"object"} and any(type(item.value) is dict for item in located.value):
        return f"write names with no dashes before them: {key.name}: {sample(key)}"
    return None


def _for_number(located: Located, key: Option | Key, types: set[str]) -> str | None:
    """For a boolean too."""
    value = located.value
    is_start = key.name == "init" or (key.name == "bias" and type(value) is float)
    if is_start and "number" not in types and type(value) is not bool:
        return starting_values(value)
    if key.name == "outputs" and type(value) is int:
        return "outputs names the layers to return; to state a shape, use expect.output"
    if type(value) is float and "integer" in types and value % 1 == 0 and value < 2**53:
        return cure(f"write {int(value)}", "", str(int(value)))
    takes_text = key.accepts in (Holds.TEXT, Holds.NAME, Holds.NAMES, Holds.OUTPUTS)
    if located.text and takes_text:
        return f'put quotes around it to make it text: "{short(located.text)}"'
    if key.name == "input" and value == -1:
        return "leave the batch out; for a size that varies, write a name such as seq"
    return None


def not_a_spec(root: Located) -> Problem:
    help = f"write {_SMALLEST_SPEC}"
    if root.value is None:
        return Problem("missing-key", "the spec is empty", help)
    if type(root.value) is list:
        help = "put this list under layers, and add a name and an input above it"
    elif type(root.value) is str:
        help = missing_separator(root.value) or help
    return Problem("wrong-type", f"a spec is a mapping, not {root}", help, root.span)
