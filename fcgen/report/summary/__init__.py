"""`fcgen summary`: a network's layers, shapes, parameters and multiply-adds."""

from fcgen.report.summary.data import as_json
from fcgen.report.summary.layout import as_markdown, as_text

__all__ = ["as_json", "as_markdown", "as_text"]
