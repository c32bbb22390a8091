"""From traced models to a spec that compiles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from torch import nn

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.resolve.network import Network
from fcgen.importer.preparing import TracedModel
from fcgen.importer.record.graph import Unsupported
from fcgen.importer.write.entries import DraftBody, OptionValue
from fcgen.importer.write.layout import lay_out
from fcgen.importer.write.lowering import lower
from fcgen.importer.write.state import StateWriter
from fcgen.importer.write.writing import spec_data
from fcgen.runtime.loading import load_source
from fcgen.text import counted


class ModelDraft(NamedTuple):
    body: DraftBody
    arguments: Mapping[str, OptionValue]  # of the constructor
    notes: list[str]


class WrittenSpec(NamedTuple):
    text: str
    network: Network
    notes: list[str]  # on its lints

    def maker(self) -> Callable[..., nn.Module]:
        source = render(self.network, "import")
        maker: Callable[..., nn.Module] = load_source(source, self.network.name)
        return maker


def draft_model(
    traced: TracedModel,
    arguments: Mapping[str, OptionValue],
    opaque: Collection[nn.Module],
) -> ModelDraft:
    """`opaque` has the submodules to write as `module:`."""
    model = traced.constructed.model.train()
    kept_in_eval = {each for each in model.modules() if not each.training}
    state = StateWriter(traced.constructed, kept_in_eval)
    body = lower(traced.trace, state, opaque)
    notes = []
    if lost := [key for key, x in model.named_parameters() if id(x) in state.lost]:
        notes.append(
            f"the spec starts {counted(len(lost), 'parameter')} differently, such as "
            f"{lost[0]}: set init before training from scratch"
        )
    return ModelDraft(body, arguments, notes)


def write_spec(
    traced: TracedModel, drafts: Sequence[ModelDraft], params: Sequence[str] = ()
) -> WrittenSpec:
    """The first draft is the traced model's, and the others have other `params`."""
    columns = {name: tuple(each.arguments[name] for each in drafts) for name in params}
    bodies = [each.body.copy() for each in drafts]
    name, inputs = traced.constructed.name, traced.samples.inputs
    return _compile(spec_data(bodies, columns, name, inputs, traced.output_names))


def _compile(data: dict[str, OptionValue]) -> WrittenSpec:
    """A lint that fails goes under `ignore`: the spec only says what the model does."""
    ignored: dict[str, Unsupported] = {}
    while True:
        lines = lay_out(data | ({"ignore": list(ignored)} if ignored else {}))
        text = "".join(f"{line}\n" for line, _ in lines)
        compilation = compile_bytes(text.encode(), "spec")
        diagnostics, network = compilation.diagnostics, compilation.network
        if network:
            break
        first = next(each for each in diagnostics if each.severity == "error")
        # Only a lint goes away when it is ignored.
        if first.code in ignored or (ignored and first.line == len(lines)):
            raise ignored.get(first.code) or ignored.popitem()[1]
        entry = lines[min(first.line, len(lines)) - 1][1]
        error = ignored[first.code] = Unsupported(first.message)
        if entry:
            error.call_site, error.modules = entry.call_site, entry.modules
    if not network.has_custom_modules:
        text += f"expect: {{parameters: {network.parameter_count()}}}\n"
    notes = [f"the spec ignores {code}: {why.reason}" for code, why in ignored.items()]
    notes += [f"line {each.line}, {each.code}: {each.message}" for each in diagnostics]
    return WrittenSpec(text, network, list(dict.fromkeys(notes)))
