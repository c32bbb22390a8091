"""A spec file's bytes to a `Spec`, with every independent mistake reported."""

import re

from fcgen.compiler.catalog import forms
from fcgen.compiler.catalog.keys import Holds
from fcgen.compiler.diagnostics import Findings, Problem, Span, start_of
from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.includes import Document, Includer, leave_out_unused
from fcgen.compiler.read.inits import read_init, read_inits_by_kind
from fcgen.compiler.read.layers import LayerReader
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes
from fcgen.compiler.read.sections import read_section, read_value
from fcgen.compiler.read.spec import (
    Block,
    FreeTensor,
    Given,
    Init,
    Input,
    Method,
    Param,
    Spec,
    SpecFile,
    Variant,
)
from fcgen.compiler.read.values import check_holds
from fcgen.text import short

# A mistake under one of these keys leaves nothing to check a block's layers against.
_INTERFACE = ("params", "input", "inputs", "tensors", "layers", "outputs")


def read_spec(
    data: bytes, path: str, findings: Findings, files: SpecFiles | None = None
) -> Spec | None:
    """None only when nothing further can be checked."""
    mistakes = Mistakes()
    try:
        root = parse_document(data, path, mistakes)
        if root.value is MISTAKEN:
            return None
        document, includer = Document(root, mistakes), Includer(files, mistakes)
        includer.follow(document)
        included = [*filter(None, includer.documents.values())]
        if files and not files.reads_unused_blocks:
            leave_out_unused(document, included)
        return _spec(document, included, mistakes)
    except Problem as problem:
        findings.add_problem(problem, start_of(path))
        return None
    finally:
        for mistake in mistakes:
            findings.add_problem(mistake, start_of(path))


def _spec(own: Document, included: list[Document], mistakes: Mistakes) -> Spec:
    spec, blocks, files = own.keys, {}, {}
    for document in (own, *included):
        layers = LayerReader(document.blocks, document.are_blocks_known, mistakes)
        for name, written in document.own_blocks.items():
            _check_block_name(name, written.key, mistakes)
            block = _block(Given(name, written.key), written, layers)
            if own.blocks.get(name) is written:
                blocks[name] = block
        files[document.path] = SpecFile(
            read_inits_by_kind(document.keys.pairs_under("init"), mistakes),
            document.keys.list_under("ignore"),
            document.included_at,
        )
    layers = LayerReader(own.blocks, own.are_blocks_known, mistakes)
    data = spec.get("data")
    recipe = _recipe(spec.get("train"), mistakes)
    return Spec(
        model=_block(
            spec.given_under("name") or Given("Model", spec.key), spec, layers
        ),
        is_library=own.is_library,
        files=files,
        style=spec.value_under("style", "subclass"),
        container=spec.given_under("container") or Given("layers", spec.key),
        blocks=blocks,
        expect=_expectations(spec.pairs_under("expect")),
        variants={
            name: _variant(name, written, mistakes)
            for name, written in spec.pairs_under("variants").items()
        },
        data=data.plain() if data and not data.is_broken else None,
        train=recipe.plain() if recipe else None,
        train_spans={k: v.span for k, v in recipe.mapping().items()} if recipe else {},
        suspicions=tuple(mistakes.suspicions),
    )


def _variant(name: str, written: Located, mistakes: Mistakes) -> Variant:
    values, expect = {}, {}
    for word, value in written.mapping().items():
        if word != forms.EXPECT_KEY.name:
            if check_holds(value, word, Holds.DEFAULT, "64", mistakes):
                values[word] = Given(value.plain(), value.key)
        elif value.value is not None:
            expect = _expectations(
                read_value(value, forms.EXPECT_KEY, mistakes).mapping()
            )
    return Variant(Given(name, written.key), values, expect)


def _expectations(expect: dict[str, Located]) -> dict[str, Given]:
    return {name: each.given() for name, each in expect.items() if not each.is_broken}


def _recipe(written: Located | None, mistakes: Mistakes) -> Located | None:
    if written is None:
        return None
    # Many specs have no recipe, and load faster without the optimizers and losses.
    from fcgen.compiler.catalog.training.section import RECIPE

    recipe = read_section(written, RECIPE, mistakes)
    return None if recipe.is_broken else recipe


def _check_block_name(name: str, span: Span, mistakes: Mistakes) -> None:
    if name[:1].islower() or not re.match(forms.BLOCK_NAME, name):
        message = f"block {short(name)} must start with a capital, as a class does"
        words = short(name).lstrip("_0123456789").split("_")
        fixed = "".join(word[:1].upper() + word[1:] for word in words) or "Block"
        help = f"call it {fixed}, here and where it is used"
        mistakes.add(span, "bad-name", message, help)


def _block(name: Given, block: Located, layers: LayerReader) -> Block:
    keys = block.mapping()
    inputs = block.pairs_under("inputs")
    if lone := block.get("input"):
        inputs = {"input": lone}
    tensors = [
        _tensor(word, tensor, layers.mistakes)
        for word, tensor in block.pairs_under("tensors").items()
    ]
    fields = block.pairs_under("outputs")
    is_broken = any(keys[key].is_broken for key in _INTERFACE if key in keys)
    return Block(
        name=name,
        doc=block.value_under("doc", ""),
        params={k: _param(k, each) for k, each in block.pairs_under("params").items()},
        inputs=tuple(
            Input(
                Given(word, each.key),
                shape,
                each.value_under("dtype", "float32"),
                each.value_under("optional", False),
            )
            for word, each in inputs.items()
            if (shape := each.given_under("shape"))
        ),
        layers=layers.entries_of(block),
        outputs=tuple(map(Located.given, fields.values()))
        or block.list_under("outputs"),
        output_names=tuple(Given(word, each.key) for word, each in fields.items()),
        methods=tuple(
            _method(word, each)
            for word, each in block.pairs_under("methods").items()
            if not each.is_broken
        ),
        tensors=tuple(filter(None, tensors)),
        broken=is_broken or None in tensors or block.value is MISTAKEN,
    )


def _method(name: str, method: Located) -> Method:
    sources, targets = method.list_under("from"), method.list_under("to")
    return Method(
        Given(name, method.key), method.value_under("doc", ""), sources, targets
    )


def _param(name: str, param: Located) -> Param:
    return Param(
        name=Given(name, param.key),
        default=param.given_under("default") or Given(None, param.span),
        doc=param.value_under("doc", ""),
        one_of=param.given_under("one_of"),
    )


def _tensor(name: str, tensor: Located, mistakes: Mistakes) -> FreeTensor | None:
    if tensor.is_broken:
        return None
    init: Init | None = Init(tensor.key, "zeros", {})
    if written := tensor.get("init"):
        init = read_init("init", written, mistakes)
    elif value := tensor.given_under("value"):
        init = Init(value.span, None, {}, value)
    if init is None:
        return None
    return FreeTensor(
        name=Given(name, tensor.key),
        shape=tensor.given_under("shape"),
        init=init,
        formula=tensor.given_under("expr"),
        dtype=tensor.value_under("dtype", None),
        buffer=tensor.value_under("buffer", False),
        persistent=tensor.value_under("persistent", True),
    )
