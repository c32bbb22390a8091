"""A bar on a terminal, and plain lines in a log."""

import math
import shutil
import time
from typing import TextIO

from fcgen.training import History

_BAR = 20
_LINES = 20
_REDRAW_SECONDS = 0.1
_QUIET_SECONDS = 30.0


class Progress:
    def __init__(self, stream: TextIO, epochs: int, done: list[int]) -> None:
        """`done` has the epochs that each fold has run already."""
        self._stream = stream
        self._epochs = epochs
        self._done = done
        self._terminal = stream.isatty()
        self._stride = math.ceil(len(done) * epochs / _LINES)
        self._start = self._due = time.monotonic()
        self._drawn = 0

    def update(self, fold: int, history: History, now: float) -> None:
        epoch, folds = history.epochs, len(self._done)
        self._done[fold] = self._epochs if history.stopped else epoch
        if now < self._due and epoch % self._stride and not history.stopped:
            return
        total = f"{self._epochs:,}"
        line = f"epoch {epoch:>{len(total)},}/{total}  loss {history.loss[-1]:.4g}"
        if folds > 1:
            line = f"fold {fold + 1}/{folds}  {line}"
        if history.validation_loss:
            line += f"  validation {history.validation_loss[-1]:.4g}"
        line += f"  {now - self._start:.1f} s"
        if self._terminal:
            done = _BAR * sum(self._done) // (folds * self._epochs)
            self._draw(f"{'━' * done}{'·' * (_BAR - done)} {line}")
        else:
            print(line, file=self._stream, flush=True)
        self._due = now + (_REDRAW_SECONDS if self._terminal else _QUIET_SECONDS)

    def close(self) -> None:
        if self._drawn:
            print(file=self._stream, flush=True)

    def _draw(self, line: str) -> None:
        # A line that wraps cannot be drawn over.
        line = line.ljust(self._drawn)[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line}", end="", file=self._stream, flush=True)
        self._drawn = len(line)
