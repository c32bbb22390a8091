"""Norms that give other answers in eval mode than they were trained to give."""

from collections.abc import Iterator

from fcgen.compiler.analysis.modes import uses_batch_statistics
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node, Result

BATCH_STATISTICS = Code("batch-statistics", "warning")
SHARED_NORM = Code("shared-norm", "warning")


def _batch_statistics(graph: Graph) -> Iterator[Finding]:
    for leaf in graph.layers(Family.BATCH_NORM):
        if uses_batch_statistics(leaf):
            yield BATCH_STATISTICS.at(
                leaf,
                f"{leaf.title} keeps no running statistics, so in eval mode too a "
                "sample's output depends on the rest of its batch",
                "remove `track_running_stats: false`, or use layer_norm or group_norm; "
                f"{BATCH_STATISTICS.if_meant}",
            )


def _shared_norms(graph: Graph) -> Iterator[Finding]:
    """Calls side by side, as in a siamese network, see like values, and are fine."""
    norms = graph.layers(Family.BATCH_NORM, Family.INSTANCE_NORM)
    calls = {x: graph.owner(x) for x in norms if graph.updates_statistics(x)}
    shared = {owner: None for leaf, owner in calls.items() if leaf is not owner}
    if not shared:
        return
    # Sets of norms are integers, with a bit for each, so that a union is quick.
    bits = {owner: 1 << number for number, owner in enumerate(shared)}
    read_by: dict[Result, int] = {}
    for leaf, owner in calls.items():
        read_by[leaf.inputs[0]] = read_by.get(leaf.inputs[0], 0) | bits.get(owner, 0)
    # For each result, the norms that read something it comes from; and of those, the
    # ones where a layer with weights lies between.
    above: dict[Result, int] = {}
    far_above: dict[Result, int] = {}
    for leaf in graph.leaves:
        near = far = 0
        for each in leaf.inputs:
            near |= above.get(each, 0) | read_by.get(each, 0)
            far |= far_above.get(each, 0)
        if leaf in calls and far & bits.get(calls[leaf], 0):
            yield _shared_norm(graph, leaf, calls[leaf])
        for result in leaf.outputs:
            above[result] = near
            far_above[result] = near if graph.owner(leaf).stored else far


def _shared_norm(graph: Graph, call: Node, norm: Node) -> Finding:
    finding = SHARED_NORM.at(
        call,
        f"the {norm.title} {norm.path} runs at several depths, but keeps one running mean "
        "and variance for them all, so eval mode does not compute what was trained",
        "give each depth its own norm, or use layer_norm or group_norm, which keep no "
        f"statistics; {SHARED_NORM.if_meant}",
    )
    use = call  # It may be a whole block or group that is used again.
    while graph.parents[use].reuses:
        use = graph.parents[use]
    return finding._replace(span=use.span)


CODES = (BATCH_STATISTICS, SHARED_NORM)
CHECKS = (_batch_statistics, _shared_norms)
