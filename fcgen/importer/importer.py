"""The steps of an import, and what is tried when one of them fails."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from typing import NamedTuple

import torch
from torch import nn

from fcgen.errors import Refusal
from fcgen.importer.checking import (
    check_computed,
    check_keys,
    check_outputs,
    precision_notes,
)
from fcgen.importer.drafting import ModelDraft, WrittenSpec, draft_model, write_spec
from fcgen.importer.omissions import attributes, omission_notes
from fcgen.importer.params import ParamSearch
from fcgen.importer.preparing import DOUBLED_HELP, TracedModel, trace_model
from fcgen.importer.record.construction import construct
from fcgen.importer.record.failures import forward_site, located, running
from fcgen.importer.record.graph import Passed, Unsupported
from fcgen.importer.record.samples import parse_inputs
from fcgen.importer.write.custom import custom_options
from fcgen.runtime import torch_internals


class Imported(NamedTuple):
    name: str
    text: str
    notes: list[str]  # what the user should know about the spec
    tried: list[str]  # the range of each param's values


def import_model(
    target: str, inputs: Sequence[str], arguments: Mapping[str, Passed] | None = None
) -> Imported:
    """The checked spec of `package.module:Class`. This runs the module's code."""
    if not torch_internals.available("import"):
        raise Refusal(
            f"torch {torch.__version__} does not tell fcgen which tensors change in place",
            "upgrade fcgen, or import the model with an older torch",
        )
    shapes = parse_inputs(inputs)
    given = arguments or {}
    with torch.random.fork_rng(devices=[]):
        constructed = construct(target, given)
        before = attributes(constructed.model)
        traced = trace_model(constructed, shapes)
        opaque: dict[nn.Module, Unsupported] = {}
        draft, spec, notes = _write_checked(traced, given, opaque)
        search = ParamSearch(target, traced, draft, opaque)
        with redirect_stderr(io.StringIO()):  # The model has printed all this once.
            spec = search.best_spec() or spec
    kept = {type(module).__name__: why for module, why in reversed(opaque.items())}
    notes = [
        *(
            located(f"{name} stays your own class: {why.reason}", why.call_site)
            for name, why in kept.items()
        ),
        *(f"{name} is no param: {why}" for name, why in search.fixed.items()),
        *omission_notes(traced.trace, opaque, before),
        *traced.notes,
        *draft.notes,
        *notes,
        *spec.notes,
    ]
    return Imported(
        spec.network.name, spec.text, list(dict.fromkeys(notes)), search.tried()
    )


def _write_checked(
    traced: TracedModel,
    arguments: Mapping[str, Passed],
    opaque: dict[nn.Module, Unsupported],
) -> tuple[ModelDraft, WrittenSpec, list[str]]:
    """Write the spec without params. Each time that fails, one more submodule goes into
    `opaque` with the reason, to be written as `module:`."""
    model, samples = traced.constructed.model, traced.samples
    calls = [call for each in traced.trace.walk() for call in each.calls if call.trace]
    possible = {call.module for call in calls}
    possible -= {call.module for call in calls if custom_options(call) is None}
    while True:
        try:
            draft = draft_model(traced, arguments, opaque)
            spec = write_spec(traced, [draft])
            with running("constructing the imported model"):
                rebuilt = spec.maker()()
            notes = check_keys(model, rebuilt)
            check_computed(traced.constructed, rebuilt)
            help = DOUBLED_HELP if samples.free else ""
            with running(f"running {traced.constructed.name}", help):
                check_outputs(model, rebuilt, samples)
                return draft, spec, notes + precision_notes(model, rebuilt, samples)
        except Unsupported as error:
            stand_ins = (m for m in error.modules if m in possible and m not in opaque)
            if (module := next(stand_ins, None)) is None:
                # If standing in for a module failed too, its own fault says more.
                cause = next((opaque[m] for m in error.modules if m in opaque), error)
                raise _refusal(cause, model) from None
            opaque[module] = error


def _refusal(error: Unsupported, model: nn.Module) -> Refusal:
    module = error.modules[0] if error.modules else model
    paths = {each: path for path, each in model.named_modules()}
    what = paths.get(module) or type(module).__name__
    help = error.help or (
        "move this into a submodule that takes plain arguments and gives one tensor, "
        "which the spec can then name with `module:`"
    )
    call_site = error.call_site or forward_site(module)
    return Refusal(located(f"cannot import {what}: {error.reason}", call_site), help)
