"""Reading a list of layers."""

from collections.abc import Container, Iterable

from fcgen.compiler.catalog.forms import BESIDE_KIND, ONLY_PARAMETERS, find_builtin
from fcgen.compiler.catalog.keys import Holds, Key, Named, find_key, names_of
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read import hints, unknown_words
from fcgen.compiler.read.inits import read_inits
from fcgen.compiler.read.located import Located, Mistakes
from fcgen.compiler.read.sections import as_pairs, read_options, read_section
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.read.values import check_holds, check_value
from fcgen.text import short

_BESIDE = frozenset(names_of(BESIDE_KIND.keys))
_LAYER = Key("an item of layers", Holds.LAYER, None, "", "linear: 64")


def find_kind_among(
    words: Iterable[str], blocks: Container[str]
) -> tuple[str | None, Named | None]:
    """The first word that names a block or a builtin, and that builtin. A block wins."""
    for word in words:
        if word in blocks:
            return word, None
        if builtin := find_builtin(word):
            return word, builtin
    return None, None


class LayerReader:
    """An entry is broken by a mistake of its own, and not by one in its layers."""

    def __init__(
        self, blocks: dict[str, Located], are_blocks_known: bool, mistakes: Mistakes
    ) -> None:
        self.blocks = blocks
        self.are_blocks_known = are_blocks_known  # not if `blocks` itself is mistaken
        self.mistakes = mistakes
        self.params: dict[str, Located] = {}  # of the block that is being read

    def entries_of(self, block: Located) -> tuple[Entry, ...]:
        self.params = block.pairs_under("params")
        return self.entries(block.get("layers"))

    def entries(self, layers: Located | None) -> tuple[Entry, ...]:
        return tuple([self.entry(item) for item in layers.items()]) if layers else ()

    def entry(self, layer: Located) -> Entry:
        if type(layer.value) not in (str, dict):
            check_value(layer, _LAYER, self.mistakes)  # It says what is wrong.
            return Entry("", layer.span, broken=True)
        beside: dict[str, Located] = {}
        rest: dict[str, Located] = {}
        for word, value in as_pairs(layer).items():
            (beside if word in _BESIDE else rest)[word] = value
        entry = self.read_kind(rest, layer)
        if layer.is_alias:  # Each copy is a layer of its own, in its own place.
            entry.span = layer.span
            for each in entry.layers if entry.kind == "layer" else ():
                each.span = layer.span
        if beside:
            self.read_keys_beside(entry, layer.with_value(beside))
        return entry

    def read_kind(self, written: dict[str, Located], layer: Located) -> Entry:
        word, builtin = find_kind_among(written, self.blocks)
        if word is None:
            return self.report_no_kind(written, layer)
        value = written[word]
        entry = Entry(builtin.name if builtin else word, value.key, builtin is None)
        for stray, each in written.items():
            if stray != word:
                is_kind = stray in self.blocks or bool(find_builtin(stray))
                message, help = unknown_words.beside_kind(stray, word, builtin, is_kind)
                self.mistakes.add(each.key, "unknown-key", message, help)
                entry.broken = True
        if entry.broken and value.value is None:
            return entry  # Its options were indented too little.
        if builtin:
            self.read_builtin(entry, builtin, value)
        elif value.value is not None:
            self.read_block_arguments(entry, value)
        return entry

    def report_no_kind(self, written: dict[str, Located], layer: Located) -> Entry:
        if not written:
            self.mistakes.add(
                layer.span,
                "missing-key",
                "this layer has no kind",
                "add one, such as linear: 64; a layer's keys share one dash",
            )
            return Entry("", layer.span, broken=True)
        word, value = next(iter(written.items()))
        if word in self.params:
            message = f"{short(word)} is a param, not a kind"
            help = f"write layer: {short(word)}, with the kinds in the param's one_of"
            self.mistakes.add(value.key, "unknown-kind", message, help)
        elif self.are_blocks_known or not word[:1].isupper():
            word = short(word)
            help = unknown_words.unknown_layer(word, written, self.blocks, find_builtin)
            self.mistakes.add(value.key, "unknown-kind", f"unknown layer {word}", help)
        return Entry("", value.key, broken=True)

    def read_builtin(self, entry: Entry, builtin: Named, written: Located) -> None:
        options = read_options(builtin, written, self.mistakes)
        entry.broken |= options.is_broken
        for name, option in options.mapping().items():
            key = find_key(builtin.options, name)
            if option.is_broken or key is None:
                continue
            if key.accepts is Holds.LAYERS:
                entry.layers = self.entries(option)
            elif (builtin.name, name) == ("module", "args"):
                self.read_module_arguments(entry, option)
            elif key.accepts is not Holds.LAYER:
                entry.options[name] = option.given()
        if builtin.name == "mlp":
            activation = options.get("activation") or Located("relu", entry.span)
            parts = options.get("norm"), activation
            entry.layers = tuple([self.part_of_mlp(part) for part in parts if part])
        elif builtin.name == "layer" and not entry.broken:
            self.read_choices(entry)

    def part_of_mlp(self, part: Located) -> Entry:
        """A kind or a block wins over a param of its name."""
        word = part.value
        is_param = type(word) is str and word in self.params
        if is_param and not (word in self.blocks or find_kind(word)):
            part = part.with_value({"layer": Located(word, part.span)})
        return self.entry(part)

    def read_choices(self, entry: Entry) -> None:
        from fcgen.compiler.read.chosen import choices_of  # Most specs have none.

        param = entry.options["param"]
        try:
            entry.layers = choices_of(param, self.params, self.blocks, entry.span)
        except Problem as problem:
            self.mistakes.add_problem(problem, entry.span)
        if entry.layers:
            words = self.params[param.value].mapping()["one_of"]
            entry.options["words"] = words.given()
        entry.broken = not entry.layers

    def read_block_arguments(self, entry: Entry, arguments: Located) -> None:
        block, mistakes = entry.kind, self.mistakes
        if not check_holds(arguments, block, Holds.MAPPING, "{param: value}", mistakes):
            entry.broken = True
            return
        params = self.blocks[block].pairs_under("params")
        for name, value in arguments.mapping().items():
            # Only a param's null means absent. Any other is a slip, such as {width:64}.
            if value.value is None and name in params:
                continue
            entry.options[name] = value.given()
            if not check_holds(value, name, Holds.VALUES, "64", mistakes):
                entry.broken = True

    def read_module_arguments(self, entry: Entry, arguments: Located) -> None:
        for name, value in arguments.mapping().items():
            entry.args[name] = value.given()
            if value.value is None and (help := hints.missing_separator(name)):
                message = f"{short(name)} has no value"
                self.mistakes.add(value.key, "yaml-syntax", message, help)
                entry.broken = True

    def read_keys_beside(self, entry: Entry, written: Located) -> None:
        beside = read_section(written, BESIDE_KIND, self.mistakes)
        entry.name = beside.given_under("name")
        entry.doc = beside.value_under("doc", "")
        entry.sources = beside.list_under("from")
        entry.when = beside.given_under("when")
        entry.frozen = beside.given_under("frozen")
        if entry.frozen and entry.frozen.value == ONLY_PARAMETERS:
            entry.frozen, entry.holds_statistics = Given(True, entry.frozen.span), False
        entry.tie = beside.given_under("tie")
        entry.parametrize = beside.given_under("parametrize")
        entry.ignore = beside.list_under("ignore")
        entry.broken |= beside.is_broken
        if inits := beside.get("init"):
            entry.init, has_bad_init = read_inits(inits.mapping(), self.mistakes)
            entry.broken |= has_bad_init
