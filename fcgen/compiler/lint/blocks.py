"""A block sees only its own params, which is easy to forget where the names agree."""

from collections.abc import Iterable, Iterator

from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import show

NOT_PASSED = Code("param-not-passed", "warning")


def _params_not_passed(graph: Graph) -> Iterator[Finding]:
    if not graph.spec.blocks:
        return
    for each in graph.classes_to_check(NOT_PASSED):
        yield from _left_out(each.plan.steps, set(each.plan.source.params))


def _left_out(steps: Iterable[Step], in_scope: set[str]) -> Iterator[Finding]:
    for step in steps:
        entry = step.entry
        if NOT_PASSED.is_ignored_on(step):
            continue
        if step.body is not None:
            loop = entry.options["for"].value if "for" in entry.options else ()
            variables = loop if type(loop) is tuple else (loop,)
            yield from _left_out(step.body.steps, in_scope.union(variables))
        elif step.block is not None:
            params = step.block.source.params
            if names := [n for n in params if n in in_scope and n not in entry.options]:
                own = ", ".join(f"{n}={show(params[n].default.value)}" for n in names)
                passed = ", ".join(f"{name}: {name}" for name in names)
                yield NOT_PASSED.at(
                    entry.span,
                    f"{entry.kind} keeps its own default {own}: a block does not see "
                    "its caller's params",
                    f"pass the value on, as in {entry.kind}: {{{passed}}}, or write "
                    "out the one that it should have",
                )


CODES = (NOT_PASSED,)
CHECKS = (_params_not_passed,)
