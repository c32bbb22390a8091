"""Ways to print a summary. Each module here has `write(network, depth, stream)`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

from fcgen.views.formats import Formats

if TYPE_CHECKING:
    from fcgen.compiler.resolve.network import Network

Writer = Callable[["Network", int | None, TextIO], None]
FORMATS = Formats[Writer](__name__, __path__[0])
