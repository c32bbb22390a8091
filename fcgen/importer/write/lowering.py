"""From traces to entries, in the forms that keep every checkpoint key."""

from collections import Counter
from collections.abc import Collection

from torch import Tensor, nn

from fcgen.importer.record.graph import (
    ModuleTrace,
    TracedCall,
    TracedTensor,
    Unsupported,
    has_state,
    map_leaves,
)
from fcgen.importer.write import containers
from fcgen.importer.write.custom import custom_options
from fcgen.importer.write.entries import DraftBody, DraftEntry, MemberOf, ResultRef
from fcgen.importer.write.formulas import PIECES, FormulaTemplate
from fcgen.importer.write.inlining import inlined_calls
from fcgen.importer.write.joins import find_joins
from fcgen.importer.write.naming import fresh
from fcgen.importer.write.state import StateWriter


def lower(
    trace: ModuleTrace,
    state: StateWriter,
    opaque: Collection[nn.Module],
    around: tuple[nn.Module, ...] = (),
) -> DraftBody:
    """`opaque` are the modules to write as `module:`."""
    lowering = _Lowering(trace, state, opaque, (trace.module, *around))
    try:
        return lowering.body()
    except Unsupported as error:
        error.modules = error.modules or list(lowering.modules)
        raise


class _Lowering:
    def __init__(
        self,
        trace: ModuleTrace,
        state: StateWriter,
        opaque: Collection[nn.Module],
        modules: tuple[nn.Module, ...],
    ) -> None:
        self.trace, self.state, self.opaque = trace, state, opaque
        self.modules = modules
        self.names = {child: name for name, child in trace.module.named_children()}
        for container in trace.inlined_containers:
            prefix = self.names.pop(container)
            self.names |= {
                part: f"{prefix}.{key}" for key, part in container.named_children()
            }
        given = dict.fromkeys(trace.inputs)
        self.inputs = [DraftEntry("input", results=[each]) for each in given]
        self.refs = {each.results[0]: ResultRef(each) for each in self.inputs}
        self.tensors: dict[int, DraftEntry] = {}
        self.layers: list[DraftEntry] = []
        self.called: dict[nn.Module, DraftEntry] = {}
        self.weights: dict[int, DraftEntry] = {}  # the first layer to hold each
        self.call_counts = Counter(call.module for call in trace.calls)
        self.readers = trace.readers()
        self.joins = find_joins(trace)
        self.inline = inlined_calls(trace, self.readers, self.joins)

    def body(self) -> DraftBody:
        trace, owner = self.trace, self.trace.module
        is_layer = any(call.module is owner for call in trace.calls)
        lists = {n for x, n in self.names.items() if isinstance(x, nn.ParameterList)}
        for name, tensor in owner.state_dict(keep_vars=True).items():
            if name.rpartition(".")[0] in ("", *lists) and not is_layer:
                self.tensors[id(tensor)] = self.state.free_tensor(name, tensor)
        for call in trace.calls:
            try:
                self.add(call)
            except Unsupported as error:
                error.call_site = error.call_site or call.call_site
                raise
        outputs = [self.ref(value) for value in trace.outputs]
        # A part may also be held by another, which calls it.
        called = {part for each in self.called for part in each.modules()}
        for child, name in self.names.items():
            if not (is_layer or child in called or name in lists) and has_state(child):
                raise Unsupported(
                    f"{name} has weights, but forward never calls it",
                    "import a subclass whose forward calls it, or that removes it",
                )
        if not self.inputs or not outputs:
            raise Unsupported("a block takes tensors and gives tensors")
        tensors = list(self.tensors.values())
        return DraftBody(trace, self.inputs, tensors, self.layers, outputs)

    def find(self, value: TracedTensor) -> ResultRef | MemberOf | None:
        """What holds the tensor, or None if a formula has yet to compute it."""
        if value in self.refs:
            return self.refs[value]
        if value.made_by is not None:
            return None
        tensor = value.contents
        if tensor is not None and not value.varies and id(tensor) not in self.tensors:
            name = self.constant_name(tensor, value.label)
            self.tensors[id(tensor)] = self.state.free_tensor(
                name, tensor, is_saved=False
            )
        if id(tensor) in self.tensors:
            return ResultRef(self.tensors[id(tensor)])
        for module, entry in self.called.items():
            for key, parameter in module.named_parameters():
                if parameter is tensor and entry.kind not in ("module", "sequential"):
                    return MemberOf(ResultRef(entry), key)
        raise Unsupported(
            "it reads a tensor that is not an input, a constant, a tensor of this very "
            "module, or a parameter of a layer that it has called",
            "look for a read of another module's weight",
        )

    def constant_name(self, tensor: Tensor, label: str) -> str:
        """For a tensor that no checkpoint holds: the name of its attribute, if any."""
        module = self.trace.module
        held = vars(module) | dict(module.named_buffers(recurse=False))
        name = next((name for name in held if held[name] is tensor), label)
        taken = {*self.names.values(), *(each.name for each in self.tensors.values())}
        return fresh(name or "constant", taken)

    def ref(self, value: TracedTensor) -> ResultRef:
        """The result that holds the tensor, which becomes an entry if it is not one."""
        found = self.find(value)
        if isinstance(found, ResultRef):
            return found
        if found:
            entry = DraftEntry("expr", options={"formula": "_0", "_0": found})
        else:
            entry = self.formula(value)
        if value.made_by in self.joins:
            entry.join, _ = self.joins[value.made_by]
        self.append(entry, value.made_by, [value])
        return self.refs[value]

    def append(
        self, entry: DraftEntry, call: TracedCall | None, results: list[TracedTensor]
    ) -> None:
        entry.results, entry.call_site = results, call.call_site if call else None
        own = (call.module,) if call and call.module else ()
        entry.modules = (*own, *self.modules)
        self.layers.append(entry)
        self.refs |= {x: ResultRef(entry, part) for part, x in enumerate(results)}

    def add(self, call: TracedCall) -> None:
        if call.unsupported:
            raise Unsupported(call.unsupported)
        if call.is_function:
            for value in call.outputs if call.name in PIECES else ():
                if value.label and value in self.readers:  # as in `q, k, v = ...`
                    self.ref(value)
            if call not in self.inline:
                self.ref(call.outputs[0])
            return
        module, sources = call.module, tuple(map(self.ref, call.args))
        if call.trace and module not in self.opaque:
            sources = tuple(dict(zip(call.trace.inputs, sources, strict=True)).values())
        is_stateful = module is not None and has_state(module)
        if is_stateful and module in self.called:
            entry = DraftEntry(
                "use", "", sources, {"layer": ResultRef(self.called[module])}
            )
        elif call.trace:
            *leading, entry = self.submodule(call, sources)
            if leading:
                self.splice(call, [*leading, entry])
                return
        else:
            entry = self.layer(call, sources)
        if module is not None and module not in self.called:
            self.called[module] = entry
            if module in self.names and (is_stateful or self.call_counts[module] == 1):
                entry.name = self.names[module]
            elif is_stateful and module is not self.trace.module:
                raise Unsupported("it calls a module with weights that is not its own")
        if entry.kind == "identity" and not containers.is_chain(self.trace.module):
            self.refs[call.outputs[0]] = entry.sources[0]
        else:
            self.append(entry, call, call.outputs)

    def layer(self, call: TracedCall, sources: tuple[ResultRef, ...]) -> DraftEntry:
        assert call.options is not None
        options = map_leaves(
            lambda x: self.ref(x) if isinstance(x, TracedTensor) else x, call.options
        )
        entry = DraftEntry(call.name, sources=sources, options=options)
        if call.module is not None:
            options |= self.state.of_layer(call.module)
            weight = getattr(call.module, "weight", None)
            if isinstance(weight, nn.Parameter):
                first = self.weights.setdefault(id(weight), entry)
                if first is not entry:
                    kept = {k: v for k, v in options.items() if "init.weight" not in k}
                    entry.options = kept | {"tie": ResultRef(first)}
        return entry

    def splice(self, call: TracedCall, entries: list[DraftEntry]) -> None:
        """Add a layer's subclass as the layer, with its other steps around it."""
        assert call.module is not None
        for each in entries:
            is_layer = each.modules[:2] == (call.module, call.module)
            each.name = self.names[call.module] if is_layer else ""
        self.layers += entries
        self.called[call.module] = entries[-1]
        self.refs[call.outputs[0]] = ResultRef(entries[-1])

    def submodule(
        self, call: TracedCall, sources: tuple[ResultRef, ...]
    ) -> list[DraftEntry]:
        assert call.trace is not None
        if call.module in self.opaque:
            options = custom_options(call) or {}
            return [DraftEntry("module", sources=sources, options=options)]
        body = lower(call.trace, self.state, self.opaque, self.modules)
        inputs = dict(zip(body.inputs, sources, strict=True))
        has_room = not containers.is_chain(self.trace.module)
        has_room &= self.call_counts[call.module] == 1 and call.module in self.names
        if has_room and containers.is_layer_with_steps(body):
            body.redirect(inputs)
            return body.layers
        try:
            entry = containers.as_entry(body)
        except Unsupported as error:
            error.modules = [call.trace.module, *self.modules]
            raise
        if entry is None:
            if not containers.is_chain(self.trace.module):  # There all must read alike.
                body.inputs = _inputs_read(body) or body.inputs
            sources = tuple(inputs[each] for each in body.inputs)
            return [DraftEntry("block", sources=sources, body=body)]
        entry.name = ""
        entry.redirect(inputs)
        return [entry]

    def formula(self, value: TracedTensor) -> DraftEntry:
        """A sum or a concatenation of whole results has a form of its own."""
        call = value.made_by
        assert call is not None
        operands = call.args[0] if call.name == "cat" else call.args
        are_results = len(operands) > 1 and all(
            self.trace.is_batched(x) and x in self.refs for x in operands
        )
        if are_results:
            refs = tuple(self.refs[x] for x in operands)
            are_alike = len({(x.shape, x.dtype) for x in operands}) == 1
            if call.name == "add" and are_alike and not call.kwargs:
                return DraftEntry("add", options={"of": refs})
            if call.name == "cat":
                dim = call.given(1, "dim", 0) % len(value.shape)
                return DraftEntry("concat", options={"of": refs, "dim": dim})
        text = FormulaTemplate(self.find)
        return DraftEntry("expr", options={"formula": text.result(value), **text.parts})


def _inputs_read(body: DraftBody) -> list[DraftEntry]:
    refs = [*body.outputs, *(ref for each in body.walk() for ref in each.reads())]
    return [each for each in body.inputs if ResultRef(each) in refs]
