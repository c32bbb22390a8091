"""Turning an existing module into a spec with the same keys and outputs.

`preparing` has `record` trace the model's calls. `drafting` has `write` lower the trace
to a draft, find its blocks and loops, and lay it out. `checking` holds that spec against
the model, and `params` repeats all this at `variations` of the constructor's arguments.
`omissions` names what the spec lacks.
"""

from fcgen.importer.importer import Imported, import_model

__all__ = ["Imported", "import_model"]
