"""The small fixed classes and functions that generated code may need."""

from fcgen.compiler.emit.python.code import Snippet

RESIDUAL = Snippet("Residual", "residual.py.j2", ("Tensor", "nn"))
CHECKED_RESIDUAL = Snippet(
    "Residual", "checked_residual.py.j2", ("Tensor", "nn", "torch._assert")
)
ADD_ALIKE = Snippet("_add_alike", "add_alike.py.j2", ("Tensor", "torch._assert"))
CAUSAL_MASK = Snippet("_causal_mask", "causal_mask.py.j2", ("Tensor", "torch"))
PADDED_CAUSAL_MASK = Snippet("_padded_causal_mask", "padded_mask.py.j2", ("Tensor",))
ADAPTER = Snippet("", "adapter.py.j2", ("Tensor", "nn"))
FREEZE = Snippet("_freeze", "freeze.py.j2", ("nn",))
BATCH_HOOK = Snippet("_BatchCheck", "batch_hook.py.j2", ("Tensor", "nn"))
NAMED_TUPLE = Snippet("", "named_tuple.py.j2", ("Tensor", "typing.NamedTuple"))
