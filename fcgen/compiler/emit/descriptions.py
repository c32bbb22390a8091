"""Names and first lines for classes that the spec does not name or describe."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fcgen.compiler.analysis.casts import moves_values
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.forms import FORMS
from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.operands import Application
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.chosen import param_of
from fcgen.compiler.resolve.definitions import (
    CallDef,
    CustomDef,
    FormulaDef,
    GroupDef,
    LayerDef,
    StepDef,
    all_steps,
)
from fcgen.text import joined

_LONGEST_LINE = 78
_MOST_LISTED = 4
# The families of the layers that give a network its character, each with its word.
MAIN_FAMILIES = {
    Family.LINEAR: "Linear",
    Family.BILINEAR: "Bilinear",
    Family.CONVOLUTION: "Conv",
    Family.EMBEDDING: "Embedding",
    Family.RECURRENT: "Recurrent",
    Family.ATTENTION: "Attention",
}


def class_name(defined: StepDef, may_be_its_own: bool = True) -> str:
    """A name for the class of a formula, or of a repeat's passes.

    Pickles of whole models hold these names, so they must never change.
    """
    step, kind = defined.step, defined.step.entry.kind
    is_named = step.entry.name is not None and may_be_its_own
    if step.form == "formula":
        general = "formula" if kind == "expr" else kind
        return _camel_case(step.name if is_named else general).removesuffix("Blocks")
    if is_named:
        own = _camel_case(step.name)
        return own.removesuffix("Blocks").removesuffix("Block") + "Block"
    return "MLPBlock" if kind == "mlp" else "Block"


def clearer_name(defined: StepDef) -> str | None:
    """For a repeat whose own name is not made of words, such as `x0` or `emb_l`."""
    words = re.findall(r"[^\d_]+", defined.step.name)
    has_lone_letter = any(len(word) == 1 and word.isascii() for word in words)
    if defined.step.form == "formula" or not has_lone_letter:
        return None
    match _main_steps(list(filter(_class_of, all_steps([defined]))))[:1]:
        case [StepDef(made=LayerDef() as layer)] if layer.kind.family in MAIN_FAMILIES:
            return MAIN_FAMILIES[layer.kind.family] + "Block"
    return None


def first_line(unit: Unit, noun: str) -> str:
    """What the class is made of. `noun` is `block` or `network`."""
    if unit.role == "parallel":
        return "Modules side by side, on one input, to stand in an nn.Sequential."
    if unit.role == "formula":
        kind = unit.steps[0].step.entry.kind
        if kind in ("reshape", "permute"):
            return FORMS[kind].doc
        return f"{_what_it_does(unit)}, in an nn.Sequential."
    chain = " -> ".join(map(_class_of, unit.steps))
    if len(unit.steps) > 1 and len(chain) < _LONGEST_LINE and _is_chain(unit):
        return f"{chain}."
    steps = list(all_steps(unit.steps))
    modules = list(filter(_class_of, steps))
    if not modules and any(each.step.reuses for each in steps):
        return "Runs layers that it is given."
    if not modules:
        return f"{_what_it_does(unit)}."
    ending = _ending(unit)
    if len(modules) == 1 and all(each.step.form != "repeat" for each in steps):
        name = _class_of(modules[0])
        return f"One {name}{'' if name.endswith('Layer') else ' layer'}{ending}"
    classes = list(dict.fromkeys(map(_class_of, modules)))
    main = list(dict.fromkeys(map(_class_of, _main_steps(modules))))
    for listed in (classes, main, [*main[:2], "other"], [main[0], "other"]):
        line = f"A {noun} of {joined(listed, 'and')} layers{ending}"
        if len(listed) <= _MOST_LISTED and len(line) <= _LONGEST_LINE:
            break
    return line


def _camel_case(text: str) -> str:
    words = text.replace("mlp", "MLP").split("_")
    return "".join(word[:1].upper() + word[1:] for word in words)


def _class_of(defined: StepDef) -> str:
    """Empty for a step that makes no module, or only holds others."""
    match defined.made:
        case _ if defined.step.is_choice:
            return ""
        case _ if defined.step.form == "choice":
            return param_of(defined.step)
        case LayerDef(torch_class=name) | CustomDef(class_name=name):
            return name
        case CallDef(block=block):
            return block.name
    return ""


def _main_steps(modules: list[StepDef]) -> list[StepDef]:
    """The blocks and main layers; or else all modules."""
    return list(filter(_is_main, modules)) or modules


def _is_main(defined: StepDef) -> bool:
    if isinstance(defined.made, LayerDef):
        return defined.made.kind.family in MAIN_FAMILIES
    if isinstance(defined.made, GroupDef):  # For `layer: PARAM`, any choice counts.
        return any(map(_is_main, defined.made.steps))
    return True


def _is_chain(unit: Unit) -> bool:
    """Whether it is modules that always run, each on the result of the one before."""
    pairs = pairwise(each.step for each in unit.steps)
    return all(after.reads == before.gives for before, after in pairs) and all(
        _class_of(each) and each.when is True for each in unit.steps
    )


def _ending(unit: Unit) -> str:
    """The end of the first line: what there is besides modules."""
    if any(_family(each) is Family.ATTENTION for each in _applications(unit)):
        return ", with attention."
    first = next(iter(unit.inputs))
    # A layer on the input that may be left out is a shortcut, as in a ResNet.
    optional = (each.step for each in unit.steps if each.when is not True)
    shortcuts = {first, *(step.gives[0] for step in optional if step.reads == (first,))}
    for step in (each.step for each in unit.steps if each.when is not False):
        kind = step.entry.kind
        if kind == "residual" or (kind == "add" and shortcuts & set(step.reads)):
            return ", with a residual connection."
        if kind == "concat" and first in step.reads and step is unit.steps[-1].step:
            return ", concatenated with its input."
    return "."


def _what_it_does(unit: Unit) -> str:
    """For steps that are only formulas."""
    computing = [each for each in _applications(unit) if not moves_values(each)]
    names = [*dict.fromkeys(e.function for e in computing if e.function in FUNCTIONS)]
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED - 1 :] = ["more"]
    if names:
        return f"Applies {joined(names, 'and')}"
    return "Does arithmetic on its input" if computing else "Picks or rearranges values"


def _family(application: Application) -> Family | None:
    function = FUNCTIONS.get(application.function)
    return function.family if function else None


def _applications(unit: Unit) -> Iterator[Application]:
    """Every function and operator in its formulas, in the order that they run."""

    def within(made_by: Application | int) -> Iterator[Application]:
        if isinstance(made_by, Application):
            for each in made_by.tensors:
                yield from within(each.made_by)
            yield made_by

    for step in all_steps(unit.steps):
        if isinstance(step.made, FormulaDef):
            yield from within(step.made.made_by)
