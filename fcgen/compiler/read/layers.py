"""Reading a list of layers."""

from fcgen.compiler.catalog.forms import FORMS, LAYER_KEYS, Holds, Key, Named
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.catalog.options import fold_spelling
from fcgen.compiler.read import hints, words
from fcgen.compiler.read.inits import given, read_inits
from fcgen.compiler.read.nodes import BAD, Mistakes, Node
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.read.values import check_value, read_keys, read_options
from fcgen.text import short

_BESIDE = frozenset(key.name for key in LAYER_KEYS)
_LAYER = Key("an item of layers", Holds.LAYER, None, "", "linear: 64")


def find_builtin(word: str) -> Named | None:
    return find_kind(word) or FORMS.get(fold_spelling(word))


class LayerReader:
    def __init__(self, blocks: dict[str, Node] | None, mistakes: Mistakes) -> None:
        """`blocks` is None where a mistake hides their names."""
        self.blocks = blocks or {}
        self.blocks_hidden = blocks is None
        self.mistakes = mistakes

    def entries(self, node: Node | None) -> tuple[Entry, ...]:
        if node is None or node.value is BAD:
            return ()
        return tuple([self.entry(item) for item in node.value])

    def entry(self, node: Node) -> Entry:
        mistakes, before = self.mistakes, self.mistakes.count
        if not check_value(node, _LAYER, mistakes):
            return Entry("", node.span, broken=True)
        written = node.value
        if type(written) is str:
            written = {written: Node(None, node.span)}
        beside = {word: value for word, value in written.items() if word in _BESIDE}
        rest = {word: value for word, value in written.items() if word not in _BESIDE}
        entry, inner = self.kind(rest, node)
        if node.is_alias:  # Each copy is a layer of its own, in its own place.
            entry.span = node.span
        if beside:
            self.keys_beside(entry, Node(beside, node.span))
        entry.broken = mistakes.count > before
        if entry.kind == "mlp" and not entry.is_block:
            activation = inner.get("activation") or Node("relu", entry.span)
            parts = inner.get("norm"), activation
            entry.layers = tuple([self.entry(part) for part in parts if part])
        else:
            entry.layers = self.entries(inner.get("layers"))
        return entry

    def kind(self, rest: dict[str, Node], node: Node) -> tuple[Entry, dict[str, Node]]:
        """The entry with its options, and those options that hold layers."""
        kinds = [word for word in rest if word in self.blocks or find_builtin(word)]
        if not kinds:
            return self.no_kind(rest, node), {}
        word = kinds[0]
        value = rest.pop(word)
        builtin = None if word in self.blocks else find_builtin(word)
        for stray, each in rest.items():
            message, help = words.beside_kind(stray, word, builtin, stray in kinds)
            self.mistakes.add(each.key, "unknown-key", message, help)
        entry = Entry(builtin.name if builtin else word, value.key, builtin is None)
        if rest and value.value is None:  # Its options are among the strays.
            return entry, {}
        if builtin is None:
            entry.options = self.arguments(word, value)
            return entry, {}
        options = read_options(builtin, value, self.mistakes)
        inner = {}
        if builtin.name in FORMS:
            names = "layers", "norm", "activation"
            inner = {name: options.pop(name) for name in names if name in options}
            self.mistakes.count += "layers" in inner and inner["layers"].value is BAD
            if "args" in options:
                entry.args = self.module_arguments(options.pop("args"))
            if builtin.name == "repeat" and type(value.value) is dict:
                self.check_repeat(options, value)
        entry.options = {
            name: given(option)
            for name, option in options.items()
            if option.value is not BAD
        }
        return entry, inner

    def no_kind(self, rest: dict[str, Node], node: Node) -> Entry:
        if not rest:
            self.mistakes.add(
                node.span,
                "missing-key",
                "this layer has no kind",
                "add one, such as linear: 64; a layer's keys share one dash",
            )
            return Entry("", node.span)
        word, value = next(iter(rest.items()))
        if self.blocks_hidden and word[:1].isupper():
            self.mistakes.count += 1
        else:
            help = words.unknown_layer(short(word), rest, self.blocks, find_builtin)
            message = f"unknown layer {short(word)}"
            self.mistakes.add(value.key, "unknown-kind", message, help)
        return Entry("", value.key)

    def arguments(self, block: str, node: Node) -> dict[str, Given]:
        key = Key(block, Holds.MAPPING, None, "", "{param: value}")
        if node.value is None or not check_value(node, key, self.mistakes):
            return {}
        arguments = {}
        for name, value in node.value.items():
            if value.value is not None or not self.has_param(block, name):
                key = Key(name, Holds.VALUES, None, "", "64")
                check_value(value, key, self.mistakes)
                arguments[name] = given(value)
        return arguments

    def has_param(self, block: str, name: str) -> bool:
        """Only a param's null means absent. Any other is a slip, such as {width:64}."""
        node = self.blocks[block]
        for key in "params", name:
            if type(node.value) is not dict or key not in node.value:
                return False
            node = node.value[key]
        return True

    def module_arguments(self, node: Node) -> dict[str, Given]:
        if node.value is BAD:
            return {}
        check_value(node, Key("args", Holds.DATA, None, "", "1.0"), self.mistakes)
        for name, value in node.value.items():
            if value.value is None and (help := hints.glued(name)):
                message = f"{short(name)} has no value"
                self.mistakes.add(value.key, "yaml-syntax", message, help)
        return {name: given(value) for name, value in node.value.items()}

    def check_repeat(self, options: dict[str, Node], node: Node) -> None:
        present = options.keys() & {"times", "for", "in"}
        if present in ({"times"}, {"for", "in"}):
            return
        help = "write times: 3, or both for: width and in: [64, 32]"
        if "times" in present:
            message = "repeat takes times, or for and in, but not both"
            if "in" not in present:
                help = "to count the copies, write for: i and in: range(3)"
            self.mistakes.add(options["times"].key, "bad-value", message, help)
        else:
            lacking = " and ".join(sorted({"for", "in"} - present))
            message = f"repeat needs {lacking if present else 'times, or for and in'}"
            self.mistakes.add(node.key, "missing-key", message, help)

    def keys_beside(self, entry: Entry, node: Node) -> None:
        for word, value in read_keys(
            node, LAYER_KEYS, "a layer", self.mistakes
        ).items():
            if value.value is BAD:
                continue
            if word == "from":
                entry.sources = tuple(map(given, value.items()))
            elif word == "ignore":
                entry.ignore = tuple(map(given, value.items()))
            elif word == "init":
                entry.init = read_inits(value, self.mistakes)
            else:
                setattr(entry, word, given(value))
