"""Optional inputs, and the steps that run only when they are given."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from fcgen.compiler.diagnostics import Findings, Problem, Span
from fcgen.compiler.read.spec import Block, Given
from fcgen.compiler.resolve.namespace import Namespace, not_a_chain
from fcgen.compiler.resolve.plan import Plan, Ref, Step
from fcgen.compiler.resolve.signature import size_names, written_sizes
from fcgen.compiler.symbolic import Value, show
from fcgen.compiler.symbolic.nodes import Comparison, Logical, Name, walk
from fcgen.compiler.symbolic.parser import parse

# Expressions have no `is`, so the test is read as `== None` or `!= None`.
_IS_NONE = r"\bis\s+(not\s+)?(None|null)\b"


def check_order(block: Block, findings: Findings) -> None:
    if block.inputs and block.inputs[0].optional:
        name = block.inputs[0].name
        message = f"{name.value} is the first input, so it cannot be optional"
        help = "put an input that is always given before it"
        findings.add(name.span, "may-be-none", message, help)
    for before, after in pairwise(block.inputs[1:]):
        if before.optional and not after.optional:
            message = f"{after.name.value} follows the optional {before.name.value}"
            help = "put the optional inputs last, as in a Python function"
            findings.add(after.name.span, "may-be-none", message, help)


def split_condition(step: Step, space: Namespace) -> None:
    """Move each `pad is not None` from the step's `when` to its `needs`.

    The constructor decides what is left of the condition, and `forward` decides those.
    """
    when = step.entry.when
    if when is None or not isinstance(when.value, str):
        return
    if when.value not in space.values and space.has(when.value):
        raise _bad_test(when.value, when.span)
    if "None" not in when.value and "null" not in when.value:
        return
    text = re.sub(
        _IS_NONE, lambda test: "!= None" if test[1] else "== None", when.value
    )
    needs, rest = list[Given](), list[Value]()
    try:
        for term in _terms(parse(text)):
            match term:
                case Comparison("!=", Name(id), None) if id not in space.values:
                    needs.append(Given(id, when.span))
                case _:
                    _refuse_other_tests(term, space)
                    rest.append(term)
    except Problem as problem:
        problem.span = when.span
        raise
    if needs:
        text = " and ".join(f"({show(term)})" for term in rest)
        left = Given(text, when.span) if rest else None
        step.entry = replace(step.entry, when=left, needs=tuple(needs))
        step.needs = tuple(_optional_input(each, space) for each in needs)


def _terms(condition: Value) -> Iterator[Value]:
    if isinstance(condition, Logical) and condition.operator == "and":
        yield from _terms(condition.left)
        yield from _terms(condition.right)
    else:
        yield condition


def _refuse_other_tests(term: Value, space: Namespace) -> None:
    for part in walk(term):
        match part:
            case Comparison(_, Name(id), None) if id not in space.values:
                raise _bad_test(id)


def _bad_test(name: str, span: Span | None = None) -> Problem:
    help = f"write `{name} is not None`, alone or joined to more by `and`"
    return Problem("bad-when", f"`when` can only ask that {name} is given", help, span)


def _optional_input(name: Given, space: Namespace) -> Ref:
    ref = space.result(*name)
    if not ref.is_optional:
        help = "remove the condition, or give the input `optional: true`"
        raise Problem("bad-when", f"{name.value} is never None", help, name.span)
    if space.by_position:
        raise not_a_chain(f"asking for {name.value}", name.span)
    return ref


def check_reads(step: Step, space: Namespace) -> None:
    """Refuse a step that could get None where it needs a tensor."""
    if not step.needs and not any(ref.is_optional for ref in step.reads):
        return
    may_be_none = [ref.is_optional and ref not in space.given for ref in step.reads]
    if step.needs or step.entry.when:
        _check_skippable(step, may_be_none)
    block = (step.reuses or step).block
    for number, ref in enumerate(step.reads):
        takes_none = block is not None and block.inputs[number].is_optional
        if may_be_none[number] and not takes_none and ref not in step.needs:
            help = f"add `when: {ref.name} is not None` to this layer"
            if block is not None:
                help += f", or make that input of {block.name} optional"
            message = f"{ref.name} may be None, and {step.entry.kind} needs a tensor"
            raise Problem("may-be-none", message, help)


def _check_skippable(step: Step, may_be_none: list[bool]) -> None:
    span = (step.entry.when or step.entry.needs[0]).span
    if len(step.gives) > 1:
        message = "`when` cannot leave out a layer that gives several results"
        help = "put the condition on the layers inside it"
        raise Problem("bad-when", message, help, span)
    if not may_be_none[step.passes_on]:
        return
    if step.form == "formula" and not all(may_be_none):
        step.passes_on = may_be_none.index(False)
        return
    name = step.reads[step.passes_on].name
    raise Problem(
        "may-be-none",
        f"without {name}, this {step.entry.kind} has nothing to pass on",
        f"move it into a block that reads `from: [prev, {name}]` and joins the two, "
        "and put the `when` there",
        span,
    )


def check_left_out(step: Step, block: Plan) -> None:
    """A block's caller may leave out its optional inputs, unless they tell a size."""
    source, count = block.source, len(step.reads)
    if count == len(source.inputs):
        return
    shown = {size for each in source.inputs[:count] for size in written_sizes(each)}
    for each in source.inputs[count:]:
        for size in written_sizes(each):
            if size in size_names(source) and size not in shown:
                raise Problem(
                    "input-count",
                    f"{block.name} takes its size {size} from {each.name.value}, "
                    "which is left out here",
                    f"list that input in `from`, or make {size} a param of the block",
                )
