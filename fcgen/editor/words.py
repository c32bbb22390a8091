"""Each key and value in a file, with all that may be written in its place.

The walk follows the declarations in `catalog/`, so a new kind or key needs nothing here.
"""

from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from fcgen.compiler.catalog import forms, functions
from fcgen.compiler.catalog.keys import (
    ByName,
    ChoiceOf,
    Content,
    Holds,
    Key,
    Keys,
    Named,
    Section,
    find_key,
)
from fcgen.compiler.catalog.layers import KINDS, find_kind
from fcgen.compiler.catalog.options import Accepts, Option
from fcgen.compiler.catalog.training.section import RECIPE
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.lint import LINTS
from fcgen.compiler.read.inits import SCHEME
from fcgen.compiler.read.layers import find_kind_among
from fcgen.compiler.read.located import Located
from fcgen.compiler.read.sections import as_pairs, section_of
from fcgen.compiler.resolve.network import Progress
from fcgen.compiler.resolve.plan import Plan, Step
from fcgen.compiler.symbolic.functions import FUNCTIONS as SIZE_FUNCTIONS
from fcgen.editor import names
from fcgen.editor.names import Name, Names, by_word

Declared = Option | Key | Named
_NO_NAMES: Names = {}
_BUILTINS: tuple[Named, ...] = (*KINDS.values(), *forms.FORMS.values())
_TENSOR_FUNCTIONS = (*functions.FUNCTIONS, *SIZE_FUNCTIONS)
_FLAGS = ("true", "false")
_RESULTS = (Holds.NAME, Holds.NAMES, Holds.OPERANDS, Holds.OUTPUTS)
_EXPRESSIONS = (Holds.SHAPE, Holds.SHAPES, Holds.VALUES, Holds.ITEMS, Holds.DATA)


class Word(NamedTuple):
    span: Span
    names: Names = _NO_NAMES  # Read it at once: the walk adds later layers to it.
    declared: Sequence[Declared] = ()  # the keys or kinds that may stand here
    literals: Collection[str] = ()
    functions: Collection[str] = ()
    meaning: Declared | None = None  # the key or kind that it is
    is_key: bool = False
    layer: Span | None = None  # for a layer's kind, all of that layer
    step: Step | None = None  # and its plan


class _Scope(NamedTuple):
    values: Names  # params, sizes and loop variables
    results: ChainMap[str, Name]


_NOTHING = _Scope({}, ChainMap())


def words_in(root: Located, progress: Progress) -> Iterator[Word]:
    return _Walk(progress).block(root, forms.SPEC, progress.model)


def _unused(keys: Keys, written: Located, word: str) -> list[Option | Key]:
    return [k for k in keys if k.name == word or k.name not in written.mapping()]


def _key(word: str, value: Located, keys: Keys, written: Located) -> Word:
    declared = _unused(keys, written, word)
    return Word(value.key, {}, declared, meaning=find_key(keys, word), is_key=True)


def _scalars(located: Located) -> Iterator[Located]:
    if type(located.value) is str:
        yield located
    for each in located.parts():
        yield from _scalars(each)


class _Walk:
    def __init__(self, progress: Progress) -> None:
        self.plans = progress.blocks
        self.blocks = by_word(map(names.block_name, progress.blocks.values()))
        self.params = names.params_of(progress.model) if progress.model else {}

    def block(
        self, written: Located, section: Section, plan: Plan | None
    ) -> Iterator[Word]:
        scope, defined = _Scope({}, ChainMap()), dict[str, Names]()
        if plan:
            params, tensors = names.params_of(plan), names.tensors_of(plan)
            scope = _Scope({**names.sizes_of(plan), **params}, ChainMap({**tensors}))
            defined = {"params": params, "inputs": tensors, "tensors": tensors}
            defined["outputs"] = names.fields_of(plan)
        defined["blocks"] = self.blocks
        # Keys such as `outputs` read the layers, wherever they stand.
        if layers := written.get("layers"):
            yield from self.layers(layers, scope, plan.steps if plan else [])
        for word, value in written.mapping().items():
            yield (key := _key(word, value, section.keys, written))
            for each in value.mapping().values() if word in defined else ():
                yield Word(each.key, defined[word], is_key=True)
            if word == "name" and plan:
                yield Word(value.span, {plan.name: names.block_name(plan)})
            elif word == "blocks":
                for name, block in value.mapping().items():
                    yield from self.block(block, forms.BLOCK, self.plans.get(name))
            elif word != "layers" and isinstance(key.meaning, Key):
                yield from self.value(value, key.meaning.accepts, scope)

    def layers(
        self, written: Located, scope: _Scope, steps: Sequence[Step]
    ) -> Iterator[Word]:
        items = written.items()
        for item, step in zip_longest(items, steps[: len(items)]):
            yield from self.layer(item, scope, step, self.blocks)
            if step:
                scope.results.maps[0].setdefault(step.name, names.layer_name(step))

    def layer(
        self, written: Located, scope: _Scope, step: Step | None, blocks: Names
    ) -> Iterator[Word]:
        pairs, beside = as_pairs(written), forms.BESIDE_KIND.keys
        others = [word for word in pairs if not find_key(beside, word)]
        kind, builtin = find_kind_among(others, self.blocks)
        kind = kind or next(iter(others), None)
        if written.is_alias:
            yield Word(written.span, layer=written.span, step=step)
        for word, value in pairs.items():
            key = _key(word, value, beside, written)
            if word == kind:
                yield Word(
                    value.key,
                    self.blocks if builtin else blocks,
                    [*_BUILTINS, *key.declared],
                    meaning=builtin,
                    is_key=type(written.value) is dict,
                    layer=None if written.is_alias else written.span,
                    step=step,
                )
                if builtin:
                    yield from self.options(value, builtin, scope, step)
                elif word in self.plans:
                    yield from self.arguments(value, self.plans[word], scope)
                continue
            yield key
            if word == "name":
                own = [names.layer_name(step)] if step else []
                yield Word(value.span, by_word(own))
            elif word == "when":  # It may ask whether an optional input is given.
                inputs = (n for n in scope.results.maps[-1].values() if not n.step)
                either = scope._replace(values={**by_word(inputs), **scope.values})
                yield from self.value(value, Holds.VALUES, either)
            elif isinstance(key.meaning, Key):
                yield from self.value(value, key.meaning.accepts, scope)

    def arguments(self, written: Located, plan: Plan, scope: _Scope) -> Iterator[Word]:
        for word, value in written.mapping().items():
            yield Word(value.key, names.params_of(plan), is_key=True)
            param = plan.source.params.get(word)
            choices = [str(each) for each in param.choices] if param else []
            blocks = {k: self.blocks[k] for k in choices if k in self.blocks}
            literals = [each for each in choices if each not in blocks]
            for each in _scalars(value):
                visible = {**blocks, **scope.values}
                yield Word(each.span, visible, (), literals, SIZE_FUNCTIONS)

    def options(
        self, written: Located, owner: Named, scope: _Scope, step: Step | None = None
    ) -> Iterator[Word]:
        return self.section(written, section_of(owner, literal=False), scope, step)

    def section(
        self,
        written: Located,
        section: Section,
        scope: _Scope,
        step: Step | None = None,
    ) -> Iterator[Word]:
        pairs = written.mapping()
        for word, value in pairs.items():
            yield _key(word, value, section.keys, written)
        if type(written.value) is not dict and section.main:
            pairs = {section.main: written}
        scope = _NOTHING if section.literal else scope
        targets = pairs["for"] if "for" in pairs else written.with_value(None)
        variables = by_word(
            Name(each.value, "loop variable", each.span) for each in _scalars(targets)
        )
        own = {"input": Name("input", "input", written.key)}
        inner = _Scope({**scope.values, **variables}, scope.results.new_child(own))
        steps = step.body.steps if step and step.body else []
        for word, value in pairs.items():
            key = find_key(section.keys, word)
            if key and key.accepts is Holds.LAYERS:
                yield from self.layers(value, inner, steps)
            elif word in ("for", "collect", "param"):
                visible = {
                    "for": variables,
                    "collect": names.parts_of(names.layer_name(step)) if step else {},
                    "param": scope.values,
                }
                yield from (Word(each.span, visible[word]) for each in _scalars(value))
            elif key:
                yield from self.value(value, key.accepts, scope)

    def value(
        self, written: Located, content: Content, scope: _Scope
    ) -> Iterator[Word]:
        match content:
            case Section():
                yield from self.section(written, content, scope)
            case ByName(each):
                for value in written.mapping().values():
                    yield from self.value(value, each, scope)
            case ChoiceOf():
                yield from self.choice(written, content, scope)
            case Holds.LAYER:  # An mlp's norm or activation, which a param may name.
                visible = {**scope.values, **self.blocks}
                yield from self.layer(written, scope, None, visible)
            case Holds.RECIPE:
                yield from self.section(written, RECIPE, scope)
            case Holds.INITS_BY_KIND:
                kinds = list(KINDS.values())
                for word, value in written.mapping().items():
                    kind = find_kind(word)
                    yield Word(value.key, {}, kinds, meaning=kind, is_key=True)
                    yield from self.value(value, Holds.INITS, scope)
            case Holds.INITS:
                for value in written.mapping().values():
                    yield Word(value.key, literals=("weight", "bias"), is_key=True)
                    yield from self.value(value, Holds.INIT, scope)
            case Holds.INIT if type(written.value) is not list:
                yield from self.choice(written, SCHEME, scope)
            case Holds.VARIANT:
                for word, value in written.mapping().items():
                    key = _key(word, value, [forms.EXPECT_KEY], written)
                    yield key._replace(names=self.params)
                    held = forms.EXPECT if key.meaning else Holds.DEFAULT
                    yield from self.value(value, held, scope)
            case _:
                for scalar in _scalars(written):
                    yield self.scalar(scalar, content, scope)

    def choice(
        self, written: Located, choice: ChoiceOf, scope: _Scope
    ) -> Iterator[Word]:
        is_key = type(written.value) is dict
        for word, value in as_pairs(written).items():
            chosen = choice.find(word)
            values = {} if chosen or is_key else scope.values
            yield Word(value.key, values, choice.entries, meaning=chosen, is_key=is_key)
            if chosen:
                yield from self.options(value, chosen, scope)

    def scalar(self, written: Located, content: Accepts | Holds, scope: _Scope) -> Word:
        span, values = written.span, scope.values
        computing = () if scope is _NOTHING else SIZE_FUNCTIONS
        if content in _RESULTS or (isinstance(content, Accepts) and content.result):
            return Word(span, scope.results, literals=["prev"])
        if isinstance(content, Accepts):
            literals = content.words + (_FLAGS if content.scalar is bool else ())
            if content.fixed or written.value in content.words:
                return Word(span, literals=literals)
            return Word(span, values, (), literals, computing if content.scalar else ())
        if content in _EXPRESSIONS or content is Holds.INIT:
            return Word(span, values, functions=computing)
        if content is Holds.FORMULA:
            both = ChainMap(*scope.results.maps, dict(values))
            literals = ("prev", "batch", "training")
            return Word(span, both, (), literals, _TENSOR_FUNCTIONS)
        if content in (Holds.DEFAULT, Holds.ALLOWED):  # for a param that names a layer
            return Word(span, self.blocks)
        if content is Holds.FLAG:
            return Word(span, literals=_FLAGS)
        return Word(span, literals=LINTS if content is Holds.CODES else ())
