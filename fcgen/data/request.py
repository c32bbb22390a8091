"""What the user says about the data: where it is, and how to read it."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

Source = Path | object
"""A file, or a pandas, Polars or Arrow table."""

_LISTS = ("target", "drop", "keep", "category", "number", "missing")


def as_source(data: object) -> Source:
    return Path(data) if isinstance(data, str | PathLike) else data


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else "the table"


class Settings(NamedTuple):
    """The `data` section of a spec, or the options of the same names."""

    target: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    missing: tuple[str, ...] = ()
    dates: str | None = None
    skewed: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, section: Mapping[str, Any] | None = None, **more: Any) -> "Settings":
        """One value may stand for a list, and a number for its text."""
        settings: dict[str, Any] = {}
        for key, value in {**(section or {}), **more}.items():
            if value is not None:
                is_list = isinstance(value, Iterable) and not isinstance(value, str)
                items = value if is_list else [value]
                settings[key] = tuple(map(str, items)) if key in _LISTS else str(value)
        return cls(**settings)

    def columns(self) -> list[str]:
        """Every column that is named."""
        named = [*self.target, *self.drop, *self.keep, *self.category, *self.number]
        return named + [name for name in (self.group, self.time) if name]

    def overridden_by(self, options: "Settings") -> "Settings":
        """Options add to the lists, and win where the two disagree."""
        used = (*options.target, *options.keep, *options.category, *options.number)
        splitting = options if options.group or options.time else self
        return Settings(
            target=options.target or _without(self.target, options.drop),
            drop=_without(self.drop, used) + options.drop,
            keep=_without(self.keep, options.drop) + options.keep,
            category=_without(self.category, options.drop + options.number)
            + options.category,
            number=_without(self.number, options.drop + options.category)
            + options.number,
            group=splitting.group,
            time=splitting.time,
            missing=self.missing + options.missing,
            dates=options.dates or self.dates,
            skewed=options.skewed or self.skewed,
            encoding=options.encoding or self.encoding,
            sheet=options.sheet or self.sheet,
        )


def _without(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    folded = {name.casefold() for name in others}
    return tuple(name for name in names if name.casefold() not in folded)


class DataRequest(NamedTuple):
    source: Source
    test: Source | None = None
    settings: Settings = Settings()
    by_old_rules: bool = False  # see `Reading`


class NewData(NamedTuple):
    """For a trained run. Its encoding and sheet are by default those of training."""

    source: Source
    encoding: str | None = None
    sheet: str | None = None

    @property
    def name(self) -> str:
        return source_name(self.source)
