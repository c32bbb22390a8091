"""Showing, measuring and spell-checking text that a user wrote."""

import re
from collections.abc import Collection, Iterable, Sequence
from os.path import commonprefix
from unicodedata import category, east_asian_width

from fcgen.errors import UsageError

# CI runners act on `##[error]` and `##vso[...]` anywhere in a log, and on `::error::`
# at the start of a line, which is where wrapping may put any word.
_BRACKET_COMMAND = r"(##[A-Za-z]*)\["
_COLON_COMMAND = r"(^|\s)::(?=[A-Za-z])"


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal or a CI log would act on escaped."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    if "##" in text:
        text = re.sub(_BRACKET_COMMAND, r"\1\\x5b", text)
    if "::" in text:
        text = re.sub(_COLON_COMMAND, r"\1:\\x3a", text)
    return text


def printable_json(text: str) -> str:
    """The same JSON, spelt so that a CI log finds no command in its strings."""
    return re.sub(_BRACKET_COMMAND, r"\1\\u005b", text)


def width(text: str) -> int:
    """The columns that printable text takes: two for 字, none for an added accent."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if category(c) not in ("Mn", "Me"))
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in spacing)


def counted(number: int, noun: str) -> str:
    """As in "1 spec" and "2 specs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """As in "a, b, c and 4 more"."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def joined(words: Sequence[str], conjunction: str) -> str:
    """As in "a, b or c"."""
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def short(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that a misspelt one most likely meant."""
    from difflib import get_close_matches  # Only specs with mistakes pay for it.

    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word[:80].lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


class Cure(str):
    """Help that a program can follow too: at the mistake, write `new` in place of `old`.

    It goes wherever help goes, and rewording the help drops the cure with it.
    """

    old: str  # empty for all that the mistake spans
    new: str


def cure(help: str, old: str, new: str) -> Cure:
    made = Cure(help)
    made.old, made.new = old, new
    return made


def _is_slip(word: str, name: str) -> bool:
    """Whether a slip of the fingers turns the name into the word.

    Names that are meant to differ often do so in a digit, or in a first or last letter.
    """
    word, name = word[:80].lower(), name.lower()
    if re.findall(r"\d", word) != re.findall(r"\d", name):
        return False
    if re.sub("[-_]", "", word) == name.replace("_", ""):
        return True
    same = len(commonprefix([word, name]))
    if same == 0 or max(len(word), len(name)) < 4:
        return False
    typed, meant = word[same:], name[same:]
    is_swap = typed[1::-1] + typed[2:] == meant
    is_wrong_letter = len(typed) > 1 and typed[1:] == meant[1:]
    return is_swap or is_wrong_letter or typed[1:] == meant or typed == meant[1:]


def respell(help: str, word: str, meant: str, known: Iterable[str]) -> str:
    """The help, as a cure if `meant` is the only known word that is a slip away."""
    is_certain = {name for name in known if _is_slip(word, name)} == {meant}
    # As with sin and sinh, or width and widths, one more letter may make another word.
    may_be_another = word == meant[:-1] or meant == word[:-1]
    return cure(help, word, meant) if is_certain and not may_be_another else help


def did_you_mean(word: str, known: Collection[str]) -> str | None:
    slips = [name for name in known if _is_slip(word, name)]
    meant = slips[0] if len(slips) == 1 else closest(word, known)
    return meant and respell(f"did you mean {meant}?", word, meant, slips)


def suggest(word: str, known: Iterable[str], what: str) -> str:
    """Help for an unknown word: the nearest known one, or else a list of them."""
    names = list(known)
    if help := did_you_mean(word, names):
        return help
    if not names:
        return f"there are no {what} here"
    more = ", ..." if len(names) > 12 else ""
    return f"the {what} here are {', '.join(names[:12])}{more}"


def check_known(word: str, known: Collection[str], noun: str) -> None:
    """Refuse an argument that is none of the known words."""
    if word not in known:
        raise UsageError(f"there is no {noun} {word}", suggest(word, known, f"{noun}s"))
