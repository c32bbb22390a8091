"""A line of Python as a tree of brackets.

The line is spelt as ruff spells it, so a binary operator is known by its spaces, which
belong to its token. Joining the tokens gives the line again.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

# From the loosest to the tightest. An expression breaks at its loosest operators.
OPERATORS = (
    (" if ", " else "),
    (" or ", " and "),
    (
        " not in ",
        " is not ",
        " in ",
        " is ",
        " == ",
        " != ",
        " <= ",
        " >= ",
        " < ",
        " > ",
    ),
    (" | ",),
    (" ^ ",),
    (" & ",),
    (" << ", " >> "),
    (" + ", " - "),
    (" * ", " / ", " // ", " % ", " @ "),
    (" ** ", "**"),
)
UNARY = ("not ", "-", "~")
ASSIGNMENTS = (" = ", " += ", " -= ", " *= ", " /= ", " //= ")
SEPARATORS = (" : ", ": ", " :", ":", " = ", "=", " for ", ", ", " -> ", *ASSIGNMENTS)
SYMBOLS = sorted(sum(OPERATORS, SEPARATORS), key=len, reverse=True)
STRING = r"""[a-z]?"(?:[^"\\]|\\.)*"|[a-z]?'(?:[^'\\]|\\.)*'"""
TOKEN = re.compile(
    "|".join([STRING, *map(re.escape, SYMBOLS), r"\d[\w.]*|not |\w+|."]), re.DOTALL
)


class Bracket(NamedTuple):
    opening: str
    inside: "Tokens"
    closing: str
    text: str

    def __str__(self) -> str:
        return self.text


Tokens = Sequence[str | Bracket]


def loosest_operators(tokens: Tokens) -> list[int]:
    """Where the binary operators that bind least are."""
    for level in OPERATORS:
        if places := [i for i, token in enumerate(tokens) if i and token in level]:
            return places
    return []


def chain_links(tokens: Tokens) -> list[int]:
    """The dots that follow a bracket. Two or more make a chain, one link a line."""
    return [
        i
        for i, token in enumerate(tokens)
        if token == "." and isinstance(tokens[i - 1], Bracket)
    ]


def is_trailer(tokens: Tokens, index: int) -> bool:
    """Whether this bracket calls or subscripts what stands before it."""
    before = str(tokens[index - 1])[-1] if index else " "
    return before in ")]\"'" or f"_{before}".isidentifier()


def split_at(tokens: Tokens, marks: Sequence[str]) -> tuple[list[Tokens], list[str]]:
    """The stretches between the marks, and the marks that were found."""
    places = [i for i, token in enumerate(tokens) if token in marks]
    bounds = zip([-1, *places], [*places, len(tokens)], strict=True)
    return [tokens[a + 1 : b] for a, b in bounds], [str(tokens[i]) for i in places]


def text_of(tokens: Tokens) -> str:
    return "".join(map(str, tokens))


def parse(text: str) -> Tokens:
    levels: list[list[str | Bracket]] = [[]]
    starts = []
    for match in TOKEN.finditer(text):
        token = match[0]
        if token in ("(", "[", "{"):
            levels.append([])
            starts.append(match.start())
        elif token in (")", "]", "}"):
            inside, whole = levels.pop(), text[starts.pop() : match.end()]
            levels[-1].append(Bracket(whole[0], inside, token, whole))
        else:
            levels[-1].append(token)
    return levels[0]
