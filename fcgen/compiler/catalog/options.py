"""An option of a layer, an optimizer or an init scheme, and the values that it takes."""

from enum import Enum
from typing import NamedTuple

from fcgen.compiler.symbolic import Value


class Unset(Enum):
    """Stands in for the default of an option that has none."""

    REQUIRED = "required"
    INFERRED = "inferred"


REQUIRED = Unset.REQUIRED
INFERRED = Unset.INFERRED
ANY_LENGTH = -1


class Accepts(NamedTuple):
    """The values that an option takes. The schema and the resolver both check it."""

    scalar: type | None = None  # int, float or bool; None for words alone
    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None  # an exclusive minimum
    below: float | None = None  # an exclusive maximum
    length: int = 0  # also takes a list of this many scalars, or of ANY_LENGTH
    list_only: bool = False
    words: tuple[str, ...] = ()
    nullable: bool = False
    nullable_items: bool = False
    fixed: bool = False  # decides the structure, so it cannot depend on a param
    result: bool = False  # names an input or an earlier layer, or `length` of them


BOOL = Accepts(bool)
INT = Accepts(int)
SIZE = Accepts(int, minimum=1)
COUNT = Accepts(int, minimum=0)
AXIS = Accepts(int, fixed=True)
FLOAT = Accepts(float)
POSITIVE = Accepts(float, above=0)
NON_NEGATIVE = Accepts(float, minimum=0)
PROBABILITY = Accepts(float, minimum=0, maximum=1)
RESULT = Accepts(result=True, nullable=True)


class Option(NamedTuple):
    name: str
    accepts: Accepts
    default: Value | Unset  # PyTorch's own (lists as tuples), REQUIRED or INFERRED
    doc: str
    positional: bool = False  # people write it without its keyword
    own: bool = False  # fcgen's, not an argument of PyTorch's constructor


def fold_spelling(word: str) -> str:
    """What `BatchNorm1d` and `batch_norm1d` have in common."""
    return word.replace("_", "").lower()
