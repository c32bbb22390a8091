"""`ignore` for the checks that read a class as it is written, not its instances."""

from collections.abc import Iterable, Iterator

from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.definitions import Definition
from fcgen.compiler.resolve.plan import Step


def ignores(step: Step, code: Code) -> bool:
    return any(given.value == code.name for given in step.entry.ignore)


def not_ignored(
    graph: Graph, definition: Definition, findings: Iterable[Finding]
) -> Iterator[Finding]:
    """A finding in a block stands unless every use of the block ignores it."""
    for finding in findings:
        if finding.code.name not in graph.ignored_by_all_uses.get(definition.name, ()):
            yield finding
