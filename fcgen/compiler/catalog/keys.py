"""The terms in which a spec's keys are declared.

The reader and the JSON Schema both follow these declarations, so neither needs a change
for a new key that is made of them.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol, TypeAlias

from fcgen.compiler.catalog.options import Accepts, Option
from fcgen.compiler.diagnostics import ErrorCode


class Holds(Enum):
    """A type of value that `Accepts` cannot describe. See `read/value_schemas.py`."""

    TEXT = auto()
    FLAG = auto()
    NAME = auto()
    NAMES = auto()  # one, or a list
    OUTPUTS = auto()  # NAMES, or a mapping from names to them
    OPERANDS = auto()  # a list of two or more names
    CODES = auto()
    COLUMN = auto()  # a name, or a number
    COLUMNS = auto()  # one, or a list
    CELLS = auto()  # one text or number, or a list
    PATHS = auto()  # one, or a list
    CONTAINER = auto()
    CLASS_PATH = auto()
    FORMULA = auto()
    ITEMS = auto()  # what a repeat runs over
    SHAPE = auto()
    SHAPES = auto()  # one shape, or a list of them
    VALUES = auto()  # numbers and expressions, in lists of any depth
    DEFAULT = auto()  # numbers and words, in lists of any depth
    ALLOWED = auto()  # the values that a param may have
    DATA = auto()
    CHOICE = auto()  # a word or a mapping
    MAPPING = auto()
    FILLED_MAPPING = auto()
    # These have readers of their own, which look inside.
    LAYER = auto()
    LAYERS = auto()
    INIT = auto()  # a scheme, or values
    INITS = auto()  # an INIT for each parameter
    INITS_BY_KIND = auto()
    RECIPE = auto()
    VARIANT = auto()


class Key(NamedTuple):
    name: str
    accepts: "Content"
    default: object  # None, a value, or REQUIRED
    doc: str
    example: str  # a value, as YAML


Keys = Sequence[Option | Key]


class Either(NamedTuple):
    """One of these groups of keys must be given in full."""

    groups: tuple[tuple[str, ...], ...]
    help: str


class NotBoth(NamedTuple):
    """Two keys that exclude each other. The first is the one that is reported."""

    key: str
    other: str
    code: ErrorCode
    help: str


Constraint = Either | NotBoth


class Section(NamedTuple):
    """A mapping whose keys are known."""

    noun: str  # for messages; {} stands for the key that it is under
    keys: Keys
    main: str | None = None  # the key that a value other than a mapping sets
    constraints: tuple[Constraint, ...] = ()  # only the first that fails is reported
    literal: bool = False  # text in it is never an expression


class ByName(NamedTuple):
    """A mapping from names of the author's own to values of one type."""

    each: "Content"
    example: str  # one value, as YAML
    may_be_empty: bool = True


class Named(Protocol):
    """What is written as a layer is: a kind, a form, a scheme or an optimizer."""

    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def options(self) -> Keys: ...
    @property
    def main(self) -> str | None: ...


Find = Callable[[str], Named | None]


class ChoiceOf(NamedTuple):
    """One entry of a catalog, as in `sgd`, `{sgd: 0.1}` or `{sgd: {lr: 0.1}}`."""

    noun: str
    entries: Sequence[Named]
    find: Find


Content: TypeAlias = Accepts | Holds | Section | ByName | ChoiceOf


def find_key(keys: Keys, name: str) -> Option | Key | None:
    for key in keys:
        if key.name == name:
            return key
    return None


def names_of(keys: Keys) -> list[str]:
    return [key.name for key in keys]
