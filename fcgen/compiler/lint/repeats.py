"""The passes of a repeat run one after another, and never side by side."""

from collections.abc import Iterator

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.resolve.plan import Body, Step

REPEAT_INPUT = Code("repeat-input", "warning")

_SIDE_BY_SIDE = "for layers side by side, write `parallel` in place of `repeat`"


def _repeat_inputs(graph: Graph) -> Iterator[Finding]:
    for node in graph.nodes:
        if node.form != "repeat" or len(node.children) < 2:
            continue
        defined, first_pass = graph.definition_of(node), node.children[0]
        body = defined.step.body if defined else None
        if body is None or body.is_parallel or not first_pass.children:
            continue
        if not _readers(body) and not body.collected:
            yield REPEAT_INPUT.at(
                node,
                "no pass of this repeat reads the pass before, so only the last one "
                "reaches the output",
                f"{_SIDE_BY_SIDE}; to chain the passes, read `input` or `prev` in each",
            )
        elif len(body.inputs) == 1 and _reads_as_if_parallel(graph, body, first_pass):
            yield REPEAT_INPUT.at(
                first_pass.children[0],
                "`input` here is the result of the pass before, so the passes form a "
                "chain, and do not each read the repeat's input",
                f"{_SIDE_BY_SIDE}; if a chain is meant, write `prev`, or no `from`",
            )


def _readers(body: Body) -> list[Step]:
    return [
        step
        for step in body.steps
        if not set(body.inputs).isdisjoint(step.all_reads)
        or (step.body and body.input in step.body.outer_results)
    ]


def _names_input(step: Step) -> bool:
    """Whether it says `from: input`, where it would read the same without."""
    if step.entry.sources:
        return [each.value for each in step.entry.sources] == ["input"]
    if step.body is None or step.entry.kind != "sequential":
        return False
    readers = _readers(step.body)
    return len(readers) == 1 and _names_input(readers[0])


def _reads_as_if_parallel(graph: Graph, body: Body, one_pass: Node) -> bool:
    """Whether only its first step reads `input`, and names it, or slices it by the loop's
    variable."""
    step = body.steps[0]
    if _readers(body) != [step]:
        return False
    if _names_input(step):
        return True
    leaf = one_pass.children[0]
    if leaf.form != "formula" or step.tensors.keys() != {"input"}:
        return False
    families = {each.family for each in graph.flow.parts(leaf)}
    varies = not dict(leaf.options).keys().isdisjoint(dict(one_pass.options))
    return varies and families in ({Family.INDEX}, {Family.SPLIT})


CODES = (REPEAT_INPUT,)
CHECKS = (_repeat_inputs,)
