"""From the name of a model to a trace of it that is ready to be lowered."""

import inspect
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fcgen.errors import Refusal, UsageError
from fcgen.importer.record.construction import Constructed
from fcgen.importer.record.failures import forward_site, located, running
from fcgen.importer.record.graph import ModuleTrace, Passed
from fcgen.importer.record.layers import kind_of
from fcgen.importer.record.recording import record
from fcgen.importer.record.samples import ExampleInput, Samples
from fcgen.importer.write.grouping import group_containers
from fcgen.importer.write.naming import is_allowed
from fcgen.importer.write.pruning import drop_unread_results
from fcgen.importer.write.simplifying import simplify
from fcgen.runtime import torch_internals
from fcgen.text import counted

DOUBLED_HELP = "give each free size a value that may also be doubled"


class TracedModel(NamedTuple):
    constructed: Constructed
    samples: Samples
    trace: ModuleTrace
    output_names: list[str]  # if forward gives a named tuple or a dict
    notes: list[str]  # on what the trace leaves out


def runnable(constructed: Constructed, inputs: Sequence[ExampleInput]) -> Samples:
    """Run the model once, which also gives lazy layers their weights."""
    model, samples = constructed.model, Samples(inputs, constructed.model)
    with running(f"running {constructed.name}", _input_help(inputs)), torch.no_grad():
        model.eval()(*samples.draw(2))
    return samples


def trace_model(
    constructed: Constructed, inputs: Sequence[ExampleInput]
) -> TracedModel:
    model, samples = constructed.model, Samples(inputs, constructed.model)
    _check_forward(constructed, len(inputs))
    if any(map(nn.parameter.is_lazy, model.state_dict(keep_vars=True).values())):
        runnable(constructed, inputs)
    with running(f"running {constructed.name}", _input_help(inputs)):
        trace, result, _ = record(model, samples)
    output_names, notes = _output_names(model, result)
    drop_unread_results(trace)
    for each in trace.walk():
        simplify(each)
        notes += [located(f"the spec lacks {x}", site) for x, site in each.left_out]
    for each in list(trace.walk()):
        group_containers(each)
    return TracedModel(constructed, samples, trace, output_names, notes)


def _input_help(inputs: Sequence[ExampleInput]) -> str:
    help = "check --input: it gives one sample's sizes, without the batch"
    if any(each.dtype.startswith("int") and not each.integers for each in inputs):
        help += "; give integers their range, as in --input 16:int64:0..99"
    if any(name for each in inputs for name in each.free):
        help += f"; {DOUBLED_HELP}"
    return help


def _check_forward(constructed: Constructed, count: int) -> None:
    model, name = constructed.model, constructed.name
    for each in model.modules():
        is_scripted = isinstance(each, torch.jit.ScriptModule)
        if is_scripted or torch_internals.is_compiled_wrapper(each):
            help = "import the model as it is before torch.compile or torch.jit"
            raise Refusal(f"{name} is compiled, in whole or in part", help)
    if type(model).forward is nn.Module.forward and "forward" not in vars(model):
        help = "import a subclass whose forward calls its parts and returns tensors"
        raise Refusal(f"{name} has no forward", help)
    if kind_of(model):
        help = "import a module that holds it, such as an nn.Sequential"
        raise Refusal(f"{name} is a single layer, whose keys no spec has", help)
    try:
        inspect.signature(model.forward).bind(*range(count))
    except TypeError as error:
        message = f"forward cannot take {counted(count, 'input')}: {error}"
        help = "give --input once for each tensor, in order"
        raise UsageError(message, help) from None


def _output_names(model: nn.Module, result: Passed) -> tuple[list[str], list[str]]:
    """Those that the spec keeps, and a note if its result differs in form."""
    if isinstance(result, Tensor):
        return [], []
    named = result._asdict() if hasattr(result, "_asdict") else result
    if not isinstance(named, dict):
        named = dict(enumerate(named)) if isinstance(named, tuple | list) else {}
    keys = [key for key in named if named[key] is not None]
    if not keys or not all(isinstance(named[key], Tensor) for key in keys):
        message = (
            "a spec returns tensors, alone or in a flat tuple, and forward does not"
        )
        help = "import a subclass whose forward returns only the tensors"
        raise Refusal(located(message, forward_site(model)), help)
    names, form = [], "a tuple" if len(keys) > 1 else "one tensor"
    if all(isinstance(key, str) and is_allowed(key) for key in keys):
        names, form = keys, "a named tuple"
    if len(keys) < len(named):
        return names, [
            f"forward now returns {form}, without the results that were None"
        ]
    if isinstance(result, tuple) and form != "one tensor":
        return names, []
    return names, [f"forward now returns {form}, not a {type(result).__name__}"]
