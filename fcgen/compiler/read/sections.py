"""Checking mappings against the keys that are declared for them.

Each function returns what it read: a mapping in its long form, with a null that means
"absent" left out, and MISTAKEN in place of each value that was reported.
"""

from fcgen.compiler.catalog.forms import Form
from fcgen.compiler.catalog.keys import (
    ByName,
    ChoiceOf,
    Constraint,
    Holds,
    Key,
    Named,
    NotBoth,
    Section,
    find_key,
)
from fcgen.compiler.catalog.options import REQUIRED, Accepts, Option
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.read import hints, unknown_words
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes, spanning
from fcgen.compiler.read.values import check_value
from fcgen.text import short


def read_value(
    located: Located,
    key: Option | Key,
    mistakes: Mistakes,
    owner: Named | None = None,
    literal: bool = False,
) -> Located:
    """`owner` is what the key is an option of. With `literal`, text is no expression."""
    content = key.accepts
    is_mapping = type(located.value) is dict
    if isinstance(content, Section) and content.main and not is_mapping:
        main = find_key(content.keys, content.main)
        assert main is not None
        value = read_value(located, main._replace(name=key.name), mistakes)
        return _checked_mapping(located, {main.name: value})
    if not check_value(located, key, mistakes, owner, literal):
        return located.with_value(MISTAKEN)
    match content:
        case Section():
            return read_section(located, content, mistakes, short(key.name))
        case ByName(each, example):
            pairs = {
                name: read_value(value, Key(name, each, None, "", example), mistakes)
                for name, value in located.mapping().items()
            }
            return _checked_mapping(located, pairs)
        case ChoiceOf() if read_choice(located, content, mistakes, literal) is None:
            return located.with_value(MISTAKEN)
    return located


def read_section(
    located: Located,
    section: Section,
    mistakes: Mistakes,
    name: str = "",
    owner: Named | None = None,
) -> Located:
    what = section.noun.format(name)
    found: dict[str, Located] = {}
    for word, value in located.mapping().items():
        if key := find_key(section.keys, word):
            if value.value is not None or _null_is_a_value(key):
                found[word] = read_value(value, key, mistakes, owner, section.literal)
            continue
        meant, help = unknown_words.unknown_key(short(word), section.keys, owner)
        message = f"{what} has no {'option' if owner else 'key'} {short(word)}"
        mistakes.add(
            value.key, "unknown-option" if owner else "unknown-key", message, help
        )
        # It counts as the key that was meant, lest that be reported as missing too.
        counts_as = meant if meant and meant not in located.value else word
        found[counts_as] = Located(MISTAKEN, value.key)
    missing = [k for k in section.keys if k.default is REQUIRED and k.name not in found]
    if missing:
        names = " and ".join(key.name for key in missing)
        help = hints.missing_keys(missing, owner)
        mistakes.add(located.key, "missing-key", f"{what} needs {names}", help)
        found |= {key.name: Located(MISTAKEN, located.key) for key in missing}
    # A place shows only one diagnostic of a code.
    place = located.span if missing else located.key
    for constraint in section.constraints:
        if blamed := _report_unmet(constraint, found, what, place, mistakes):
            found[blamed] = found.get(blamed, located).with_value(MISTAKEN)
            break
    return _checked_mapping(located, found)


def _checked_mapping(written: Located, pairs: dict[str, Located]) -> Located:
    checked = written.with_value(pairs)
    for value in pairs.values():
        checked.holds_mistake |= value.is_broken
    return checked


def _null_is_a_value(key: Option | Key) -> bool:
    if isinstance(key.accepts, Accepts):
        return key.accepts.nullable and key.default is not None
    return key.accepts is Holds.CONTAINER or key.default is REQUIRED


def _report_unmet(
    constraint: Constraint,
    found: dict[str, Located],
    what: str,
    place: Span,
    mistakes: Mistakes,
) -> str | None:
    """The key that is to blame, or None if the constraint is met."""
    if isinstance(constraint, NotBoth):
        key, other, code, help = constraint
        if key not in found or other not in found:
            return None
        mistakes.add(found[key].key, code, f"{what} has both {other} and {key}", help)
        return key
    begun = [group for group in constraint.groups if found.keys() & group]
    lacking = [
        [key for key in group if key not in found]
        for group in begun or constraint.groups
    ]
    if not all(lacking):
        return None
    wanted = " or ".join(" and ".join(keys) for keys in lacking)
    mistakes.add(place, "missing-key", f"{what} needs {wanted}", constraint.help)
    return lacking[0][0]


def read_options(
    owner: Named, located: Located, mistakes: Mistakes, literal: bool = False
) -> Located:
    """From nothing, the main option's value, or a mapping."""
    if located.value is MISTAKEN:
        return located
    if located.value is None:
        located = located.with_value({})
    elif type(located.value) is not dict:
        if owner.main is None:
            message, help = hints.no_main_option(owner, located)
            mistakes.add(located.span, "wrong-type", message, help)
            return located.with_value(MISTAKEN)
        located = located.with_value({owner.main: located})
    return read_section(located, section_of(owner, literal), mistakes, owner=owner)


def section_of(owner: Named, literal: bool) -> Section:
    constraints = owner.constraints if isinstance(owner, Form) else ()
    return Section(owner.name, owner.options, owner.main, constraints, literal)


def read_choice(
    located: Located, choice: ChoiceOf, mistakes: Mistakes, literal: bool = False
) -> tuple[Named, Located] | None:
    """The chosen entry and its options, from a word or a mapping. None if mistaken."""
    written = as_pairs(located)
    if len(written) != 1:
        span = located.span
        if values := list(written.values()):
            span = spanning(values[0].key, values[-1].span)
        message = f"write one {choice.noun}, with its options inside"
        help = unknown_words.one_choice(written, choice)
        mistakes.add(span, "bad-value", message, help)
        return None
    [(word, value)] = written.items()
    chosen = choice.find(word)
    if chosen is None:
        message = f"unknown {choice.noun} {short(word)}"
        help = unknown_words.unknown_choice(short(word), choice)
        mistakes.add(value.key, "unknown-kind", message, help)
        return None
    options = read_options(chosen, value, mistakes, literal)
    return None if options.is_broken else (chosen, options)


def as_pairs(located: Located) -> dict[str, Located]:
    """A bare word, such as `relu`, means `{relu: null}`."""
    if type(located.value) is str:
        return {located.value: Located(None, located.span)}
    return located.mapping()
