"""Giving a frame to each container whose parts its parent calls, such as a ModuleList.

A checkpoint key has a level for the container, so the spec needs one too. Parts
that do not run straight after each other stay in the parent, with names like `layers.0`.
"""

from itertools import pairwise

from torch import nn

from fcgen.importer.record.graph import (
    Frame,
    Node,
    Value,
    has_state,
    substitute,
)
from fcgen.importer.write.containers import is_chain


def group_containers(frame: Frame) -> None:
    for name, child in frame.module.named_children():
        if not _calls_into(frame, child):
            continue
        has_own_state = any("." not in key for key in child.state_dict())
        if not (has_own_state or is_chain(frame.module)):
            for item, part in child.named_children():
                if calls := _calls_into(frame, part):
                    _group(frame, f"{name}.{item}", part, calls)
            if not _is_straight(frame, child) and not any(
                node.module is child for node in frame.nodes
            ):
                frame.holders.append(child)
                continue
        _group(frame, name, child, _calls_into(frame, child))


def _calls_into(frame: Frame, container: nn.Module) -> list[Node]:
    """Where nothing has keys, the calls may as well stay in the parent."""
    inside = set(container.modules()) - {container}
    if not inside:  # As for most children, which are plain layers.
        return []
    inside.difference_update(frame.module.children())
    calls = [node for node in frame.nodes if node.module in inside]
    return calls if any(n.module and has_state(n.module) for n in calls) else []


def _is_straight(frame: Frame, container: nn.Module) -> bool:
    """Whether its numbered parts run in order, each feeding only the next."""
    calls, readers = _calls_into(frame, container), frame.readers()
    is_one_part = len(calls) == 1 and not isinstance(container, nn.Sequential)
    if is_one_part or not is_chain(container):
        return False
    places = {part: at for at, part in enumerate(container.children())}
    order = [places.get(each.module or container, -1) for each in calls]
    return order == sorted(order) and all(
        {reader for x in first.outputs for reader in readers.get(x, ())} == {second}
        for first, second in pairwise(calls)
    )


def _group(frame: Frame, name: str, container: nn.Module, calls: list[Node]) -> None:
    after, before = set(calls), set(calls)
    for node in frame.nodes:
        if any(value.node in after for value in node.reads()):
            after.add(node)
    for node in reversed(frame.nodes):
        if node in before:
            before.update(value.node for value in node.reads() if value.node)
    members = [node for node in frame.nodes if node in after and node in before]
    inside = set(container.modules()) - {container}
    for node in members:
        if node.module and node.module not in inside and has_state(node.module):
            node.trouble = (
                f"it runs between two parts of {name}, and a spec runs all that shares "
                "a prefix of its keys in one go"
            )
            return
    inner, own = Frame(container, nodes=members, is_called=False), set(members)
    call = Node(type(container).__name__, (), {}, calls[0].place)
    call.module, call.frame = container, inner
    state = set(map(id, (*container.parameters(), *container.buffers())))
    entering: dict[Value, Value] = {}
    for node in members:
        for value in node.reads():
            if value.node not in own and id(value.contents) not in state:
                copy = Value(value.shape, value.dtype, label=value.label)
                entering.setdefault(value, copy)
        node.args, node.kwargs, node.options = substitute(
            (node.args, node.kwargs, node.options), entering
        )
    call.args, inner.inputs = tuple(entering), list(entering.values())
    readers = frame.readers()
    inner.outputs = [
        value
        for node in members
        for value in node.outputs
        if not own.issuperset(readers.get(value, ()))
    ] or members[-1].outputs
    leaving = {value: call.giving(value) for value in inner.outputs}

    last = frame.nodes.index(members[-1])
    early = [node for node in frame.nodes[:last] if node not in after]
    placed = own.union(early)
    late = [node for node in frame.nodes if node not in placed]
    for node in late:
        node.args, node.kwargs, node.options = substitute(
            (node.args, node.kwargs, node.options), leaving
        )
    frame.nodes = [*early, call, *late]
    frame.outputs = substitute(frame.outputs, leaving)
    group_containers(inner)
