"""Reading how parameters start."""

import re

from fcgen.compiler.catalog.forms import find_builtin
from fcgen.compiler.catalog.inits import SCHEMES, find_scheme
from fcgen.compiler.catalog.keys import ChoiceOf, Holds
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.read import unknown_words
from fcgen.compiler.read.located import Located, Mistakes
from fcgen.compiler.read.sections import read_choice
from fcgen.compiler.read.spec import Init
from fcgen.compiler.read.value_schemas import exactly
from fcgen.compiler.read.values import check_holds
from fcgen.text import short

SCHEME = ChoiceOf("scheme", tuple(SCHEMES.values()), find_scheme)
# Under such a name, null means absent. Under any other it is a slip, such as
# {bias:zeros} or {xavier_uniform}.
PARAMETER_NAME = exactly(r"[\w.]*(weight|bias)\w*")


def read_init(name: str, located: Located, mistakes: Mistakes) -> Init | None:
    """None if it is mistaken."""
    value = located.value
    if type(value) is dict or (type(value) is str and find_scheme(value)):
        choice = read_choice(located, SCHEME, mistakes)
        if choice is None:
            return None
        scheme, options = choice
        given = {name: option.given() for name, option in options.mapping().items()}
        return Init(located.span, scheme.name, given)
    if check_holds(located, name, Holds.VALUES, "0.5", mistakes):
        return Init(located.span, None, {}, located.given())
    return None


def read_inits(
    written: dict[str, Located], mistakes: Mistakes
) -> tuple[dict[str, Init], bool]:
    """Those that are right, by parameter name, and whether any is mistaken."""
    inits = {
        name: read_init(name, value, mistakes)
        for name, value in written.items()
        if value.value is not None or not re.search(PARAMETER_NAME, short(name))
    }
    return {name: init for name, init in inits.items() if init}, None in inits.values()


def read_inits_by_kind(
    written: dict[str, Located], mistakes: Mistakes
) -> dict[str, dict[str, Init]]:
    inits: dict[str, dict[str, Init]] = {}
    lines: dict[str, int] = {}
    for word, located in written.items():
        kind = find_kind(word)
        if kind is None:
            help = unknown_words.unknown_layer(short(word), {}, (), find_kind)
            if find_builtin(word) or word in ("weight", "bias"):
                help = "name a kind of layer first: {linear: {weight: xavier_uniform}}"
            message = f"init goes by kind of layer, and {short(word)} is not one"
            mistakes.add(located.key, "unknown-kind", message, help)
        elif kind.name in lines:
            places = f"on lines {lines[kind.name]} and {located.key.line}"
            message = f"{kind.name} is given twice, {places}"
            mistakes.add(located.key, "duplicate-key", message, "keep one of them")
        elif located.value is not None:
            lines[kind.name] = located.key.line
            example = "{weight: xavier_uniform}"
            if check_holds(located, word, Holds.INITS, example, mistakes):
                inits[kind.name], _ = read_inits(located.mapping(), mistakes)
    return inits
