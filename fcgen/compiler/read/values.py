"""Checking located values against their pieces of the schema, with jsonschema."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from math import isfinite
from typing import Any

import jsonschema

from fcgen.compiler.catalog.forms import FORMS, Holds, Key, Keys, Named
from fcgen.compiler.catalog.options import REQUIRED, Accepts, Option
from fcgen.compiler.read import hints, words
from fcgen.compiler.read.nodes import BAD, Mistakes, Node, joined
from fcgen.compiler.read.rules import rule_for
from fcgen.text import short

# JSON Schema counts 64.0 as an integer and lets NaN past any bound. PyTorch does not.
_TYPES = jsonschema.Draft7Validator.TYPE_CHECKER.redefine_many(
    {
        "integer": lambda _, value: type(value) is int,
        "number": lambda _, value: (
            type(value) is int or (type(value) is float and isfinite(value))
        ),
        "array": lambda _, value: type(value) is tuple,
    }
)
_Validator = jsonschema.validators.create(
    {}, jsonschema.Draft7Validator.VALIDATORS, type_checker=_TYPES
)
_REMEMBERED = 2_000


class _Checker:
    """One rule's validator, and values that it has passed: specs repeat themselves."""

    def __init__(self, accepts: Accepts | Holds, literal: bool) -> None:
        self.rule = rule_for(accepts, literal)
        self.validator = _Validator(self.rule.schema)
        self.reads_items = "items" in self.rule.schema
        self.passed: set[str] = set()

    def faults(self, node: Node) -> Iterator[tuple[Node, bool]]:
        """Each part that fails, and whether by its type."""
        value = _outline(node, 2 * self.reads_items)
        if (written := repr(value)) not in self.passed:
            errors = self.validator.iter_errors(value)
            if first := next(errors, None):
                for error in chain([first], errors):
                    part = node
                    for index in error.path:
                        part = part.value[index]
                    yield part, error.validator == "type"
                return
            if len(written) < 200 and len(self.passed) < _REMEMBERED:
                self.passed.add(written)
        if self.rule.nested and type(value) in (tuple, dict):
            for part in node.value.values() if type(value) is dict else node.value:
                yield from self.faults(part)


def _outline(node: Node, levels: int) -> Any:
    """The data as far down as a rule looks, lest each level copy all those below."""
    if type(node.value) is list:
        if levels == 0:
            return (None,) * min(len(node.value), 1)
        return tuple([_outline(item, levels - 1) for item in node.value])
    return {} if type(node.value) is dict else node.value


_checker = cache(_Checker)


def check_value(
    node: Node,
    key: Option | Key,
    mistakes: Mistakes,
    owner: Named | None = None,
    literal: bool = False,
) -> bool:
    """Whether the node holds what the key takes. If not, it is reported."""
    checker = _checker(key.accepts, literal)
    before = mistakes.count
    for part, by_type in checker.faults(node):
        if part.value is BAD:
            mistakes.count += 1
            continue
        subject = short(key.name)
        if owner is not None:
            is_the_form = owner.name in FORMS and key.name == owner.main
            subject = owner.name if is_the_form else f"{subject} of {owner.name}"
        mistakes.add(
            part.span,
            "wrong-type" if by_type else "bad-value",
            f"{subject} must be {checker.rule.wanted}, not {part}",
            hints.wrong_value(part, key, checker.rule, owner, part is node),
        )
    return mistakes.count == before


def read_keys(
    node: Node,
    keys: Keys,
    what: str,
    mistakes: Mistakes,
    owner: Named | None = None,
    literal: bool = False,
) -> dict[str, Node]:
    """A mapping's values by key: BAD where mistaken, and left out where null."""
    known = {key.name: key for key in keys}
    found: dict[str, Node] = {}
    for word, value in node.value.items():
        key = known.get(word)
        if key is None:
            meant, help = words.unknown_key(short(word), keys, owner)
            message = f"{what} has no {'option' if owner else 'key'} {short(word)}"
            mistakes.add(
                value.key, "unknown-option" if owner else "unknown-key", message, help
            )
            if meant and meant not in node.value:  # So it is not also called missing.
                found[meant] = Node(BAD, value.key)
        elif value.value is not None or _null_is_a_value(key):
            is_valid = check_value(value, key, mistakes, owner, literal)
            found[word] = value if is_valid else Node(BAD, value.span)
    missing = [key for key in keys if key.default is REQUIRED and key.name not in found]
    if missing:
        names = " and ".join(key.name for key in missing)
        help = hints.missing_keys(missing, owner)
        mistakes.add(node.key, "missing-key", f"{what} needs {names}", help)
    return found


def _null_is_a_value(key: Option | Key) -> bool:
    if isinstance(key.accepts, Holds):
        return key.accepts is Holds.CONTAINER or key.default is REQUIRED
    return key.accepts.nullable and key.default is not None


def read_options(
    owner: Named, node: Node, mistakes: Mistakes, literal: bool = False
) -> dict[str, Node]:
    """From nothing, the main option's value, or a mapping. `node.key` is the word."""
    if node.value is BAD:
        mistakes.count += 1
        return {}
    if type(node.value) is not dict:
        if node.value is not None and owner.main is None:
            message, help = hints.no_main_option(owner, node)
            mistakes.add(node.span, "wrong-type", message, help)
            return {}
        short_form = node
        node = Node({} if node.value is None else {owner.main: node}, node.span)
        node.key = short_form.key
    return read_keys(node, owner.options, owner.name, mistakes, owner, literal)


def read_choice(
    node: Node,
    find: Callable[[str], Named | None],
    known: Sequence[Named],
    what: str,
    mistakes: Mistakes,
    literal: bool = False,
) -> tuple[Named, dict[str, Node]] | None:
    """Read `sgd`, `{sgd: 0.1}` or `{sgd: {lr: 0.1}}`."""
    written = node.value
    if type(written) is str:
        written = {written: Node(None, node.span)}
    if len(written) != 1:
        span = node.span
        if written:
            values = list(written.values())
            span = joined(values[0].key, values[-1].span)
        help = words.one_choice(node, find, known)
        mistakes.add(
            span, "bad-value", f"write one {what}, with its options inside", help
        )
        return None
    [(word, value)] = written.items()
    chosen = find(word)
    if chosen is None:
        help = words.unknown_choice(short(word), known, what)
        mistakes.add(value.key, "unknown-kind", f"unknown {what} {short(word)}", help)
        return None
    return chosen, read_options(chosen, value, mistakes, literal)
