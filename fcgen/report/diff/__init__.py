"""What `fcgen diff` prints. Text and Markdown are both laid out from the JSON's data."""

from fcgen.report.diff.data import Entry, compared, uncompared
from fcgen.report.diff.layout import as_json, as_markdown, as_text

__all__ = ["Entry", "as_json", "as_markdown", "as_text", "compared", "uncompared"]
