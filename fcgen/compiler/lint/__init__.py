"""What would run, probably wrongly.

A lint is a `Code` and a check that yields it, both listed at the end of the module on
its topic; every module here that has `CHECKS` is run. It also needs an entry in
docs/diagnostics.md.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import get_args

from fcgen.compiler.diagnostics import ErrorCode, Findings, Problem, Severity
from fcgen.compiler.lint.finding import Code, Finding, Level
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.read.spec import Entry, Given, Spec
from fcgen.compiler.resolve.network import Network
from fcgen.text import closest, respell

_MODULES = [
    import_module(f"{__name__}.{file.removesuffix('.py')}")
    for file in sorted(os.listdir(__path__[0]))
    if file.endswith(".py") and file[0].isalpha()
]
_TOPICS = [module for module in _MODULES if hasattr(module, "CHECKS")]
LINTS: dict[str, Code] = {
    code.name: code for each in _TOPICS for code in each.CODES if code.level != "error"
}
# Every code that a diagnostic can have.
LEVELS: dict[str, Level] = dict.fromkeys(get_args(ErrorCode), "error")
LEVELS |= {code.name: code.level for each in _TOPICS for code in each.CODES}
_CHECKS: list[Callable[[Graph], Iterable[Finding]]] = [
    check for each in _TOPICS for check in each.CHECKS
]


def run_lints(spec: Spec, network: Network | None, findings: Findings) -> None:
    """Add the lints to `findings`. Without a network, only `ignore` and `train`."""
    if spec.train:
        from fcgen.compiler.read.recipe import (  # Most specs have none.
            conflicts,
            parse_recipe,
        )

        for key, problem in conflicts(parse_recipe(spec.train)):
            findings.add_problem(problem, spec.train_spans[key])
    if network is not None:
        try:
            for finding in _found(Graph(spec, network)):
                code, node = finding.code, finding.node or network.root
                if code.level == "error" or code.name not in node.ignore:
                    _add(finding, spec, findings)
        except Problem as problem:  # A tensor with too many items to count.
            findings.add_problem(problem, network.root.span)
        except RecursionError:
            message = "a formula or an add has too many parts to follow"
            findings.add(network.root.span, "limit", message, "split it into several")
    _check_ignored(spec, findings)


def _found(graph: Graph) -> Iterator[Finding]:
    for node in graph.nodes:
        for each in node.suspicions:  # from the shape rules
            span = each.span or node.span
            yield Finding(LINTS[each.code], span, each.message, each.help, node)
    for each in graph.spec.suspicions:  # from the reader
        span = each.span or graph.network.root.span
        yield Finding(LINTS[each.code], span, each.message, each.help)
    for check in _CHECKS:
        yield from check(graph)


def _add(finding: Finding, spec: Spec, findings: Findings) -> None:
    code, span, message, help, node = finding
    notes = [
        f"in {block}, used on {spec.line(use)}"
        for block, use in reversed(node.callers if node else ())
    ]
    level = LEVELS[code.name]  # fails for a code that its module left out of CODES
    severity: Severity = "warning" if level == "warning" else "error"
    findings.add_lint(span, code.name, message, help, notes, severity)


def _check_ignored(spec: Spec, findings: Findings) -> None:
    given = [code for file in spec.files.values() for code in file.ignore]
    for block in (spec.model, *spec.blocks.values()):
        given += _ignored(block.layers)
    unknown = [each for each in given if each.value not in LINTS]
    errors = {each.code for each in findings.in_order()} if unknown else ()
    for word, span in unknown:
        message = f"ignore takes the codes of lints, and {word} is not one"
        help = f"errors cannot be ignored; the lints are {', '.join(sorted(LINTS))}"
        if word in errors:
            message = f"{word} is an error, and only lints can be ignored"
            help = "fix the error, and remove this"
        elif match := closest(word, LINTS):
            help = f"did you mean {match}? Errors cannot be ignored"
            help = respell(help, word, match, LINTS)
        findings.add(span, "unknown-lint", message, help)


def _ignored(entries: Iterable[Entry]) -> Iterator[Given]:
    for entry in entries:
        yield from entry.ignore
        if entry.layers:
            yield from _ignored(entry.layers)
