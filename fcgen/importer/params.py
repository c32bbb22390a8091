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
from fcgen.importer.record.graph import Unsupported
from fcgen.importer.record.samples import Samples
from fcgen.importer.variations import Variation, combined, other_values, resized
from fcgen.importer.write.entries import OptionValue

_MOST_CORRECTIONS = 3


class _Explored(NamedTuple):
    """What other values of one argument gave."""

    drafts: list[ModelDraft]
    first: Variation  # that of the first draft
    held_out: list[Variation]  # to check the spec at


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
        self._explored: dict[str, _Explored] = {}

    def best_spec(self) -> WrittenSpec | None:
        """The spec with as many params as bear out, or None if none does."""
        for name in self.draft.arguments:
            try:
                self._explored[name] = self._explore(name)
            except Unsupported as error:
                self.fixed[name] = error.reason
        names = list(self._explored)
        try:
            return self._checked_spec(names, names) if names else None
        except Unsupported:
            pass  # Find which of them are to blame.
        kept: list[str] = []
        for name in names:
            try:
                self._checked_spec([*kept, name], [name])
                kept.append(name)
            except Unsupported as error:
                self.fixed[name] = error.reason
        # Each param may have changed the expressions of those before it.
        while kept:
            try:
                return self._checked_spec(kept, kept)
            except Unsupported as error:
                self.fixed[kept.pop()] = error.reason
        return None

    def tried(self) -> list[str]:
        """How far the values of each param went. A flag has no others."""
        ranges = []
        for name, explored in self._explored.items():
            values = [each.arguments[name] for each in (self.draft, *explored.drafts)]
            values += [each.changes[name] for each in explored.held_out]
            if name in self.fixed or type(values[0]) is bool:
                continue
            if type(values[0]) is tuple:
                name, values = f"len({name})", [len(each) for each in values]
            ranges.append(f"{name} from {min(values)} to {max(values)}")
        return ranges

    def _explore(self, name: str) -> _Explored:
        value = self.draft.arguments[name]
        others, edges = other_values(value, self.draft.arguments)
        if not others:
            raise Unsupported("only numbers, flags and lists of numbers become params")
        must_resize = self._sizes_an_input(name)
        accepted = self._accepted(name, others, must_resize)
        drafted, drafts = [], []
        for variation, model in islice(accepted, 3 if type(value) is tuple else 2):
            drafted.append(variation)
            drafts.append(self._draft_of(variation, model))
        if not drafts:
            raise Unsupported("the model did not run with any other value")
        held_out = [next((variation for variation, _ in accepted), drafted[-1])]
        for variation, _ in self._accepted(name, edges, must_resize):
            held_out.append(variation._replace(is_edge=True))
        return _Explored(drafts, drafted[0], held_out)

    def _sizes_an_input(self, name: str) -> bool:
        """A table of positions takes any shorter input, so only halving it tells."""
        value, given = self.draft.arguments[name], self.traced.samples.inputs
        if type(value) is not int or not any(value in each.shape for each in given):
            return False
        halved = self._accepted(name, [value // 2], must_resize=False)
        return any(variation.inputs != given for variation, _ in halved)

    def _accepted(
        self, name: str, values: Sequence[OptionValue], must_resize: bool
    ) -> Iterator[tuple[Variation, Constructed]]:
        """The model at each of the values that it runs with."""
        given = self.traced.samples.inputs
        for value in values:
            try:
                constructed = self._construct({name: value})
            except Refusal:
                continue
            choices = [given, *resized(given, self.draft.arguments[name], value)]
            for inputs in choices[1:] if must_resize else choices:
                try:
                    runnable(constructed, inputs)
                except Refusal:
                    continue
                yield Variation({name: value}, inputs), constructed
                break

    def _draft_of(self, variation: Variation, constructed: Constructed) -> ModelDraft:
        model = constructed.model
        opaque = {each for each in model.modules() if type(each) in self.opaque_classes}
        arguments = {**self.draft.arguments, **variation.changes}
        try:
            traced = trace_model(constructed, variation.inputs)
            draft = draft_model(traced, arguments, opaque)
        except (Refusal, Unsupported) as error:
            raise _failure(variation, error) from None
        # A draft holds on to its modules, and has no more need of their weights.
        shared = set(self.traced.constructed.model.parameters())
        for parameter in set(model.parameters()) - shared:
            parameter.data = torch.empty(0)
        return draft

    def _checked_spec(self, names: list[str], new: list[str]) -> WrittenSpec:
        """The spec with these params, checked at the other values of the `new` ones."""
        given, explored = self.traced.samples.inputs, [self._explored[n] for n in names]
        variations = [Variation({}, given)]
        variations += [each for name in new for each in self._explored[name].held_out]
        if len(names) > 1:
            variations.append(combined([each.first for each in explored], given))
        drafts = [self.draft, *(draft for each in explored for draft in each.drafts)]
        spec, known = write_spec(self.traced, drafts, names), len(drafts)
        corrections: list[Variation] = []
        while failure := self._first_failure(spec, variations):
            # The values at which it fails show what the drafts so far did not.
            variation, error = failure
            if variation in corrections or len(corrections) == _MOST_CORRECTIONS:
                raise error
            corrections.append(variation)
            try:
                constructed = self._construct(variation.changes)
                drafts.append(self._draft_of(variation, constructed))
                spec = write_spec(self.traced, drafts, names)
            except Unsupported:
                raise error from None
        explored[-1].drafts.extend(drafts[known:])  # for specs with further params
        return spec

    def _first_failure(
        self, spec: WrittenSpec, variations: Sequence[Variation]
    ) -> tuple[Variation, Unsupported] | None:
        for variation in variations:
            try:
                constructed = self._construct(variation.changes)
                samples = runnable(constructed, variation.inputs)
            except Refusal:
                continue  # Values that each suit it alone may not suit it together.
            try:
                with running("the spec"):
                    _check(spec, constructed, samples, variation)
            except (Refusal, Unsupported) as error:
                return variation, _failure(variation, error)
        return None

    def _construct(self, changes: Mapping[str, OptionValue]) -> Constructed:
        return construct(self.target, {**self.draft.arguments, **changes})


def _check(
    spec: WrittenSpec, original: Constructed, samples: Samples, variation: Variation
) -> None:
    try:
        rebuilt = spec.maker()(**variation.changes)
    except ValueError:
        if variation.is_edge:
            return  # To refuse such a value gives no wrong result.
        raise
    check_keys(original.model, rebuilt)
    check_computed(original, rebuilt)
    check_outputs_once(original.model, rebuilt, samples)


def _failure(variation: Variation, error: Refusal | Unsupported) -> Unsupported:
    reason = error.reason if isinstance(error, Unsupported) else error.message
    values = ", ".join(f"{name}={value}" for name, value in variation.changes.items())
    return Unsupported(f"with {values or 'it as one'}, {reason}")
