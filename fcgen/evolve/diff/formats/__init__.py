"""Ways to print what `diff` found. Each module here has `write(reports, stream)`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TextIO

from fcgen.views.formats import Formats

if TYPE_CHECKING:
    from fcgen.evolve.diff.report import Report

Writer = Callable[[Sequence["Report"], TextIO], None]
FORMATS = Formats[Writer](__name__, __path__[0])
