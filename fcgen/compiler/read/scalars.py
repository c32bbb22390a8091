"""What an unquoted scalar means. Unlike YAML 1.1, it has no octals, times or dates."""

import re
from math import isfinite

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic.polynomials import too_large

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None")),
    **{
        case(word): word in ("true", "yes", "on")
        for word in ("true", "yes", "on", "false", "no", "off")
        for case in (str.lower, str.title, str.upper)
    },
}
_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_NUMBER = re.compile(
    rf"[-+]?(?:(?P<whole>{_DIGITS})"
    r"|(?P<with_base>0x[0-9a-fA-F]++|0o[0-7]++|0b[01]++)"
    rf"|(?:{_DIGITS}\.?+(?:{_DIGITS})?+|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?"
    r"|(?P<not_finite>\.(?i:inf|nan)))",
    re.ASCII,
)
_LONGEST_INTEGER = 100


def looks_like_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def scalar_value(text: str) -> bool | int | float | str | None:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text) if text[0] in "0123456789+-." else None
    if number is None:
        return text
    if number.lastgroup in ("whole", "with_base"):
        base = 10 if number.lastgroup == "whole" else 0
        if len(text) > _LONGEST_INTEGER or abs(int(text, base)) > limits.INTEGER:
            raise too_large()
        return int(text, base)
    if number.lastgroup == "not_finite" or not isfinite(float(text)):
        raise Problem(
            "bad-value",
            "a number in a spec must be finite",
            "for no bound, write a large number such as 1e30",
        )
    return float(text)
