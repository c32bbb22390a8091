"""A run's pictures, as SVG: the losses, and how the validation rows came out."""

import math
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fcgen.data.values import Floats
from fcgen.runs.scores import Comparison, class_counts, confusion
from fcgen.text import printable, short, width

_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 616, 52, 348
_MOST_POINTS = 500
_LOGARITHMIC_FROM = 30
_MOST_CLASSES = 20
_MOST_DOTS = 2000
_MOST_PANELS = 9
_PANEL = 320  # the side of a plot of predicted against true
_LONGEST_LABEL = 24


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def draw_confusion(title: str, found: Comparison) -> str:
    """Of the most common classes, if there are many. Shading is by the share of a row."""
    totals = np.array([counts.true for counts in class_counts(found).values()])
    classes = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = confusion(found, classes)
    shares = counts / totals[classes, None].clip(1)
    labels = [short(printable(found.labels[i]), _LONGEST_LABEL) for i in classes]
    return _render(
        "confusion.svg.j2",
        title=printable(title),
        labels=labels,
        classes=len(found.labels),
        label_width=8 * max(map(width, labels)),
        cell=max(240 // len(labels), 36, 8 * len(f"{counts.max():,}") + 8),
        rows=[
            [(f"{count:,}", round(share, 2)) for count, share in zip(*row, strict=True)]
            for row in zip(counts.tolist(), shares.tolist(), strict=True)
        ],
    )


def draw_predicted(title: str, target: str, found: Comparison) -> str:
    """Predicted against true, with a panel for each of several targets."""
    targets = list((found.by_target() or {target: found}).items())[:_MOST_PANELS]
    panels = [_panel(name, each) for name, each in targets]
    return _render(
        "predicted.svg.j2", title=printable(title), panels=panels, side=_PANEL
    )


def _panel(name: str, found: Comparison) -> dict[str, object]:
    size = found.truth.size
    drawn = np.random.default_rng(0).choice(size, min(size, _MOST_DOTS), replace=False)
    pairs = np.c_[found.truth.ravel()[drawn], found.guesses.ravel()[drawn]]
    finite = pairs[np.isfinite(pairs)]
    ticks = np.array(_ticks(finite.min(), finite.max()))

    def along(values: Floats) -> list[float]:
        shares = (values - ticks[0]) / (ticks[-1] - ticks[0])
        return list((_PANEL * shares).round(1).tolist())

    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    return {
        "name": short(printable(name), _LONGEST_LABEL),
        "ticks": list(zip(along(ticks), (f"{t:.6g}" for t in ticks), strict=True)),
        "dots": list(zip(along(pairs[:, 0]), along(pairs[:, 1]), strict=True)),
    }


def draw_losses(
    title: str,
    loss_name: str,
    training: Sequence[Sequence[float]],
    validation: Sequence[Sequence[float]],
    kept: int | None = None,
) -> str:
    """With a curve for each fold. `kept` marks the epoch whose weights were kept."""
    named = [("training", training), ("validation", validation)]
    series = [(name, np.array(fold)) for name, folds in named for fold in folds]
    series = [(name, values) for name, values in series if values.size]
    low = min(float(values.min()) for _, values in series)
    high = max(float(values.max()) for _, values in series)
    logarithmic = low > 0 and high > _LOGARITHMIC_FROM * low
    if logarithmic:
        series = [(name, np.log10(values)) for name, values in series]
        levels = _ticks(math.log10(low), math.log10(high), least_step=1)
    else:
        levels = _ticks(low, high)
    epochs = max(map(len, training))

    def x(epoch: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * epoch / epochs, 1)

    def y(level: float) -> float:
        share = (level - levels[0]) / (levels[-1] - levels[0])
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    return _render(
        "loss.svg.j2",
        title=printable(title),
        quantity=f"{loss_name} loss{' (log scale)' if logarithmic else ''}",
        box={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
        x_ticks=[(x(t), f"{t:,.0f}") for t in _ticks(0, epochs, 1) if t <= epochs],
        y_ticks=[(y(t), f"{10**t if logarithmic else t:.6g}") for t in levels],
        curves=[
            (name, [(x(i + 1), y(float(values[i]))) for i in _outline(values)])
            for name, values in series
        ],
        kept=x(kept) if kept else None,
    )


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """About six round numbers, the outer ones at or beyond the ends."""
    rough = max((high - low) / 6, abs(high) * 1e-4) or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = max(least_step, next(m * power for m in (1, 2, 5, 10) if m * power >= rough))
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _outline(values: Floats) -> list[int]:
    """The epochs to draw. A long run keeps each stretch's lowest and highest."""
    size = math.ceil(len(values) / _MOST_POINTS)
    kept = {0, len(values) - 1}
    for start in range(0, len(values), size):
        stretch = values[start : start + size]
        kept |= {start + int(stretch.argmin()), start + int(stretch.argmax())}
    return sorted(kept)
