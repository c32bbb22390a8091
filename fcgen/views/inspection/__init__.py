"""`fcgen inspect`: one sample's way through the generated module, layer by layer."""

from fcgen.views.inspection.printing import write_json, write_text
from fcgen.views.inspection.samples import free_sizes, read_sample
from fcgen.views.inspection.tracing import Trace, run_sample

__all__ = [
    "Trace",
    "free_sizes",
    "read_sample",
    "run_sample",
    "write_json",
    "write_text",
]
