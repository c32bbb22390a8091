"""Ways to print diagnostics. Each module here has `write(diagnostics, stream)`."""

from collections.abc import Callable, Sequence
from typing import TextIO

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.views.formats import Formats

Writer = Callable[[Sequence[Diagnostic], TextIO], None]
FORMATS = Formats[Writer](__name__, __path__[0])
