"""Turning an existing module into a spec with the same keys and outputs.

`record` constructs the model and traces its calls. `write` simplifies the trace, lowers
it to a draft, finds blocks and repeats, and lays out YAML. `checking` then holds the
spec against the model.
"""

from fcgen.importer.importer import Imported, import_model

__all__ = ["Imported", "import_model"]
