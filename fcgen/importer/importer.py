"""The steps of an import, and what is tried when one of them fails."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal, UsageError
from fcgen.importer.checking import check_keys, check_outputs
from fcgen.importer.record.construction import Constructed, construct
from fcgen.importer.record.failures import located, running
from fcgen.importer.record.graph import (
    CallSite,
    ModuleTrace,
    Unsupported,
)
from fcgen.importer.record.layers import kind_of
from fcgen.importer.record.recording import record
from fcgen.importer.record.samples import Samples, parse_inputs
from fcgen.importer.write.custom import custom_options
from fcgen.importer.write.grouping import group_containers
from fcgen.importer.write.layout import lay_out
from fcgen.importer.write.lowering import lower
from fcgen.importer.write.simplifying import simplify
from fcgen.importer.write.state import StateWriter
from fcgen.importer.write.writing import spec_data
from fcgen.runtime import torch_internals
from fcgen.runtime.loading import load_source
from fcgen.text import counted

_INPUT_HELP = "check --input: it gives one sample's sizes, without the batch"
_DOUBLED = "give each free size a value that may also be doubled"


class Imported(NamedTuple):
    name: str
    text: str
    notes: list[str]  # what the user should know about the spec


def import_model(
    target: str, inputs: Sequence[str], arguments: Mapping[str, Any] | None = None
) -> Imported:
    """The checked spec of `package.module:Class`. This runs the module's code."""
    if not torch_internals.available("import"):
        raise Refusal(
            f"torch {torch.__version__} does not tell fcgen which tensors change in place",
            "upgrade fcgen, or import the model with an older torch",
        )
    shapes = parse_inputs(inputs)
    with torch.random.fork_rng(devices=[]):
        constructed = construct(target, arguments or {})
        model, samples = constructed.model, Samples(shapes, constructed.model)
        _check_forward(constructed, len(shapes))
        with running(f"running {constructed.name}", _INPUT_HELP), torch.no_grad():
            if any(
                map(nn.parameter.is_lazy, model.state_dict(keep_vars=True).values())
            ):
                model.eval()(*samples.draw(2))
        help = f"{_INPUT_HELP}; {_DOUBLED}" if samples.free else _INPUT_HELP
        with running(f"running {constructed.name}", help):
            trace, result, _ = record(model, samples)
        notes = _check_result(constructed, result)
        del result
        for each in trace.walk():
            simplify(each)
        for each in list(trace.walk()):
            group_containers(each)
        return _write_checked(constructed, trace, samples, notes)


def _check_forward(constructed: Constructed, count: int) -> None:
    model = constructed.model
    for each in model.modules():
        is_scripted = isinstance(each, torch.jit.ScriptModule)
        if is_scripted or torch_internals.is_compiled_wrapper(each):
            help = "import the model as it is before torch.compile or torch.jit"
            raise Refusal(f"{constructed.name} is compiled, in whole or in part", help)
    if type(model).forward is nn.Module.forward and "forward" not in vars(model):
        help = "import a subclass whose forward calls its parts and returns tensors"
        raise Refusal(f"{constructed.name} has no forward", help)
    if kind_of(model):
        help = "import a module that holds it, such as an nn.Sequential"
        raise Refusal(
            f"{constructed.name} is a single layer, whose keys no spec has", help
        )
    try:
        inspect.signature(model.forward).bind(*range(count))
    except TypeError as error:
        message = f"forward cannot take {counted(count, 'input')}: {error}"
        raise UsageError(
            message, "give --input once for each tensor, in order"
        ) from None


def _check_result(constructed: Constructed, result: Any) -> list[str]:
    if isinstance(result, Tensor):
        return []
    several = result if isinstance(result, tuple | list) else ()
    if len(several) > 1 and all(isinstance(each, Tensor) for each in several):
        note = f"forward now returns a plain tuple, not a {type(result).__name__}"
        return [] if type(result) is tuple else [note]
    message = "a spec returns one tensor or a tuple of several, and forward does not"
    help = "import a subclass whose forward returns only the tensors"
    raise Refusal(located(message, _forward_site(constructed.model)), help)


def _write_checked(
    constructed: Constructed, trace: ModuleTrace, samples: Samples, notes: list[str]
) -> Imported:
    """Write the spec, with `module:` for one more class each time that fails."""
    paths = {module: path for path, module in constructed.model.named_modules()}
    module_calls = [call for each in trace.walk() for call in each.calls if call.trace]
    possible = {call.module for call in module_calls}
    possible -= {call.module for call in module_calls if custom_options(call) is None}
    opaque: dict[nn.Module, Unsupported] = {}
    constructed.model.train()
    kept_in_eval = {each for each in constructed.model.modules() if not each.training}
    while True:
        state = StateWriter(constructed.inits, kept_in_eval)
        try:
            data = spec_data(
                lower(trace, state, opaque), constructed.name, samples.inputs
            )
            text, network, warnings = _compile(data)
            with running("constructing the imported model"):
                rebuilt = load_source(render(network, "import"), network.name)()
            check_keys(constructed.model, rebuilt)
            with running(
                f"running {constructed.name}", _DOUBLED if samples.free else ""
            ):
                check_outputs(constructed.model, rebuilt, samples)
            break
        except Unsupported as error:
            stand_ins = (m for m in error.modules if m in possible and m not in opaque)
            if (module := next(stand_ins, None)) is None:
                # If standing in for a module failed too, its own fault says more.
                cause = next((opaque[m] for m in error.modules if m in opaque), error)
                raise _refusal(cause, constructed.model, paths) from None
            opaque[module] = error
    kept = {type(m).__name__: error for m, error in reversed(opaque.items())}
    for name, why in kept.items():
        notes.append(
            located(f"{name} stays your own class: {why.reason}", why.call_site)
        )
    if lost := [
        k for k, v in constructed.model.named_parameters() if id(v) in state.lost
    ]:
        notes.append(
            f"the spec starts {counted(len(lost), 'parameter')} differently, such as "
            f"{lost[0]}: set init before training from scratch"
        )
    return Imported(network.name, text, notes + warnings)


def _compile(data: dict[str, Any]) -> tuple[str, Network, list[str]]:
    """A lint that fails goes under `ignore`: the spec only says what the model does."""
    lifted: dict[str, Unsupported] = {}
    while True:
        lines = lay_out(data | ({"ignore": list(lifted)} if lifted else {}))
        text = "".join(f"{line}\n" for line, _ in lines)
        diagnostics, network, *_ = compile_bytes(text.encode(), "spec")
        if network:
            break
        first = next(each for each in diagnostics if each.severity == "error")
        # Only a lint goes away when it is ignored.
        if first.code in lifted or (lifted and first.line == len(lines)):
            raise lifted.get(first.code) or lifted.popitem()[1]
        entry = lines[min(first.line, len(lines)) - 1][1]
        error = lifted[first.code] = Unsupported(first.message)
        if entry:
            error.call_site, error.modules = entry.call_site, list(entry.modules)
    if not network.has_custom_modules:
        text += f"expect: {{parameters: {network.parameter_count()}}}\n"
    notes = [f"the spec ignores {code}: {why.reason}" for code, why in lifted.items()]
    notes += [f"line {each.line}, {each.code}: {each.message}" for each in diagnostics]
    return text, network, list(dict.fromkeys(notes))


def _forward_site(module: nn.Module) -> CallSite | None:
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    is_own = code and not type(module).forward.__module__.startswith("torch.")
    return CallSite(code.co_filename, code.co_firstlineno) if code and is_own else None


def _refusal(
    error: Unsupported, model: nn.Module, paths: dict[nn.Module, str]
) -> Refusal:
    module = error.modules[0] if error.modules else model
    what = paths.get(module) or type(module).__name__
    help = error.help or (
        "move this into a submodule that takes plain arguments and gives one tensor, "
        "which the spec can then name with `module:`"
    )
    call_site = error.call_site or _forward_site(module)
    return Refusal(located(f"cannot import {what}: {error.reason}", call_site), help)
