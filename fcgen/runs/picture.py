"""The loss curves, as SVG."""

import math
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fcgen.text import printable

_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 616, 52, 348
_MOST_POINTS = 500
_LOGARITHMIC_FROM = 30


def draw_losses(
    title: str,
    loss_name: str,
    training: Sequence[float],
    validation: Sequence[float],
    kept: int | None = None,
) -> str:
    """`kept` marks the epoch whose weights were kept."""
    series = {"training": np.array(training), "validation": np.array(validation)}
    series = {name: values for name, values in series.items() if values.size}
    low = min(float(values.min()) for values in series.values())
    high = max(float(values.max()) for values in series.values())
    logarithmic = low > 0 and high > _LOGARITHMIC_FROM * low
    if logarithmic:
        series = {name: np.log10(values) for name, values in series.items()}
        levels = _ticks(math.log10(low), math.log10(high), least_step=1)
    else:
        levels = _ticks(low, high)
    epochs = len(training)

    def x(epoch: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * epoch / epochs, 1)

    def y(level: float) -> float:
        share = (level - levels[0]) / (levels[-1] - levels[0])
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("loss.svg.j2").render(
        title=printable(title),
        quantity=f"{loss_name} loss{' (log scale)' if logarithmic else ''}",
        box={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
        x_ticks=[(x(t), f"{t:,.0f}") for t in _ticks(0, epochs, 1) if t <= epochs],
        y_ticks=[(y(t), f"{10**t if logarithmic else t:.6g}") for t in levels],
        curves={
            name: [(x(i + 1), y(float(values[i]))) for i in _outline(values)]
            for name, values in series.items()
        },
        kept=x(kept) if kept else None,
    )


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """About six round numbers, the outer ones at or beyond the ends."""
    rough = max((high - low) / 6, abs(high) * 1e-4) or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = max(least_step, next(m * power for m in (1, 2, 5, 10) if m * power >= rough))
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _outline(values: np.typing.NDArray[np.float64]) -> list[int]:
    """The epochs to draw. A long run keeps each stretch's lowest and highest."""
    size = math.ceil(len(values) / _MOST_POINTS)
    kept = {0, len(values) - 1}
    for start in range(0, len(values), size):
        stretch = values[start : start + size]
        kept |= {start + int(stretch.argmin()), start + int(stretch.argmax())}
    return sorted(kept)
