"""The names that an author gives, as the compiler's plans have them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.resolve.names import result_name
from fcgen.compiler.resolve.plan import Plan, Step
from fcgen.compiler.resolve.signature import size_names

Identity = tuple[str, str, Span]


class Name(NamedTuple):
    word: str
    what: str  # such as "param" or "layer"
    span: Span  # where it is given; for an automatic name, the layer's kind
    doc: str = ""
    step: Step | None = None  # of a layer

    @property
    def identity(self) -> Identity:
        """The same in each spec that includes its file."""
        return self.word, self.what, self.span


Names = Mapping[str, Name]


def by_word(names: Iterable[Name]) -> dict[str, Name]:
    return {name.word: name for name in names}


def block_name(plan: Plan) -> Name:
    return Name(plan.name, "block", plan.source.name.span, plan.source.doc)


def layer_name(step: Step) -> Name:
    entry = step.entry
    span = entry.name.span if entry.name else entry.span
    return Name(step.name, "layer", span, entry.doc, step)


def params_of(plan: Plan) -> Names:
    names = []
    for word, param in plan.source.params.items():
        doc = f"{param.doc} {default_text(param.default.value)}".strip()
        names.append(Name(word, "param", param.name.span, doc))
    return by_word(names)


def sizes_of(plan: Plan) -> Names:
    sizes = size_names(plan.source).values()
    return by_word(Name(word, "size", span) for word, span in sizes)


def tensors_of(plan: Plan) -> Names:
    """What its first layer can read."""
    source = plan.source
    given = [(each.name, "input") for each in source.inputs]
    given += [(each.name, "tensor") for each in source.tensors]
    return by_word(Name(result_name(name), what, name.span) for name, what in given)


def fields_of(plan: Plan) -> Names:
    fields = plan.source.output_names
    return by_word(Name(word, "output", span) for word, span in fields)


def parts_of(name: Name) -> Names:
    """What may follow the name and a dot: outputs, collected results, inner layers."""
    step = name.step and (name.step.reuses or name.step)
    if step and step.body:
        inside = by_word(map(layer_name, step.body.steps))
        # A repeat gives the outputs of its one block, and the lists of inner loops.
        deeper = [p for each in inside.values() for p in parts_of(each).values()]
        return by_word(deeper) | inside
    if not (step and step.block):
        return {}
    plan = step.block
    inside = {**tensors_of(plan), **by_word(map(layer_name, plan.steps))}
    for output in plan.source.outputs:  # It may pass on one of an inner block's.
        inside |= by_word(list(follow(output.value.split("."), inside))[-1:])
    return {**inside, **fields_of(plan)}


def follow(parts: Sequence[str], names: Names) -> Iterator[Name]:
    """What each part of `encoder.mu` names, as far as that is known."""
    name = None
    for part in parts:
        name = (parts_of(name) if name else names).get(part)
        if name is None:
            return
        yield name


def default_text(value: object) -> str:
    return f"Default: `{as_written(value)}`."


def as_written(value: object) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(as_written, value))}]"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
