"""Reading how parameters start."""

import re

from fcgen.compiler.catalog.forms import Holds, Key
from fcgen.compiler.catalog.inits import SCHEMES, find_scheme
from fcgen.compiler.read.nodes import Mistakes, Node
from fcgen.compiler.read.spec import Given, Init
from fcgen.compiler.read.values import check_value, read_choice
from fcgen.text import short

_PARAMETER = r"[\w.]*(weight|bias)\w*"


def given(node: Node) -> Given:
    return Given(node.plain(), node.span)


def read_inits(node: Node, mistakes: Mistakes) -> dict[str, Init]:
    """From a mapping by parameter name. A mistaken one is left out."""
    inits = {}
    for name, value in node.value.items():
        # Any other null is a slip, such as {bias:zeros} or {xavier_uniform}.
        if value.value is None and re.fullmatch(_PARAMETER, short(name)):
            continue
        if init := read_init(name, value, mistakes):
            inits[name] = init
    return inits


def read_init(name: str, node: Node, mistakes: Mistakes) -> Init | None:
    before, value = mistakes.count, node.value
    if type(value) is dict or (type(value) is str and find_scheme(value)):
        choice = read_choice(node, find_scheme, [*SCHEMES.values()], "scheme", mistakes)
        if choice is None or mistakes.count > before:
            return None
        scheme, options = choice
        return Init(node.span, scheme.name, {k: given(v) for k, v in options.items()})
    if check_value(node, Key(name, Holds.VALUES, None, "", "0.5"), mistakes):
        return Init(node.span, None, {}, given(node))
    return None
