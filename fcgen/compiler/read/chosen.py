"""`layer: PARAM`: the layers that a param's words name."""

from collections.abc import Container

from fcgen.compiler.catalog.forms import find_builtin
from fcgen.compiler.catalog.layers import KINDS, find_kind
from fcgen.compiler.catalog.options import REQUIRED
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.read import hints
from fcgen.compiler.read.located import Located
from fcgen.compiler.read.spec import Entry, Given
from fcgen.text import closest, short, suggest


def choices_of(
    given: Given, params: dict[str, Located], blocks: Container[str], span: Span
) -> tuple[Entry, ...]:
    """An entry at `span` for each of the param's words; none after a mistake in it."""
    name = short(given.value)
    if given.value not in params:
        help = suggest(name, params, "params")
        if not closest(name, params):
            help += "; to choose by a loop variable, pass it to a block's param"
        if builtin := find_builtin(name):
            help = f"the kind is the key, with its options inside: - {hints.example(builtin)}"
        message = f"layer takes a param, and {name} is not one"
        raise Problem("unknown-name", message, help, given.span)
    param = params[given.value]
    if param.is_broken:
        return ()
    default, one_of = param.value_under("default", None), param.get("one_of")
    if type(default) is not str or one_of is None:
        word = short(default) if type(default) is str else "relu"
        raise Problem(
            "bad-value",
            f"to choose a layer, {name} must be one word, with its choices in one_of",
            f"write {name}: {{default: {word}, one_of: [{word}, identity]}}",
            given.span,
        )
    return tuple(_entry(word, name, blocks, span) for word in one_of.items())


def _entry(choice: Located, param: str, blocks: Container[str], span: Span) -> Entry:
    word = str(choice.value)
    if word in blocks:
        return Entry(word, span, is_block=True)
    kind = find_kind(word)
    if kind is None:
        help = "list kinds, such as relu, or blocks; identity does nothing"
        if meant := closest(short(word), KINDS):
            help = f"did you mean {meant}? Or {help}"
        message = f"{param} chooses a layer, and {short(word)} is no kind or block"
        raise Problem("unknown-kind", message, help, choice.span)
    if required := [each.name for each in kind.options if each.default is REQUIRED]:
        raise Problem(
            "missing-key",
            f"{param} cannot choose {word}, which needs {' and '.join(required)}",
            f"put {hints.example(kind)} into a block, and list that block here",
            choice.span,
        )
    return Entry(kind.name, span)
