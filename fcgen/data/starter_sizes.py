"""The sizes and rates of the network that `init --data` writes, by the table's size.

docs/tables.md says how they were chosen.
"""

import math
from typing import NamedTuple

# Past this many numbers, their waves cost far more than they give.
_MOST_EMBEDDED = 200
_MANY_NUMBERS = 30
_FEWEST_STEPS = 300


class Sizes(NamedTuple):
    waves: int  # 0 for no embedding
    embedding_dim: int
    octaves: int  # that the waves' first frequencies span
    hidden_sizes: list[int]
    gain: float  # of the hidden layers' first weights
    flag_scale: float
    lr: float
    embedding_lr: float
    scale_lr: float
    scale_decay: float
    batch_size: int
    epochs: int
    warmup_epochs: float
    ema_decay: float


def sizes_for(rows: int, numbers: int, has_classes: bool) -> Sizes:
    batch_size = min(1024, max(16, 8 * round(0.16 * math.sqrt(rows))))
    steps = math.ceil(0.8 * rows / batch_size)  # in a fold's epoch
    epochs = max(round(220 / rows**0.25), math.ceil(_FEWEST_STEPS / steps))
    # A small table does better with larger first weights, and a quicker embedding.
    smallness = 4000 / min(10_000, max(600, rows))
    waves, dim, octaves = (24, 4, 7) if numbers <= _MANY_NUMBERS else (6, 2, 4)
    return Sizes(
        waves=waves if 0 < numbers <= _MOST_EMBEDDED else 0,
        embedding_dim=dim,
        octaves=octaves,
        hidden_sizes=[128, 128] if has_classes else [96, 96, 96],
        gain=round(1.8 * smallness**0.5, 1),
        flag_scale=0.2 if has_classes else 0.4,
        lr=0.028 if has_classes else 0.009,
        embedding_lr=round((0.075 if has_classes else 0.032) * smallness**0.4, 3),
        scale_lr=0.2 if has_classes else 0.08,
        scale_decay=0.09 if has_classes else 0.04,
        batch_size=batch_size,
        epochs=epochs,
        warmup_epochs=round(0.03 * epochs, 2),
        ema_decay=min(0.999, round(1 - 1 / (0.07 * epochs * steps), 3)),
    )
