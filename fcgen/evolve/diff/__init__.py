"""What `fcgen diff` prints. Text and Markdown are both laid out from the JSON's data."""

from fcgen.evolve.diff.data import Entry, compared, uncompared
from fcgen.evolve.diff.layout import as_json, as_markdown, as_text

__all__ = ["Entry", "as_json", "as_markdown", "as_text", "compared", "uncompared"]
