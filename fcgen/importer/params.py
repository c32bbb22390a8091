"""Keeping the constructor's arguments as params.

The model is drafted again at other values of each, and expressions are fitted to what
changes. The spec is then held against the class at values that no draft had.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import nn

from fcgen.errors import Refusal
from fcgen.importer.checking import check_computed, check_keys, check_outputs_once
from fcgen.importer.drafting import ModelDraft, WrittenSpec, draft_model, write_spec
from fcgen.importer.preparing import TracedModel, runnable, trace_model
from fcgen.importer.record.construction import Constructed, construct
from fcgen.importer.record.failures import running
from fcgen.importer.record.graph import Unsupported, leaves
from fcgen.importer.record.samples import ExampleInput, Samples
from fcgen.importer.write.entries import OptionValue

_MOST_CORRECTIONS = 3
_LARGEST_COUNT = 16  # A larger integer is taken for a size.


class _Variation(NamedTuple):
    """Other values for some arguments, and inputs that the model then takes."""

    changes: Mapping[str, OptionValue]
    inputs: Sequence[ExampleInput]
    is_edge: bool = False


class ParamSearch:
    def __init__(
        self,
        target: str,
        traced: TracedModel,
        draft: ModelDraft,
        opaque: Collection[nn.Module],
    ) -> None:
        self.target, self.traced, self.draft = target, traced, draft
        self.opaque_classes = {type(each) for each in opaque}
        self.fixed: dict[str, str] = {}  # why each argument is no param
        self._drafts: dict[str, list[ModelDraft]] = {}
        self._drafted: dict[str, _Variation] = {}  # the first for each argument
        self._held_out: dict[str, list[_Variation]] = {}
        self._sizing_inputs: set[str] = set()  # arguments that an input must follow

    def best_spec(self) -> WrittenSpec | None:
        """The spec with as many params as bear out, or None if none does."""
        for name in self.draft.arguments:
            try:
                self._explore(name)
            except Unsupported as error:
                self.fixed[name] = error.reason
        names = [name for name in self.draft.arguments if name not in self.fixed]
        try:
            return self._checked_spec(names, names) if names else None
        except Unsupported:
            pass  # Find which of them are to blame.
        best, kept = None, list[str]()
        for name in names:
            try:
                best = self._checked_spec([*kept, name], [name])
                kept.append(name)
            except Unsupported as error:
                self.fixed[name] = error.reason
        return best

    def _explore(self, name: str) -> None:
        value = self.draft.arguments[name]
        others, edges = _other_values(value)
        if type(value) is int:
            # A class may leave out a projection between equal sizes.
            sizes = {x for x in leaves(dict(self.draft.arguments)) if type(x) is int}
            edges += sorted(x for x in sizes - {*edges} if 1 < x < value)[-3:]
        if not others:
            raise Unsupported("only numbers, flags and lists of numbers become params")
        if self._sizes_an_input(name):
            self._sizing_inputs.add(name)
        accepted, count = self._accepted(name, others), 3 if type(value) is tuple else 2
        drafts, variations = [], []
        for variation, constructed in islice(accepted, count):
            drafts.append(self._draft_of(variation, constructed))
            variations.append(variation)
        if not drafts:
            raise Unsupported("the model did not run with any other value")
        self._drafts[name], self._drafted[name] = drafts, variations[0]
        self._held_out[name] = [
            next((variation for variation, _ in accepted), variations[-1]),
            *(each._replace(is_edge=True) for each, _ in self._accepted(name, edges)),
        ]

    def _sizes_an_input(self, name: str) -> bool:
        """A table of positions takes any shorter input, so only halving it tells."""
        value, given = self.draft.arguments[name], self.traced.samples.inputs
        if type(value) is not int or not any(value in each.shape for each in given):
            return False
        halved = self._accepted(name, [value // 2])
        return any(variation.inputs != given for variation, _ in halved)

    def _accepted(
        self, name: str, values: Sequence[OptionValue]
    ) -> Iterator[tuple[_Variation, Constructed]]:
        """The model at each of the values that it runs with."""
        given = self.draft.arguments
        for value in values:
            try:
                constructed = self._construct({name: value})
            except Refusal:
                continue
            inputs_to_try = list(
                _resized(self.traced.samples.inputs, given[name], value)
            )
            if name in self._sizing_inputs:
                del inputs_to_try[0]
            for inputs in inputs_to_try:
                try:
                    runnable(constructed, inputs)
                except Refusal:
                    continue
                yield _Variation({name: value}, inputs), constructed
                break

    def _draft_of(self, variation: _Variation, constructed: Constructed) -> ModelDraft:
        model = constructed.model
        opaque = {each for each in model.modules() if type(each) in self.opaque_classes}
        arguments = {**self.draft.arguments, **variation.changes}
        try:
            draft = draft_model(
                trace_model(constructed, variation.inputs), arguments, opaque
            )
        except (Refusal, Unsupported) as error:
            raise _failure(variation, error) from None
        # A draft holds on to its modules, and has no more need of their weights.
        shared = set(self.traced.constructed.model.parameters())
        for parameter in set(model.parameters()) - shared:
            parameter.data = torch.empty(0)
        return draft

    def _checked_spec(self, names: list[str], new: list[str]) -> WrittenSpec:
        """The spec with these params, checked at the other values of the `new` ones."""
        variations = [each for name in new for each in self._held_out[name]]
        if len(names) > 1:
            variations.append(self._all_at_once(names))
        drafts = [self.draft, *(each for name in names for each in self._drafts[name])]
        corrections: list[_Variation] = []
        while True:
            spec = write_spec(self.traced, drafts, names)
            if not (failure := self._first_failure(spec, variations)):
                return spec
            # The values at which it fails show what the drafts so far did not.
            variation, error = failure
            if variation in corrections or len(corrections) == _MOST_CORRECTIONS:
                raise error
            corrections.append(variation)
            try:
                drafts.append(
                    self._draft_of(variation, self._construct(variation.changes))
                )
                write_spec(self.traced, drafts, names)
            except Unsupported:
                raise error from None

    def _first_failure(
        self, spec: WrittenSpec, variations: Sequence[_Variation]
    ) -> tuple[_Variation, Unsupported] | None:
        for variation in (_Variation({}, self.traced.samples.inputs), *variations):
            try:
                constructed = self._construct(variation.changes)
                samples = runnable(constructed, variation.inputs)
            except Refusal:
                continue  # Values that each suit it alone may not suit it together.
            try:
                _check(spec, constructed, samples, variation)
            except Unsupported as error:
                return variation, error
        return None

    def _construct(self, changes: Mapping[str, OptionValue]) -> Constructed:
        return construct(self.target, {**self.draft.arguments, **changes})

    def _all_at_once(self, names: Sequence[str]) -> _Variation:
        changes: dict[str, OptionValue] = {}
        inputs = list(given := self.traced.samples.inputs)
        for name in names:
            changes |= self._drafted[name].changes
            for number, changed in enumerate(self._drafted[name].inputs):
                sizes = zip(
                    inputs[number].shape,
                    changed.shape,
                    given[number].shape,
                    strict=True,
                )
                shape = tuple(size * new // old for size, new, old in sizes)
                inputs[number] = changed._replace(shape=shape)
        return _Variation(changes, inputs)


def _check(
    spec: WrittenSpec, original: Constructed, samples: Samples, variation: _Variation
) -> None:
    try:
        with running("the spec"):
            try:
                rebuilt = spec.maker()(**variation.changes)
            except ValueError:
                if variation.is_edge:
                    return  # To refuse such a value gives no wrong result.
                raise
            check_keys(original.model, rebuilt)
            check_computed(original, rebuilt)
            check_outputs_once(original.model, rebuilt, samples)
    except (Refusal, Unsupported) as error:
        raise _failure(variation, error) from None


def _failure(variation: _Variation, error: Refusal | Unsupported) -> Unsupported:
    reason = error.reason if isinstance(error, Unsupported) else error.message
    values = ", ".join(f"{name}={value}" for name, value in variation.changes.items())
    return Unsupported(f"with {values or 'it as one'}, {reason}")


def _other_values(value: OptionValue) -> tuple[list[OptionValue], list[OptionValue]]:
    """Ordinary values to try, in order, and those at which classes make exceptions."""
    others: list[OptionValue]
    edges: list[OptionValue] = []
    match value:
        case bool():
            others = [not value]
        case 0:  # which may be a rate or a count
            others = [0.1, 0.2, 0.3, 1, 2, 3]
        case float():
            others = [round(value * each, 12) for each in (0.5, 0.75, 0.25, 2)]
            edges = [0.0]
        case int() if abs(value) <= _LARGEST_COUNT:
            others = [value + 2, value + 1, 2 * value, value + 4, 3 * value, 4 * value]
            edges = [1, max(1, value - 1)]
        case int():
            others = [value // 2, value * 3 // 2, value * 3 // 4, 2 * value, 3 * value]
        case [*items] if items and all(type(x) in (int, float) for x in items):
            longer = [*items, items[-1], items[-1]]
            others = [
                _scaled(items, 0),
                _scaled(longer[:-1], 1),
                _scaled(longer, 2),
                _scaled(items, 2),
                _scaled(items, 1),
                tuple(longer[:-1]),
            ]
            edges = [tuple(items[:-1] or items), (items[0],) * len(items)]
        case _:
            others = []
    others = [each for each in dict.fromkeys(others) if each != value]
    return others, [e for e in dict.fromkeys(edges) if e != value and e not in others]


def _scaled(items: Sequence[float], shift: int) -> tuple[float, ...]:
    """Each by another factor than its neighbours, so that they can be told apart."""
    factors = [(i + shift) % 3 + 1 for i in range(1, len(items) + 1)]
    return tuple(
        x * factor if type(x) is int else round(x / factor, 6)
        for x, factor in zip(items, factors, strict=True)
    )


def _resized(
    inputs: Sequence[ExampleInput], old: OptionValue, new: OptionValue
) -> Iterator[Sequence[ExampleInput]]:
    """The inputs as given, and then with the sizes that may follow from the argument."""
    yield inputs
    measures = [(old, new)]
    if type(old) is tuple:
        measures = [(len(old), len(new)), (old[0], new[0])]
    for was, now in measures:
        if type(was) is not int or type(now) is not int or was < 1 or now < 1:
            continue
        sizes = {
            (number, axis): size
            for number, each in enumerate(inputs)
            for axis, size in enumerate(each.shape)
            if size % was == 0
        }
        equal = tuple(place for place in sizes if sizes[place] == was)
        for places in dict.fromkeys(
            [equal, *((each,) for each in sizes), tuple(sizes)]
        ):
            yield [
                each._replace(
                    shape=tuple(
                        size // was * now if (number, axis) in places else size
                        for axis, size in enumerate(each.shape)
                    )
                )
                for number, each in enumerate(inputs)
            ]
