"""A spec file's bytes to a `Spec`, with every independent mistake reported."""

from fcgen.compiler.catalog import forms
from fcgen.compiler.catalog.forms import Holds, Key
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.diagnostics import Findings, Problem, Span, start_of
from fcgen.compiler.read import hints, words
from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.inits import given, read_init, read_inits
from fcgen.compiler.read.layers import LayerReader, find_builtin
from fcgen.compiler.read.nodes import BAD, Mistakes, Node
from fcgen.compiler.read.spec import Block, FreeTensor, Given, Init, Input, Param, Spec
from fcgen.compiler.read.values import check_value, read_keys
from fcgen.text import short

_INTERFACE = ("params", "input", "inputs", "tensors", "layers", "outputs")


def read_spec(data: bytes, path: str, findings: Findings) -> Spec | None:
    """None only when nothing further can be checked."""
    mistakes = Mistakes()
    try:
        return _spec(parse_document(data, path, mistakes), mistakes)
    except Problem as problem:
        findings.add_problem(problem, start_of(path))
        return None
    finally:
        for mistake in mistakes:
            findings.add_problem(mistake, start_of(path))


def _spec(root: Node, mistakes: Mistakes) -> Spec | None:
    if root.value is BAD:
        return None
    if type(root.value) is not dict:
        raise hints.not_a_spec(root)
    root.value.pop("$schema", None)  # How a JSON file tells an editor its schema.
    root.key = next((value.key for value in root.value.values()), root.span)
    keys = read_keys(root, forms.SPEC_KEYS, "a spec", mistakes)
    good = _good(keys)
    definitions = _mapping(good, "blocks")
    hidden = "blocks" in keys and "blocks" not in good
    layers = LayerReader(None if hidden else definitions, mistakes)
    name = given(good["name"]) if "name" in good else Given("Model", root.key)
    spec = Spec(
        model=_block(name, keys, "a spec", layers),
        style=good["style"].value if "style" in good else "subclass",
        container=given(good.get("container") or Node("layers", root.key)),
        blocks={k: _definition(k, node, layers) for k, node in definitions.items()},
        init=_inits_by_kind(_mapping(good, "init"), mistakes),
        expect={},
        train=None,
        train_spans={},
        ignore=tuple(map(given, good["ignore"].items())) if "ignore" in good else (),
    )
    if "expect" in good:
        claims = read_keys(good["expect"], forms.EXPECT_KEYS, "expect", mistakes)
        spec.expect = {claim: given(node) for claim, node in _good(claims).items()}
    if "train" in good:
        from fcgen.compiler.read.check import check_recipe  # Many specs have no recipe.

        before = mistakes.count
        recipe = check_recipe(good["train"], mistakes)
        spec.train_spans = {key: node.span for key, node in recipe.items()}
        if mistakes.count == before:
            spec.train = {key: node.plain() for key, node in recipe.items()}
    return spec


def _good(keys: dict[str, Node]) -> dict[str, Node]:
    return {key: node for key, node in keys.items() if node.value is not BAD}


def _mapping(good: dict[str, Node], key: str) -> dict[str, Node]:
    return good[key].value if key in good else {}


def _holds(
    node: Node, name: str, holds: Holds, example: str, mistakes: Mistakes
) -> bool:
    return check_value(node, Key(name, holds, None, "", example), mistakes)


def _definition(name: str, node: Node, layers: LayerReader) -> Block:
    what, example = f"block {short(name)}", "{input: [n], layers: [relu]}"
    if name[:1].islower():
        message = f"{what} must start with a capital, as a class does"
        fixed = "".join(word[:1].upper() + word[1:] for word in short(name).split("_"))
        help = f"call it {fixed}, here and where it is used"
        layers.mistakes.add(node.key, "bad-name", message, help)
    if not _holds(node, name, Holds.MAPPING, example, layers.mistakes):
        return Block(Given(name, node.key), "", {}, (), (), (), (), broken=True)
    keys = read_keys(node, forms.BLOCK_KEYS, what, layers.mistakes)
    return _block(Given(name, node.key), keys, what, layers)


def _block(name: Given, keys: dict[str, Node], what: str, layers: LayerReader) -> Block:
    mistakes, before = layers.mistakes, layers.mistakes.count
    good = _good(keys)
    params = {}
    for word, node in _mapping(good, "params").items():
        _holds(node, word, Holds.DEFAULT, "64", mistakes)
        params[word] = Param(Given(word, node.key), given(node))
    inputs = _inputs(keys, what, name.span, mistakes)
    tensors = [
        _tensor(k, node, mistakes) for k, node in _mapping(good, "tensors").items()
    ]
    broken = mistakes.count > before or "layers" not in good
    broken |= any(key in keys and key not in good for key in _INTERFACE)
    outputs = tuple(map(given, good["outputs"].items())) if "outputs" in good else ()
    return Block(
        name=name,
        doc=good["doc"].value if "doc" in good else "",
        params=params,
        inputs=inputs,
        layers=layers.entries(good.get("layers")),
        outputs=outputs,
        tensors=tuple(filter(None, tensors)),
        broken=broken,
    )


def _inputs(
    keys: dict[str, Node], what: str, span: Span, mistakes: Mistakes
) -> tuple[Input, ...]:
    good = _good(keys)
    if "input" in good and "inputs" in good:
        message = f"{what} has both input and inputs"
        help = "keep input for one, or name them all under inputs"
        mistakes.add(good["inputs"].key, "duplicate-key", message, help)
    named = {"input": good["input"]} if "input" in good else _mapping(good, "inputs")
    if not named and all(k in good or k not in keys for k in ("input", "inputs")):
        mistakes.add(
            good["inputs"].span if "inputs" in good else span,
            "missing-key",
            f"{what} needs an input",
            "add the shape of one sample, without the batch, such as input: [784]",
        )
    inputs = []
    for word, node in named.items():
        if not _holds(node, word, Holds.INPUT, "[784]", mistakes):
            continue
        parts = {"shape": node}
        if type(node.value) is dict:
            parts = _good(read_keys(node, forms.INPUT_KEYS, "an input", mistakes))
        if "shape" in parts:
            dtype = parts["dtype"].value if "dtype" in parts else "float32"
            inputs.append(Input(Given(word, node.key), given(parts["shape"]), dtype))
    return tuple(inputs)


def _tensor(name: str, node: Node, mistakes: Mistakes) -> FreeTensor | None:
    if not _holds(node, name, Holds.MAPPING, "{shape: [1, 6]}", mistakes):
        return None
    before, what = mistakes.count, f"tensor {short(name)}"
    keys = read_keys(node, forms.TENSOR_KEYS, what, mistakes)
    if "init" in keys and "value" in keys:
        message = f"{what} has both init and value"
        mistakes.add(keys["value"].key, "bad-value", message, "keep one of them")
    elif "shape" not in keys and "value" not in keys:
        message, help = f"{what} needs a shape or a value", "add shape: [1, 6]"
        mistakes.add(node.key, "missing-key", message, help)
    if mistakes.count > before:
        return None
    init: Init | None = Init(node.key, "zeros", {})
    if "init" in keys:
        init = read_init("init", keys["init"], mistakes)
    elif "value" in keys:
        init = Init(keys["value"].span, None, {}, given(keys["value"]))
    if init is None:
        return None
    shape = given(keys["shape"]) if "shape" in keys else None
    buffer = "buffer" in keys and keys["buffer"].value
    return FreeTensor(Given(name, node.key), shape, init, buffer)


def _inits_by_kind(
    written: dict[str, Node], mistakes: Mistakes
) -> dict[str, dict[str, Init]]:
    inits: dict[str, dict[str, Init]] = {}
    lines: dict[str, int] = {}
    for word, node in written.items():
        kind = find_kind(word)
        if kind is None:
            help = words.unknown_layer(short(word), {}, (), find_kind)
            if find_builtin(word) or word in ("weight", "bias"):
                help = "name a kind of layer first: {linear: {weight: xavier_uniform}}"
            message = f"init goes by kind of layer, and {short(word)} is not one"
            mistakes.add(node.key, "unknown-kind", message, help)
        elif kind.name in lines:
            places = f"on lines {lines[kind.name]} and {node.key.line}"
            message = f"{kind.name} is given twice, {places}"
            mistakes.add(node.key, "duplicate-key", message, "keep one of them")
        elif node.value is not None:
            lines[kind.name] = node.key.line
            if _holds(node, word, Holds.MAPPING, "{weight: xavier_uniform}", mistakes):
                inits[kind.name] = read_inits(node, mistakes)
    return inits
