"""What losses, optimizers and schedulers have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from fcgen.compiler.catalog.options import (
    Accepts,
    Option,
    fold_spelling,
)

BELOW_ONE = Accepts(float, minimum=0, below=1)


@dataclass(frozen=True)
class TrainingEntry:
    name: str
    torch_class: str  # in torch.nn, torch.optim or torch.optim.lr_scheduler
    doc: str
    options: tuple[Option, ...] = ()
    main: str | None = None  # the option that a bare value sets: `sgd: 0.1`


_E = TypeVar("_E", bound=TrainingEntry)


def find(entries: Mapping[str, _E], word: str) -> _E | None:
    """The entry that `word` names, whatever its case and underscores."""
    folded = fold_spelling(word)
    for entry in entries.values():
        if folded in (fold_spelling(entry.name), fold_spelling(entry.torch_class)):
            return entry
    return None


def by_name(*entries: _E) -> dict[str, _E]:
    return {entry.name: entry for entry in entries}
