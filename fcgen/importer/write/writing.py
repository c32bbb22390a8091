"""From entries to the spec's data, with all left out that a reader need not be told."""

import ast
import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.graph import (
    Unsupported,
)
from fcgen.importer.record.samples import ExampleInput
from fcgen.importer.write import containers, repeats
from fcgen.importer.write.blocks import find_blocks
from fcgen.importer.write.entries import (
    DraftBody,
    DraftEntry,
    ResultRef,
    SizeOf,
    inner_options,
    without_defaults,
)
from fcgen.importer.write.formulas import filled
from fcgen.importer.write.inits import hoist_init, init_data, tensor_data
from fcgen.importer.write.layout import LayerItem
from fcgen.importer.write.naming import class_name, fresh, name_entries


def spec_data(
    root: DraftBody, name: str, inputs: Sequence[ExampleInput]
) -> dict[str, Any]:
    classes: set[str] = set()
    spec: dict[str, Any] = {"name": class_name(name, classes), **_doc(root)}
    init = hoist_init(root)
    if containers.is_numbered(root.trace.module):
        chain = containers.as_entry(root)
        if chain is None or chain.kind != "sequential":
            raise Unsupported("a model with numbered parts must be a plain chain")
        root = replace(root, layers=[chain], outputs=[ResultRef(chain)])
    blocks = find_blocks(root, classes)
    writers: dict[DraftBody, _BodyWriter] = {}
    for block in blocks:
        writers[block.body] = _BodyWriter(
            block.body, block.sizes, block.params, writers
        )
    sizes = [
        tuple(free or size for free, size in zip(each.free, each.shape, strict=True))
        for each in inputs
    ]
    model = _BodyWriter(root, sizes, {}, writers)
    only = root.layers[0] if len(root.layers) == len(inputs) == 1 else None
    data = model.data()
    is_whole = only and "." not in only.name and data.keys() == {"input", "layers"}
    if only and is_whole and only.kind == "sequential":
        spec["style"], data["layers"] = "sequential", model.chain(only)
        if only.name != "layers":
            spec["container"] = only.name or None
    spec |= {key: data.pop(key) for key in ("input", "inputs") if key in data}
    if blocks:
        spec["blocks"] = {
            block.name: _doc(block.body) | writers[block.body].data()
            for block in blocks
        }
    return spec | ({"init": init} if init else {}) | data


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
        sizes: list[tuple[Any, ...]],
        params: dict[str, Any],
        writers: dict[DraftBody, "_BodyWriter"],
    ) -> None:
        self.body, self.params, self.writers = body, params, writers
        self.sizes = dict(zip(body.inputs, sizes, strict=True))
        self.taken = {
            *params,
            *(n for each in sizes for n in each if isinstance(n, str)),
        }
        self.taken |= {each.name for each in body.tensors}
        referred = {ref.entry for ref in body.outputs if len(body.outputs) > 1}
        for before, entry in zip([None, *body.layers], body.layers, strict=False):
            referred |= {r.entry for r in containers.refs_in(entry)} - {before}
        self.names, self.stated = name_entries(body.layers, referred, self.taken, False)
        self.names |= {each: each.name for each in body.tensors}
        # Inside a repeat, `input` is what the pass reads, so the outer one needs a name.
        passes = [one for e in body.walk() if e.kind == "repeat" for one in e.layers]
        is_hidden = any(ResultRef(body.inputs[0]) in one.sources for one in passes)
        for each in body.inputs:
            is_alone = len(body.inputs) == 1 and not is_hidden
            label = each.results[0].label
            label = "x" if label in ("input", "args") else label
            self.names[each] = "input" if is_alone else fresh(label, self.taken)

    def data(self) -> dict[str, Any]:
        body, data = self.body, dict[str, Any]()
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
        outputs = [self._name(ref) for ref in body.outputs]
        if body.outputs != [ResultRef(before[-1])] or len(before[-1].results) > 1:
            data["outputs"] = outputs if len(outputs) > 1 else outputs[0]
        return data

    def chain(self, group: DraftEntry) -> list[Any]:
        first = group.sources[0]
        rank = len(first.entry.results[first.part].shape) if first.entry.results else 0
        return self._chained(repeats.fold_chain(group.layers, rank, self.taken))

    def _chained(self, layers: list[DraftEntry]) -> list[Any]:
        names, stated = name_entries(layers, set(), set(), by_position=True)
        self.names |= names
        return [self._item(entry, None, entry in stated) for entry in layers]

    def _input(self, entry: DraftEntry) -> Any:
        dtype = str(entry.results[0].dtype).removeprefix("torch.")
        shape = self.sizes[entry]
        return shape if dtype == "float32" else {"shape": shape, "dtype": dtype}

    def _name(self, ref: ResultRef, previous: DraftEntry | None = None) -> str:
        entry = called = ref.entry
        if entry.kind == "use":
            called = entry.options["layer"].entry
        if called.body and called.body.block and len(called.body.outputs) > 1:
            inner = self.writers[called.body.block.body]
            part = inner._name(inner.body.outputs[ref.part]).split(".")[-1]
            return f"{self.names[entry]}.{part}"
        if entry is previous and entry.kind != "input":
            return "prev"
        return self.names.get(entry, "input")

    def _item(
        self, entry: DraftEntry, previous: DraftEntry | None, is_named: bool
    ) -> LayerItem:
        """`previous` is None in a chain, where each entry reads the one before."""

        def read(ref: ResultRef) -> str:
            return self._name(ref, previous) if previous else "prev"

        item = LayerItem(entry)
        if is_named:
            is_held = self.names[entry] == entry.name.replace(".", "_")
            item["name"] = entry.name if is_held else self.names[entry]
        sources = [read(ref) for ref in entry.sources]
        if (
            previous
            and sources
            and (entry.sources != (ResultRef(previous),) or "." in sources[0])
        ):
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
        if "tie" in entry.options:
            item["tie"] = self.names[entry.options["tie"].entry]
        if entry.options.get("frozen") and entry.kind in KINDS:
            item["frozen"] = entry.options["frozen"]
        return item

    def _form(
        self, entry: DraftEntry, read: Any, previous: DraftEntry | None
    ) -> tuple[str, Any]:
        kind, options = entry.kind, entry.options
        if entry.body and entry.body.block:
            return entry.body.block.name, without_defaults(
                options, entry.body.block.params
            )
        match kind:
            case "sequential" | "residual":
                layers = self.chain(entry)
                only = layers[0] if len(layers) == 1 and kind == "sequential" else {}
                # A named repeat of one block has the keys of a chain of them.
                is_one = "repeat" in only and len(only["repeat"]["layers"]) == 1
                if is_one and entry.name and entry.layers[0].kind == "block":
                    return "repeat", only["repeat"]
                return kind, layers
            case "repeat" if options:
                return _repeat(options, self._chained(entry.layers))
            case "repeat":
                entry = repeats.fold_passes(entry, self.taken)
                item = self._item(entry.layers[0], entry, False)
                return kind, entry.options | {"layers": [item]}
            case "use":
                return kind, self.names[options["layer"].entry]
            case "add" | "concat":
                read = self._name if previous in self.stated else read
                names = [read(ref) for ref in options["of"]]
                dim = options.get("dim", 1)
                return kind, names if dim == 1 else {"of": names, "dim": dim}
            case "permute":
                return kind, options["dims"]
            case "expr" | "reshape":
                # Beside other results, a name says more than `prev`.
                if previous in self.stated and len(set(containers.refs_in(entry))) > 1:
                    read = self._name
                parts = {k: self._part(v, read, previous) for k, v in options.items()}
                text = filled(options["formula"], parts)
                return kind, text if kind == "expr" else _items(text)
            case "module":
                args = inner_options(options, "args")
                given = {"class": options["class"], "args": args}
                given["output"] = options.get("output", {})
                return kind, {key: value for key, value in given.items() if value != {}}
        return kind, _layer(entry, read)

    def _part(self, part: Any, read: Any, previous: DraftEntry | None) -> str:
        if isinstance(part, SizeOf):
            sizes = self.sizes.get(part.result.entry, ())
            size = sizes[part.axis - 1] if 0 < part.axis <= len(sizes) else None
            if previous and isinstance(size, str):
                return size
            return f"{read(part.result)}.shape[{part.axis}]"
        return str(read(part) if isinstance(part, ResultRef) else part)


def _layer(entry: DraftEntry, read: Any) -> Any:
    kind = KINDS[entry.kind]
    stated = without_defaults(
        entry.options, {each.name: each.default for each in kind.options}
    )
    is_pool = kind.family in (Family.POOL, Family.AVERAGE_POOL)
    if is_pool and stated.get("stride") == stated.get("kernel_size"):
        stated.pop("stride", None)
    if kind.main == "p" and "p" in entry.options:  # A rate is worth seeing.
        stated = {"p": entry.options["p"]} | stated
    stated = {k: read(v) if isinstance(v, ResultRef) else v for k, v in stated.items()}
    return stated[kind.main] if kind.main and list(stated) == [kind.main] else stated


def _repeat(options: dict[str, Any], layers: list[LayerItem]) -> tuple[str, Any]:
    if layers == [{"linear": options.get("for")}, {"relu": {}}]:
        return "mlp", options["in"]
    return "repeat", options | {"layers": layers}


def _items(text: str) -> list[Any]:
    listed = ast.parse(text, mode="eval").body
    assert isinstance(listed, ast.List)
    items = map(ast.unparse, listed.elts)
    return [int(each) if each.lstrip("-").isdigit() else each for each in items]
