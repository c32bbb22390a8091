"""How a column's values become inputs of a network."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fcgen.data.cells import is_missing, loosely, shown, shown_list, unpadded
from fcgen.data.values import LARGEST, Array, Floats, Indices, Values, Words
from fcgen.text import counted

UNKNOWN = -1
FAR = 30  # deviations from the training mean
_MOST_UNKNOWN = 100


class Surprises:
    """Counts what training did not prepare the model for."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.unknown: dict[str, Counter[str]] = {}
        self.missing: Counter[str] = Counter()
        self.far: Counter[str] = Counter()

    def add_unknown(self, name: str, word: str, rows: int) -> None:
        seen = self.unknown.setdefault(name, Counter())
        if word not in seen and len(seen) >= _MOST_UNKNOWN:
            # Only the total is shown, and memory must not grow.
            word = next(iter(seen))
        seen[word] += rows

    def warnings(self) -> list[str]:
        lines = [
            f"{shown(name)} has a category that the model does not know in "
            f"{counted(seen.total(), 'row')}, taken as missing: {shown_list(list(seen), 3)}"
            for name, seen in self.unknown.items()
        ]
        if missing := +self.missing:
            lines.append(
                f"filled {counted(missing.total(), 'missing cell')} from the training "
                f"data, in {shown_list(list(missing))}"
            )
        if far := +self.far:
            lines.append(
                f"found {counted(far.total(), 'value')} far outside the training "
                f"data, in {shown_list(list(far))}; are the units the same?"
            )
        return self.notes + lines


@dataclass(frozen=True)
class Number:
    """`(value - center) / scale`, with `fill` for a blank."""

    name: str
    fill: float
    center: float
    scale: float
    flag: bool = False
    """Whether a second input is 1 for a blank."""
    far: float = FAR
    """The deviations beyond which a value is a surprise."""
    knee: float = 0.0
    """Unless it is 0, `asinh(value / knee)` takes the value's place: a logarithm that
    also takes zero and negative numbers."""

    @property
    def width(self) -> int:
        return 1 + self.flag

    @property
    def is_flag(self) -> bool:
        """Whether `standardising` left it as it is, as it does 0s and 1s."""
        return (self.center, self.scale) == (0, 1)

    def write(self, values: Values, out: Array, surprises: Surprises) -> None:
        assert not isinstance(values, Words)
        blank = np.isnan(values)
        filled = np.where(blank, self.fill, values)
        if self.knee:
            filled = np.arcsinh(filled / self.knee)
        scaled = (filled - self.center) / self.scale
        out[:, 0] = scaled.clip(-LARGEST, LARGEST)
        if self.flag:
            out[:, 1] = blank
        else:
            surprises.missing[self.name] += int(blank.sum())
        surprises.far[self.name] += int((np.abs(scaled) > self.far).sum())


@dataclass(frozen=True)
class Cycle:
    """A sine and a cosine for each of some waves a period. A blank gives zeros."""

    name: str
    period: int
    waves: int

    @property
    def width(self) -> int:
        return 2 * self.waves

    def write(self, values: Values, out: Array, surprises: Surprises) -> None:
        assert not isinstance(values, Words)
        for wave in range(self.waves):
            angles = 2 * np.pi * (wave + 1) * values / self.period
            out[:, 2 * wave] = np.nan_to_num(np.sin(angles))
            out[:, 2 * wave + 1] = np.nan_to_num(np.cos(angles))


@dataclass(frozen=True)
class Category:
    """An input for each value. A blank or unknown word gets training's `shares`."""

    name: str
    values: list[str]
    shares: list[float]
    spellings: dict[str, str] = field(default_factory=dict)
    """The other ways in which training saw a value written."""
    flag: bool = False
    """Whether one more input is 1 for a blank or unknown word."""
    coded: bool = False
    """In place of all that, one code: the value's number from 1, or else 0."""

    @property
    def width(self) -> int:
        return 1 if self.coded else len(self.values) + self.flag

    def write(self, values: Values, out: Array, surprises: Surprises) -> None:
        assert isinstance(values, Words)
        usual = [self.spellings.get(word, word) for word in values.distinct]
        positions = positions_in(self.values, usual)
        totals = np.bincount(values.codes, minlength=len(positions))
        for i in np.flatnonzero((positions == UNKNOWN) & (totals > 0)):
            if not is_missing(usual[i]):
                surprises.add_unknown(self.name, usual[i], int(totals[i]))
            elif not (self.flag or self.coded):
                surprises.missing[self.name] += int(totals[i])
        found = positions[values.codes]
        if self.coded:
            out[:, 0] = found + 1
            return
        out[:] = 0
        out[np.arange(len(found)), found] = 1
        out[found == UNKNOWN] = self.shares + ([1] if self.flag else [])


Feature = Number | Cycle | Category


def positions_in(known: list[str], words: list[str]) -> Indices:
    """Where each word is among the known ones, or `UNKNOWN`."""
    exact = {word: i for i, word in enumerate(known)}
    found = np.array([exact.get(word, UNKNOWN) for word in words], np.int64)
    unknown = [i for i in np.flatnonzero(found == UNKNOWN).tolist() if words[i]]
    if unknown:
        found[unknown] = similar_positions(known, [words[i] for i in unknown])
    return found


def similar_positions(known: list[str], words: list[str]) -> list[int]:
    """Where the first known word is that each could be another spelling of."""
    last_first = list(enumerate(known))[::-1]
    loose = {loosely(word): i for i, word in last_first}
    bare = {unpadded(word): i for i, word in last_first}
    return [loose.get(loosely(w), bare.get(unpadded(w), UNKNOWN)) for w in words]


def standardising(values: Floats) -> tuple[float, float]:
    """The center and scale for some values. Flags of 0 and 1 stay as they are."""
    if ((values == 0) | (values == 1)).all():
        return 0.0, 1.0
    constant = values.min() == values.max()
    return float(values.mean()), 1.0 if constant else float(values.std()) or 1.0


def far_beyond(scaled: Array) -> float:
    """What is a surprise after training on these values, whose tail may be long."""
    return max(FAR, 2 * float(np.nanmax(np.abs(scaled))))
