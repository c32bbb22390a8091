"""From entries to the spec's data, with all left out that a reader need not be told."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import replace

from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.graph import Unsupported
from fcgen.importer.record.samples import ExampleInput
from fcgen.importer.write import containers
from fcgen.importer.write.blocks import find_blocks, group_alike
from fcgen.importer.write.entries import (
    DraftBody,
    DraftEntry,
    MemberOf,
    OptionValue,
    ResultRef,
    SizeOf,
    inner_options,
    without_defaults,
)
from fcgen.importer.write.expressions import Variables
from fcgen.importer.write.formulas import filled
from fcgen.importer.write.inits import hoist_init, init_data, tensor_data
from fcgen.importer.write.layout import LayerItem
from fcgen.importer.write.naming import class_name, fresh, loop_variables, name_entries
from fcgen.importer.write.options import NameOf, layer_options, loop_data, mlp_options
from fcgen.importer.write.repeats import fold_runs
from fcgen.importer.write.unifying import spell_constants, unify_model

_CHAIN_KEYS = {"params", "input", "layers"}  # all that the sequential style can hold


def spec_data(
    roots: Sequence[DraftBody],
    params: Variables,
    name: str,
    inputs: Sequence[ExampleInput],
    output_names: Sequence[str],
) -> dict[str, OptionValue]:
    """`roots` are the model's drafts, each at one value of each param: first the default."""
    classes: set[str] = set()
    spec: dict[str, OptionValue] = {"name": class_name(name, classes), **_doc(roots[0])}
    roots = [_as_chain(each) for each in roots]
    blocks = find_blocks(roots, classes)
    if len(group_alike(roots)) > 1:
        raise Unsupported("it changes the layers in a way that a spec cannot follow")
    root, shapes = roots[0], unify_model(roots, params)
    bodies = [root, *(block.body for block in blocks)]
    for body in bodies:
        spell_constants(body)
    init = hoist_init(bodies)
    writers: dict[DraftBody, _BodyWriter] = {}
    for each in blocks:
        writers[each.body] = _BodyWriter(each.body, each.sizes, each.params, writers)
    sizes = [
        tuple(free or size for free, size in zip(each.free, shape, strict=True))
        for each, shape in zip(inputs, shapes, strict=True)
    ]
    defaults = {key: column[0] for key, column in params.items()}
    model = _BodyWriter(root, sizes, defaults, writers)
    only = root.layers[0] if len(root.layers) == len(inputs) == 1 else None
    data = model.data()
    if output_names:
        given = [model.name_of(ref) for ref in root.outputs]
        data["outputs"] = dict(zip(output_names, given, strict=True))
    is_whole = only and "." not in only.name and data.keys() <= _CHAIN_KEYS
    if only and is_whole and only.kind == "sequential":
        spec["style"], data["layers"] = "sequential", model.chain(only.layers)
        if only.name != "layers":
            spec["container"] = only.name or None
    spec |= {key: data.pop(key) for key in ("params", "input", "inputs") if key in data}
    if blocks:
        spec["blocks"] = {
            block.name: _doc(block.body) | writers[block.body].data()
            for block in blocks
        }
    return spec | ({"init": init} if init else {}) | data


def _as_chain(root: DraftBody) -> DraftBody:
    """A model with numbered parts, as one unnamed `sequential`."""
    if not containers.is_numbered(root.trace.module):
        return root
    chain = containers.as_entry(root)
    if chain is None or chain.kind != "sequential":
        raise Unsupported("a model with numbered parts must be a plain chain")
    return replace(root, layers=[chain], outputs=[ResultRef(chain)])


def _doc(body: DraftBody) -> dict[str, str]:
    """The first paragraph of the class's own docstring."""
    cls = type(body.trace.module)
    doc = "" if cls.__module__.startswith("torch.") else vars(cls).get("__doc__")
    first = " ".join(inspect.cleandoc(doc or "").split("\n\n")[0].split())
    first = re.split(r"\b(?:Args|Shapes?):", first)[0].strip()
    return {"doc": first} if first and len(first) <= 300 else {}


class _BodyWriter:
    def __init__(
        self,
        body: DraftBody,
        sizes: list[tuple[OptionValue, ...]],
        params: dict[str, OptionValue],
        writers: dict[DraftBody, "_BodyWriter"],
    ) -> None:
        self.body, self.params, self.writers = body, params, writers
        self.sizes = dict(zip(body.inputs, sizes, strict=True))
        tensors = {each: each.name.replace(".", "_") for each in body.tensors}
        taken = {*params, *tensors.values(), *loop_variables(body.walk())}
        taken |= {name for each in sizes for name in each if isinstance(name, str)}
        referred = {ref.entry for ref in body.outputs if len(body.outputs) > 1}
        for before, entry in zip([None, *body.layers], body.layers, strict=False):
            referred |= {r.entry for r in entry.reads()} - {before}
        self.names, self.stated = name_entries(body.layers, referred, taken, False)
        self.names |= tensors
        # Inside a repeat, `input` is what the pass reads, so the outer one needs a name.
        loops = [each for each in body.walk() if each.kind == "repeat" and each.sources]
        passes = [one for each in loops for one in each.layers]
        is_hidden = any(ResultRef(body.inputs[0]) in one.sources for one in passes)
        for each in body.inputs:
            is_alone = len(body.inputs) == 1 and not is_hidden
            label = each.results[0].label
            label = "x" if label in ("input", "args") else label
            self.names[each] = "input" if is_alone else fresh(label, taken)
        fold_runs(body.layers, taken)

    def data(self) -> dict[str, OptionValue]:
        body, data = self.body, dict[str, OptionValue]()
        if self.params:
            data["params"] = self.params
        inputs = {self.names[each]: self._input(each) for each in body.inputs}
        data |= inputs if "input" in inputs else {"inputs": inputs}
        if body.tensors:
            data["tensors"] = {each.name: tensor_data(each) for each in body.tensors}
        before = [body.inputs[0], *body.layers]
        data["layers"] = [
            self._item(entry, previous, entry in self.stated)
            for entry, previous in zip(body.layers, before, strict=False)
        ] or ["identity"]
        outputs = [self.name_of(ref) for ref in body.outputs]
        if body.outputs != [ResultRef(before[-1])] or len(before[-1].results) > 1:
            data["outputs"] = outputs if len(outputs) > 1 else outputs[0]
        return data

    def chain(self, layers: list[DraftEntry]) -> list[OptionValue]:
        names, stated = name_entries(layers, set(), set(), by_position=True)
        self.names |= names
        return [self._item(entry, None, entry in stated) for entry in layers]

    def _input(self, entry: DraftEntry) -> OptionValue:
        dtype = str(entry.results[0].dtype).removeprefix("torch.")
        shape = self.sizes[entry]
        return shape if dtype == "float32" else {"shape": shape, "dtype": dtype}

    def name_of(self, ref: ResultRef, previous: DraftEntry | None = None) -> str:
        entry = called = ref.entry
        if entry.kind == "use":
            called = entry.options["layer"].entry
        if called.kind == "repeat":
            called = called.layers[0]
        if ref.part and called.kind in KINDS:  # the state of a recurrent layer
            is_cell = "lstm" in called.kind and ref.part == len(called.results) - 1
            return f"{self.names[entry]}.{'c' if is_cell else 'h'}"
        if called.block and len(called.block.body.outputs) > 1:
            inner = self.writers[called.block.body]
            part = inner.name_of(inner.body.outputs[ref.part]).split(".")[-1]
            return f"{self.names[entry]}.{part}"
        if entry is previous and entry.kind != "input":
            return "prev"
        return self.names.get(entry) or entry.name or "input"

    def _item(
        self, entry: DraftEntry, previous: DraftEntry | None, is_named: bool
    ) -> LayerItem:
        """`previous` is None in a chain, where each entry reads the one before."""

        def read(ref: ResultRef) -> str:
            return self.name_of(ref, previous) if previous else "prev"

        item = LayerItem(entry)
        if is_named:
            is_held = self.names[entry] == entry.name.replace(".", "_")
            item["name"] = entry.name if is_held else self.names[entry]
        sources = [read(ref) for ref in entry.sources]
        reads_previous = not previous or entry.sources == (ResultRef(previous),)
        if sources and (not reads_previous or "." in sources[0]):
            item["from"] = sources if len(sources) > 1 else sources[0]
        if entry.when is not True:
            item["when"] = entry.when
        kind, value = self._form(entry, read, previous)
        item[kind] = value
        if init := inner_options(entry.options, "init"):
            item["init"] = {
                name.replace("/", "."): init_data(entry.options, f"init.{name}")
                for name in init
            }
        if "parametrize" in entry.options:
            item["parametrize"] = entry.options["parametrize"]
        if "tie" in entry.options:
            item["tie"] = self.names[entry.options["tie"].entry]
        if entry.options.get("frozen") and entry.kind in KINDS:
            item["frozen"] = entry.options["frozen"]
        return item

    def _form(
        self, entry: DraftEntry, read: NameOf, previous: DraftEntry | None
    ) -> tuple[str, OptionValue]:
        kind, options = entry.kind, entry.options
        if block := entry.block:
            return block.name, without_defaults(options, block.params)
        match kind:
            case "sequential" | "residual":
                layers = self.chain(entry.layers)
                only = layers[0] if len(layers) == 1 and kind == "sequential" else {}
                # A named repeat of one block has the keys of a chain of them.
                is_one = "repeat" in only and len(only["repeat"]["layers"]) == 1
                if is_one and entry.name and only["repeat"]["layers"][0].entry.body:
                    return "repeat", only["repeat"]
                return kind, layers
            case "parallel":
                usual = {"join": "concat", "dim": 1}
                options = {k: v for k, v in options.items() if v != usual.get(k, ...)}
                return kind, loop_data(options, self.chain(entry.layers))
            case "repeat" if entry.sources:  # of one block, outside any chain
                (one,) = entry.layers
                self.names[one] = one.name
                item = self._item(one, entry, bool(one.name))
                return kind, loop_data(options, [item])
            case "repeat":
                layers = self.chain(entry.layers)
                mlp = None if "index" in options else mlp_options(options, layers)
                return ("mlp", mlp) if mlp else (kind, loop_data(options, layers))
            case "use":
                return kind, self.names[options["layer"].entry]
            case "add" | "concat":
                read = self.name_of if previous in self.stated else read
                names = [read(ref) for ref in options["of"]]
                dim = options.get("dim", 1)
                return kind, names if dim == 1 else {"of": names, "dim": dim}
            case "expr":
                # Beside other results, a name says more than `prev`.
                if previous in self.stated and len(set(entry.reads())) > 1:
                    read = self.name_of
                parts = {k: self._part(v, read, previous) for k, v in options.items()}
                return kind, filled(options["formula"], parts)
            case "module":
                args = inner_options(options, "args")
                given = {"class": options["class"], "args": args}
                given["output"] = options.get("output", {})
                return kind, {key: value for key, value in given.items() if value != {}}
        return kind, layer_options(entry, read)

    def _part(
        self, part: OptionValue, read: NameOf, previous: DraftEntry | None
    ) -> str:
        if isinstance(part, MemberOf):
            return f"{self.name_of(part.result)}.{part.key}"
        if isinstance(part, SizeOf):
            sizes = self.sizes.get(part.result.entry, ())
            size = sizes[part.axis - 1] if 0 < part.axis <= len(sizes) else None
            if previous and isinstance(size, str):
                return size
            return f"{read(part.result)}.shape[{part.axis}]"
        return str(read(part) if isinstance(part, ResultRef) else part)
