"""Calling a recurrent layer or a cell.

A spec's state has the batch first. PyTorch's layers have it second, and its cells first.
"""

from fcgen.compiler.emit.forward.sites import LayerCall, StepCode, is_given, is_none
from fcgen.compiler.emit.python.code import UNUSED
from fcgen.compiler.emit.python.statements import Assign, If, Raise, Statement
from fcgen.compiler.resolve.definitions import LayerDef
from fcgen.compiler.symbolic import Expr, Value, show
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Comparison,
    Conditional,
    Index,
    Logical,
    call,
)


def call_cell(layer: LayerDef, site: LayerCall) -> StepCode:
    before, state = _first_state(layer, site)
    value = call(site.callee, site.inputs[0], *state)
    is_pair = len(layer.kind.state) > 1 and not site.final_state
    return StepCode(value, tuple(before), is_pair)


def call_recurrent(layer: LayerDef, site: LayerCall) -> StepCode:
    before, first = _first_state(layer, site)
    if not site.final_state and "lengths" not in site.optional:
        return _Run(layer, site, first, {}).code("lengths" in site.named_inputs, before)

    def write(targets: Value) -> list[Statement]:
        result, *parts = targets if isinstance(targets, tuple) else (targets,)
        run = _Run(layer, site, first, dict(zip(site.final_state, parts, strict=True)))
        lines = run.code("lengths" in site.named_inputs, []).assigned_to(result)
        if "lengths" in site.optional:
            unpacked = run.code(False, []).assigned_to(result)
            lines = [If(is_none(site.named_inputs["lengths"]), unpacked, lines)]
        return [*before, *lines, *(Assign(part, _swapped(part)) for part in parts)]

    return StepCode(None, write=write)


class _Run:
    """`first` has the argument for the state, if any; `final` the variables for it."""

    def __init__(
        self,
        layer: LayerDef,
        site: LayerCall,
        first: tuple[Value, ...],
        final: dict[str, Value],
    ) -> None:
        self.layer, self.site, self.first, self.final = layer, site, first, final

    def code(self, packs: bool, opening: list[Statement]) -> StepCode:
        site, before = self.site, list(opening)
        x = fed = site.inputs[0]
        if packs:
            fed = site.temporary("packed")
            lengths = call(Attribute(site.named_inputs["lengths"], "cpu"))
            pack = "nn.utils.rnn.pack_padded_sequence"
            packed = call(pack, x, lengths, batch_first=True, enforce_sorted=False)
            before.append(Assign(fed, packed))
        run = call(site.callee, fed, *self.first)
        if self.layer.options["returns"] == "last":
            h = self.final["h"] if "h" in self.final else site.temporary("state")
            before.append(Assign((UNUSED, self._targets(self.final | {"h": h})), run))
            return StepCode(self._top_layer(h), tuple(before))
        state = self._targets(self.final)
        if not packs:
            return StepCode(run, tuple(before), is_pair=True, second=state)
        before.append(Assign((fed, state), run))
        length = Index(Attribute(x, "shape"), 1)
        unpack = "nn.utils.rnn.pad_packed_sequence"
        padded = call(unpack, fed, batch_first=True, total_length=length)
        return StepCode(padded, tuple(before), is_pair=True)

    def _targets(self, variables: dict[str, Value]) -> Value:
        parts = tuple(variables.get(part, UNUSED) for part in self.layer.kind.state)
        return parts if variables and len(parts) > 1 else parts[0]

    def _top_layer(self, h: Value) -> Expr:
        one, is_bidirectional = Index(h, -1), self.layer.options["bidirectional"]
        both = call("torch.cat", (Index(h, -2), one), dim=1)
        if isinstance(is_bidirectional, Expr):
            return Conditional(Attribute(self.site.module, "bidirectional"), both, one)
        return both if is_bidirectional else one


def _first_state(
    layer: LayerDef, site: LayerCall
) -> tuple[list[Statement], tuple[Value, ...]]:
    """The lines that prepare the state to start from, and the argument that passes it."""
    options = [each for each in ("state", "cell_state") if each in site.named_inputs]
    if not options:
        return [], ()
    parts = [site.named_inputs[each] for each in options]
    if layer.kind.calling == "recurrent":  # cuDNN takes only contiguous state.
        parts = [call(Attribute(_swapped(each), "contiguous")) for each in parts]
    elif len(parts) == 1:
        return [], (parts[0],)
    value = tuple(parts) if len(parts) > 1 else parts[0]
    given = [site.named_inputs[each] for each in options if each in site.optional]
    if not given and layer.kind.calling == "cell":
        return [], (value,)
    state = site.temporary("state", (len(parts), len(given)))
    if not given:
        return [Assign(state, value)], (state,)
    if len(given) == 1:
        return [Assign(state, Conditional(is_none(given[0]), None, value))], (state,)
    h, c = given
    message = f"give both {show(h)} and {show(c)}, or neither"
    are_unlike = Comparison("!=", is_none(h), is_none(c))
    return [
        If(are_unlike, [Raise("ValueError", (message,))], []),
        Assign(state, None),
        If(Logical("and", is_given(h), is_given(c)), [Assign(state, value)], []),
    ], (state,)


def _swapped(state: Value) -> Expr:
    return call(Attribute(state, "transpose"), 0, 1)
