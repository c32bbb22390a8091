"""Turning an existing module into a spec with the same keys and outputs.

construction -> tracing, recording -> simplifying, grouping -> lowering -> blocks,
repeats -> writing, layout -> checking
"""

from fcgen.importer.importer import Imported, import_model

__all__ = ["Imported", "import_model"]
