"""From frames to entries, in the forms that keep every checkpoint key."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from torch import Tensor, nn

from fcgen.importer.record.graph import (
    Frame,
    Node,
    Unsupported,
    Value,
    has_state,
)
from fcgen.importer.write import containers
from fcgen.importer.write.custom import custom_options
from fcgen.importer.write.entries import Body, Entry, Ref
from fcgen.importer.write.formulas import PIECES, Formula
from fcgen.importer.write.sequences import Readers
from fcgen.importer.write.simplifying import is_batched, sample_shape
from fcgen.importer.write.spellings import variadic
from fcgen.importer.write.state import Starts

_INLINE_LENGTH = 36  # roughly in characters


def lower(
    frame: Frame,
    starts: Starts,
    opaque: Collection[nn.Module],
    around: tuple[nn.Module, ...] = (),
) -> Body:
    """`opaque` are the modules to write as `module:`."""
    lowering = _Lowering(frame, starts, opaque, (frame.module, *around))
    try:
        return lowering.body()
    except Unsupported as error:
        error.modules = error.modules or list(lowering.modules)
        raise


class _Lowering:
    def __init__(
        self,
        frame: Frame,
        starts: Starts,
        opaque: Collection[nn.Module],
        modules: tuple[nn.Module, ...],
    ) -> None:
        self.frame, self.starts, self.opaque = frame, starts, opaque
        self.modules = modules
        self.names = {child: name for name, child in frame.module.named_children()}
        for holder in frame.holders:
            prefix = self.names.pop(holder)
            self.names |= {
                part: f"{prefix}.{key}" for key, part in holder.named_children()
            }
        self.inputs = [Entry("input", results=[x]) for x in dict.fromkeys(frame.inputs)]
        self.refs = {each.results[0]: Ref(each) for each in self.inputs}
        self.tensors: dict[int, Entry] = {}
        self.layers: list[Entry] = []
        self.called: dict[nn.Module, Entry] = {}
        self.weights: dict[int, Entry] = {}  # the first layer to hold each
        self.calls = Counter(node.module for node in frame.nodes)
        self.readers = frame.readers()
        self.inline = _inlined(frame, self.readers)

    def body(self) -> Body:
        frame, owner = self.frame, self.frame.module
        inputs = self.inputs
        is_layer = any(node.module is owner for node in frame.nodes)
        for name, tensor in owner.state_dict(keep_vars=True).items():
            if "." not in name and not is_layer:
                self.tensors[id(tensor)] = self.starts.free_tensor(name, tensor)
        for node in frame.nodes:
            try:
                self.add(node)
            except Unsupported as error:
                error.place = error.place or node.place
                raise
        outputs = [self.ref(value) for value in frame.outputs]
        for child, name in self.names.items():
            if not is_layer and child not in self.called and has_state(child):
                raise Unsupported(
                    f"{name} has weights, but forward never calls it",
                    "import a subclass whose forward calls it, or that removes it",
                )
        if not inputs or not outputs:
            raise Unsupported("a block takes tensors and gives tensors")
        return Body(frame, inputs, list(self.tensors.values()), self.layers, outputs)

    def find(self, value: Value) -> Ref | None:
        if value in self.refs:
            return self.refs[value]
        if value.node is not None:
            return None
        if id(value.contents) in self.tensors:
            return Ref(self.tensors[id(value.contents)])
        raise Unsupported(
            "it reads a tensor that is not an input, nor a parameter or a saved buffer "
            "of this very module",
            "look for a weight norm, a constant kept as an attribute, "
            "or a read of another layer's weight",
        )

    def ref(self, value: Value) -> Ref:
        """The result that holds the value, which becomes an entry if it is not one."""
        if found := self.find(value):
            return found
        self.append(self.formula(value), value.node, [value])
        return self.refs[value]

    def append(self, entry: Entry, node: Node | None, results: list[Value]) -> None:
        entry.results, entry.place = results, node.place if node else None
        own = (node.module,) if node and node.module else ()
        entry.modules = (*own, *self.modules)
        self.layers.append(entry)
        self.refs |= {value: Ref(entry, part) for part, value in enumerate(results)}

    def add(self, node: Node) -> None:
        if node.trouble:
            raise Unsupported(node.trouble)
        if node.module is None and node.options is None:
            for value in node.outputs if node.name in PIECES else ():
                if value.label and value in self.readers:  # as in `q, k, v = ...`
                    self.ref(value)
            if node not in self.inline:
                self.ref(node.outputs[0])
            return
        module, sources = node.module, tuple(map(self.ref, node.args))
        if node.frame and module not in self.opaque:
            sources = tuple(dict(zip(node.frame.inputs, sources, strict=True)).values())
        is_stateful = module is not None and has_state(module)
        if is_stateful and module in self.called:
            entry = Entry("use", options={"layer": Ref(self.called[module])})
            entry.sources = sources
        elif node.frame:
            *leading, entry = self.submodule(node, sources)
            if leading:
                self.splice(node, [*leading, entry])
                return
        else:
            entry = self.layer(node, sources)
        if module is self.frame.module or module is None or entry.kind == "use":
            pass
        elif module in self.names:
            if is_stateful or self.calls[module] == 1:
                entry.name = self.names[module]
        elif is_stateful:
            raise Unsupported("it calls a module with weights that is not its own")
        if module is not None:
            self.called.setdefault(module, entry)
        if entry.kind == "identity" and not containers.is_chain(self.frame.module):
            self.refs[node.outputs[0]] = entry.sources[0]
        else:
            self.append(entry, node, node.outputs)

    def layer(self, node: Node, sources: tuple[Ref, ...]) -> Entry:
        assert node.options is not None
        options = {
            key: self.ref(value) if isinstance(value, Value) else value
            for key, value in node.options.items()
        }
        entry = Entry(node.name, sources=sources, options=options)
        if node.module is not None:
            options |= self.starts.of_layer(node.module)
            weight = getattr(node.module, "weight", None)
            if isinstance(weight, Tensor):
                first = self.weights.setdefault(id(weight), entry)
                if first is not entry:
                    kept = {k: v for k, v in options.items() if "init.weight" not in k}
                    entry.options = kept | {"tie": Ref(first)}
        return entry

    def splice(self, node: Node, entries: list[Entry]) -> None:
        """Add a layer's subclass as the layer, with its other steps around it."""
        assert node.module is not None
        for each in entries:
            is_layer = each.modules[:2] == (node.module, node.module)
            each.name = self.names[node.module] if is_layer else ""
        self.layers += entries
        self.called[node.module] = entries[-1]
        self.refs[node.outputs[0]] = Ref(entries[-1])

    def submodule(self, node: Node, sources: tuple[Ref, ...]) -> list[Entry]:
        assert node.frame is not None
        if node.module in self.opaque:
            options = custom_options(node) or {}
            return [Entry("module", sources=sources, options=options)]
        body = lower(node.frame, self.starts, self.opaque, self.modules)
        inputs = dict(zip(body.inputs, sources, strict=True))
        has_room = not containers.is_chain(self.frame.module)
        has_room &= self.calls[node.module] == 1 and node.module in self.names
        if has_room and containers.is_layer_with_steps(body):
            return [containers.moved(each, inputs) for each in body.layers]
        try:
            entry = containers.as_entry(body)
        except Unsupported as error:
            error.modules = [node.frame.module, *self.modules]
            raise
        if entry is None:
            return [Entry("block", sources=sources, body=body)]
        return [containers.moved(replace(entry, name=""), inputs)]

    def formula(self, value: Value) -> Entry:
        node = value.node
        assert node is not None
        args, text = node.args, Formula(self.find)
        named = [
            self.refs.get(x)
            if isinstance(x, Value) and is_batched(x, self.frame)
            else None
            for x in (args[0] if node.name == "cat" else args)
        ]
        refs = tuple(each for each in named if each)
        if node.name == "add" and len(refs) == len(args) == 2 and not node.kwargs:
            if (args[0].shape, args[0].dtype) == (args[1].shape, args[1].dtype):
                return Entry("add", options={"of": refs})
        elif node.name == "cat" and len(refs) == len(named) > 1:
            dim = node.kwargs.get("dim", [*args, 0][1]) % len(value.shape)
            return Entry("concat", options={"of": refs, "dim": dim})
        elif node.name == "permute" and args[0] in self.refs and not node.kwargs:
            dims = tuple(dim % len(value.shape) for dim in variadic(args[1:]))
            return Entry("permute", "", (self.refs[args[0]],), {"dims": dims})
        elif (shape := sample_shape(node, self.frame)) and args[0] in self.refs:
            template = text.operand(shape)
            given = {Ref(each) for each in self.inputs}
            if all(isinstance(x, int) or x[0] in given for x in text.parts.values()):
                options = {"formula": template, **text.parts}
                return Entry("reshape", "", (self.refs[args[0]],), options)
            text = Formula(self.find)
        return Entry("expr", options={"formula": text.result(value), **text.parts})


def _inlined(frame: Frame, readers: Readers) -> set[Node]:
    """The functions that are written inside the one formula that reads them."""
    inline: set[Node] = set()
    stretch, stretches, lengths = 0, {}, dict[Node, int]()
    for node in frame.nodes:
        stretch += node.module is not None or node.options is not None
        stretches[node] = stretch
    for node in frame.nodes:
        if node.module or node.options is not None or not node.outputs:
            continue
        inner = [x.node for x in node.reads() if x.node and x.node in inline]
        cost = len(node.name) + 4 * (len(variadic(node.args[1:])) + len(node.kwargs))
        if cost + sum(lengths[each] for each in inner) > 2 * _INLINE_LENGTH:
            inline -= {e for e in inner if e.name not in (*PIECES, "getitem")}
        lengths[node] = cost + sum(lengths[each] for each in inner if each in inline)
        reader, *others = readers.get(node.outputs[0], [None])
        if node.name in PIECES or node.outputs[0] not in readers:
            inline.add(node)
        elif reader and not others and not reader.module and reader.options is None:
            # Moving past a layer could change the order of random draws.
            is_near = stretches[reader] == stretches[node]
            is_short = lengths[node] <= _INLINE_LENGTH or reader.name == "if"
            # These have forms of their own, which take only named results.
            is_form = sample_shape(node, frame) and reader.name == "permute"
            is_form = is_form or (reader.name == "cat" and node.name == "pad")
            if is_near and is_short and not is_form:
                inline.add(node)
    return inline
