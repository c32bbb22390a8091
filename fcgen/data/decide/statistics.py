"""A column's features, with means, medians and categories from the training rows alone."""

from typing import Literal, NamedTuple

import numpy as np

from fcgen.data.apply.features import (
    Category,
    Cycle,
    Feature,
    Number,
    far_beyond,
    standardising,
)
from fcgen.data.cells import shown_list
from fcgen.data.decide.decisions import CONSTANT, Decision, merged_counts
from fcgen.data.read.dates import calendar_parts
from fcgen.data.values import Floats, Indices, Words
from fcgen.text import counted, joined

# "plain" is for a fixed input size: it has no input for a blank, and few for words.
Style = Literal["plain", "floats", "codes"]

_EMPTY = "no values in the training rows"
_SKEWED = 1.0  # the skewness, either way, of a long tail
_FEW_WORDS = 100
_MOST_WORDS = 2_000
_MOST_ONE_HOT = 2**26  # values, in all the rows of a column
_MOST_CODES = 100_000
# A calendar part's period and waves, and the days that the rows have to span.
_CYCLES = {
    "weekday": (7, 3, 7),
    "day": (31, 1, 90),
    "month": (12, 2, 300),
    "hour": (24, 2, 0),
}


class Learned(NamedTuple):
    features: list[Feature]
    kind: str
    remark: str
    left_out: str = ""


def learn(decision: Decision, rows: Indices, style: Style, logs: bool) -> Learned:
    """With `logs`, numbers with a long tail are put on a log scale."""
    name, values = decision.column.name, decision.values
    if values is None:
        return Learned([], "", "", decision.left_out)
    if isinstance(values, Words):
        learned = _category(name, values[rows], style)
    elif np.isnan(values[rows]).all():
        return Learned([], "", "", _EMPTY)
    elif decision.column.type == "date":
        learned = _date(name, values[rows])
    else:
        learned = _number(name, values[rows], style, logs)
    remark = "; ".join(filter(None, [learned.remark, decision.remark]))
    left_out = learned.left_out or decision.left_out
    return learned._replace(remark=remark, left_out=left_out)


def _number(name: str, values: Floats, style: Style, logs: bool = False) -> Learned:
    present = values[~np.isnan(values)]
    fill = float(np.median(present))
    if knee := _knee(present) if logs else 0.0:
        present = np.arcsinh(present / knee)
    center, scale = standardising(present)
    remark = f"mean {center:.4g}, deviation {scale:.4g}"
    if knee:
        remark = f"median {fill:.4g}; skewed, so on a log scale"
    elif (center, scale) == (0, 1):
        remark = "kept as it is"
    missing = len(values) - len(present)
    flag = bool(missing) and style != "plain"
    if missing:
        remark += f"; {missing:,} missing, "
        remark += "marked by an input" if flag else f"filled with {fill:.4g}"
    left_out = CONSTANT if present.min() == present.max() else ""
    far = far_beyond((present - center) / scale)
    feature = Number(name, fill, center, scale, flag, far, knee)
    return Learned([feature], "number", remark, left_out)


def _knee(values: Floats) -> float:
    """The size below which a log scale would run straight, or 0 if none is called for."""
    is_two_valued = ((values == values.min()) | (values == values.max())).all()
    if is_two_valued or (skew := _skew(values)) <= _SKEWED:
        return 0.0
    knee = float(np.median(np.abs(values[values != 0]))) / 4
    return knee if _skew(np.arcsinh(values / knee)) < skew else 0.0


def _skew(values: Floats) -> float:
    center, scale = standardising(values)
    return abs(float((((values - center) / scale) ** 3).mean()))


def _date(name: str, moments: Floats) -> Learned:
    parts = calendar_parts(moments)
    span = np.nanmax(moments) - np.nanmin(moments)
    used = [part for part, each in parts.items() if np.nanmin(each) < np.nanmax(each)]
    used = [part for part in used if part == "days" or span >= _CYCLES[part][2]]
    features: list[Feature] = []
    for part in used:
        if part == "days":
            features += _number(f"{name}.days", parts[part], "floats").features
        else:
            features.append(Cycle(f"{name}.{part}", *_CYCLES[part][:2]))
    if not features:
        return Learned([], "", "", CONSTANT)
    remark = joined(["trend" if part == "days" else part for part in used], "and")
    return Learned(features, "date", remark)


def _category(name: str, words: Words, style: Style) -> Learned:
    present, spellings = merged_counts(words)
    if not present:
        return Learned([], "", "", _EMPTY)
    rows, most = len(words), _FEW_WORDS
    if style != "plain":
        room = (
            _MOST_CODES if style == "codes" else min(_MOST_WORDS, _MOST_ONE_HOT // rows)
        )
        # Of many words, one that is seen once would only be learned by heart.
        most = max(most, min(room, sum(count > 1 for count in present.values())))
    common = {word for word, _ in present.most_common(most)}
    values = sorted(common)
    others = {
        w: usual for w, usual in spellings.items() if usual in common and w != usual
    }
    missing = rows - present.total()
    feature = Category(
        name,
        values,
        [present[word] / rows for word in values],
        others,
        flag=style == "floats" and bool(missing),
        coded=style == "codes",
    )
    remark = f"{counted(len(present), 'value')}: {shown_list(values, 3)}"
    if len(present) > len(values):
        remark = f"the {len(values):,} most common of {len(present):,} values"
    if merged := len(spellings) - len(present):
        remark += f"; {counted(merged, 'other spelling')} merged"
    if missing:
        remark += f"; {missing:,} missing"
    left_out = CONSTANT if len(present) == 1 and not missing else ""
    return Learned([feature], "category", remark, left_out)
