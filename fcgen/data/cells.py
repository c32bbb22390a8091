"""What one cell of a table says: nothing, a number or a word."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

from fcgen.text import listed, printable, short

DecimalMark = Literal[".", ","]
MARKS: tuple[DecimalMark, ...] = (".", ",")
Order = Literal["day first", "month first", "year first", "serial numbers"]
ORDERS: tuple[Order, ...] = ("day first", "month first", "year first")
CURRENCIES = "$€£¥₹"

_MISSING = frozenset(
    ("", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "\\n")
    + ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
)
# Among words these may be real values, such as "None" for a diagnosis.
_NO_NUMBER = _MISSING | {"none", "missing", "unknown", "-", "--", "–", "—", "."}

_SIGNED = re.compile(
    rf"(?P<before>[-+(]?) ?[{CURRENCIES}]? ?(?P<inner>-?)(?P<digits>[0-9.,][0-9.,'’ ]*?)"
    rf"(?P<exponent>[eE][-+]?[0-9]+)? ?(?P<unit>[{CURRENCIES}%]?)(?P<after>[-)]?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'’ ][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+[{other}][0-9]{{3}})"  # As in India: 1,23,456.
        rf"(?:[{mark}](?P<fraction>[0-9]*))?"
    )
    for mark, other in (".,", ",.")
}
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_WIDE_SIGNS = str.maketrans("−–－＋．，％", "---+.,%")
_LONG_FLOAT = re.compile(r"[0-9](\.[0-9]+)?e\+1[0-5]")  # Still exact in a float.
_FLAGS = {"false": "0", "true": "1"}
_LONGEST_NUMBER = 64
_MOST_TO_MERGE = 20_000  # More words than this are IDs or free text.


def tidy(cell: str) -> str:
    """The cell without the differences that nobody sees."""
    if cell.isascii() and cell.isalnum():
        return cell
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def is_missing(word: str) -> bool:
    return word.lower() in _MISSING


def is_missing_number(word: str) -> bool:
    return word.lower() in _NO_NUMBER


def parse_number(word: str, mark: DecimalMark) -> float | None:
    """The value of 1234.5, 1,234.5, $12, 45%, (3.5) and the like, or else None."""
    if len(word) > _LONGEST_NUMBER:
        return None
    if not word.isascii():
        word = "".join(
            str(unicodedata.decimal(c, c)) for c in word.translate(_WIDE_SIGNS)
        )
    signed = _SIGNED.fullmatch(word)
    digits = signed and _DIGITS[mark].fullmatch(signed["digits"])
    if not signed or not digits or not (digits["whole"] or digits["fraction"]):
        return None
    sign = _SIGNS.get(signed["before"] + signed["inner"] + signed["after"])
    if sign is None:
        return None
    whole = re.sub("[^0-9]", "", digits["whole"])
    value = float(f"{whole}.{digits['fraction'] or 0}{signed['exponent'] or ''}")
    return sign * (value / 100 if signed["unit"] == "%" else value)


def is_number(word: str) -> bool:
    return any(parse_number(word, mark) is not None for mark in MARKS)


def loosely(word: str) -> str:
    """A key under which Oslo matches OSLO and "Oslo.", and 1 matches 1.0 and True."""
    word = re.sub(r"^([-+]?[0-9]+)\.0*$", r"\1", unicodedata.normalize("NFKC", word))
    word = word.casefold().removesuffix(".")
    return _FLAGS.get(word, word)


def unpadded(word: str) -> str:
    """A key under which 00534 matches 534, as spreadsheets and pandas make it."""
    word = loosely(word)
    if _LONG_FLOAT.fullmatch(word):
        return f"{float(word):.0f}"
    return word.lstrip("0") or "0" if word.isdigit() else word


def present_words(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts without those of missing cells. Beside EU and AS, NA is a code."""
    known = {word: n for word, n in counts.items() if not is_missing(word)}
    if len(known) > 1 and all(len(word) == 2 and word.isupper() for word in known):
        known |= {word: n for word, n in counts.items() if word == "NA"}
    return known


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each word, its most common spelling. Short codes such as Aa and AA differ."""
    if len(counts) > _MOST_TO_MERGE:
        return {word: word for word in counts}
    usual: dict[str, str] = {}
    spellings = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        key = loosely(word)
        is_code = len(word) <= 2 and word.isalpha() and key not in ("no", "ok")
        spellings[word] = word if is_code else usual.setdefault(key, word)
    return spellings


def shown(word: str) -> str:
    """A user's word for a message: quoted, on one line, and short."""
    return f'"{printable(short(word, 48))}"'


def shown_list(words: Sequence[str], most: int = 5) -> str:
    return listed([shown(word) for word in words], most)
