"""`fcgen summary`: a network's layers, shapes, parameters and multiply-adds."""

from fcgen.views.summary.data import as_json
from fcgen.views.summary.layout import as_markdown, as_text

__all__ = ["as_json", "as_markdown", "as_text"]
