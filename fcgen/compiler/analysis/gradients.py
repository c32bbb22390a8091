"""Where gradients flow while training, and which values backward needs."""

from functools import lru_cache

from fcgen.compiler.analysis.modes import in_mode
from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.operands import method
from fcgen.compiler.catalog.functions.traits import Traits, traits
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    BitNot,
    Comparison,
    FunctionCall,
    Name,
    rewrite,
    rewrite_inside,
    walk,
)

_STOPPING = frozenset(name for name, each in FUNCTIONS.items() if not each.gradient)


@lru_cache(maxsize=1024)  # Code is interned, so the passes of a repeat share it.
def traits_given(code: Value, constants: frozenset[int] = frozenset()) -> Traits:
    """A formula's traits, where the inputs with these numbers need no gradient."""
    names = {Name(f"${number}") for number in constants}

    def detach(part: Expr) -> Value:
        return method(part, "detach") if part in names else rewrite_inside(part, detach)

    return traits(rewrite(code, detach) if names else code)


def passes_gradient_to(leaf: Node) -> list[Result]:
    """The inputs that a gradient flows back to."""
    inputs = list(leaf.inputs)
    if leaf.form == "formula":
        inputs = [inputs[n] for n in _differentiated(in_mode(leaf.formula, True))]
    return [each for each in inputs if each.type.is_float]


@lru_cache(maxsize=1024)
def _differentiated(code: Value) -> frozenset[int]:
    read = traits_given(code).reads
    if not _stops_gradients(code):
        return read
    return frozenset(n for n in read if traits_given(code, read - {n}).gradient)


def _stops_gradients(code: Value) -> bool:
    """Whether any part may. Where none does, the inputs need not be tried one by one."""
    for part in walk(code):
        match part:
            case Comparison() | BitNot() | Binary("&" | "|") | Attribute(_, "indices"):
                return True
            case FunctionCall(str(path)) if path.rpartition(".")[2] in _STOPPING:
                return True
            case FunctionCall(Attribute(_, name)) if name in _STOPPING:
                return True
    return False
