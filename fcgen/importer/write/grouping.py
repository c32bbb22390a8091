"""Giving a trace to each container whose parts its parent calls, such as a ModuleList.

A checkpoint key has a level for the container, so the spec needs one too. Parts
that do not run straight after each other stay in the parent, with names like `layers.0`.
"""

from itertools import pairwise

from torch import nn

from fcgen.importer.record.graph import (
    ModuleTrace,
    TracedCall,
    TracedTensor,
    has_state,
    substitute,
)
from fcgen.importer.write.containers import is_chain


def group_containers(trace: ModuleTrace) -> None:
    for name, child in trace.module.named_children():
        if not _calls_into(trace, child):
            continue
        has_own_state = any("." not in key for key in child.state_dict())
        if not (has_own_state or is_chain(trace.module)):
            for item, part in child.named_children():
                if part_calls := _calls_into(trace, part):
                    _move_residuals_inside(trace, part_calls if is_chain(part) else [])
                    _group(trace, f"{name}.{item}", part, part_calls)
            is_called = any(call.module is child for call in trace.calls)
            if not (is_called or _is_straight(trace, child)):
                trace.inlined_containers.append(child)
                continue
        _group(trace, name, child, _calls_into(trace, child))


def _calls_into(trace: ModuleTrace, container: nn.Module) -> list[TracedCall]:
    """Where nothing has keys, the calls may as well stay in the parent."""
    inside = set(container.modules()) - {container}
    if not inside:  # As for most children, which are plain layers.
        return []
    inside.difference_update(trace.module.children())
    part_calls = [call for call in trace.calls if call.module in inside]
    has_keys = any(each.module and has_state(each.module) for each in part_calls)
    return part_calls if has_keys else []


def _move_residuals_inside(trace: ModuleTrace, part_calls: list[TracedCall]) -> None:
    """Make the sum in `x = x + part(x)` the part's own last step, which moves no key.

    A spec has no room for steps between the parts of a list that lies in another.
    """
    readers = trace.readers()
    for call in part_calls:
        if not (call.trace and call.args and len(call.outputs) == 1):
            continue
        inner, x, result = call.trace, call.args[0], call.outputs[0]
        total, *others = readers.get(result, [None])
        if not total or others or not total.is_function or total.kwargs:
            continue
        if total.name == "add" and total.args in ((x, result), (result, x)):
            total.replace_reads({x: inner.inputs[0], result: inner.outputs[0]})
            call.outputs, total.outputs = total.outputs, []
            call.outputs[0].made_by = call
            inner.outputs = [total.giving(result)]
            inner.calls.append(total)
            inner.takes_tensors = False  # Its own class can no longer stand for it.
            trace.calls.remove(total)


def _is_straight(trace: ModuleTrace, container: nn.Module) -> bool:
    """Whether its numbered parts run in order, each feeding only the next."""
    part_calls, readers = _calls_into(trace, container), trace.readers()
    is_one_part = len(part_calls) == 1 and not isinstance(container, nn.Sequential)
    if is_one_part and len(list(container.children())) == 1:  # a stack of depth one
        is_one_part = not (part_calls[0].trace and len(part_calls[0].outputs) == 1)
    if is_one_part or not is_chain(container):
        return False
    places = {part: at for at, part in enumerate(container.children())}
    order = [places.get(each.module or container, -1) for each in part_calls]
    return order == sorted(order) and all(
        {reader for x in first.outputs for reader in readers.get(x, ())} == {second}
        for first, second in pairwise(part_calls)
    )


def _group(
    trace: ModuleTrace, name: str, container: nn.Module, part_calls: list[TracedCall]
) -> None:
    """Move the calls of the parts, and all between them, into a trace of their own."""
    after, before = set(part_calls), set(part_calls)
    for call in trace.calls:
        if any(value.made_by in after for value in call.reads()):
            after.add(call)
    for call in reversed(trace.calls):
        if call in before:
            before.update(value.made_by for value in call.reads() if value.made_by)
    members = [call for call in trace.calls if call in after and call in before]
    inside = set(container.modules()) - {container}
    for call in members:
        if call.module and call.module not in inside and has_state(call.module):
            call.unsupported = (
                f"it runs between two parts of {name}, and a spec runs all that shares "
                "a prefix of its keys in one go"
            )
            return
    inner, own = ModuleTrace(container, calls=members, has_forward=False), set(members)
    whole = TracedCall(type(container).__name__, (), {}, part_calls[0].call_site)
    whole.module, whole.trace = container, inner
    state = set(map(id, (*container.parameters(), *container.buffers())))
    entering: dict[TracedTensor, TracedTensor] = {}
    for call in members:
        for value in call.reads():
            if value.made_by not in own and id(value.contents) not in state:
                copy = TracedTensor(value.shape, value.dtype, label=value.label)
                entering.setdefault(value, copy)
        call.replace_reads(entering)
    whole.args, inner.inputs = tuple(entering), list(entering.values())
    readers = trace.readers()
    inner.outputs = [
        value
        for call in members
        for value in call.outputs
        if not own.issuperset(readers.get(value, ()))
    ] or members[-1].outputs
    if members[-1].trace and set(inner.outputs) <= set(members[-1].outputs):
        inner.outputs = list(members[-1].outputs)  # A repeat gives all that it carries.
    leaving = {value: whole.giving(value) for value in inner.outputs}

    last = trace.calls.index(members[-1])
    early = [call for call in trace.calls[:last] if call not in after]
    placed = own.union(early)
    late = [call for call in trace.calls if call not in placed]
    for call in late:
        call.replace_reads(leaving)
    trace.calls = [*early, whole, *late]
    trace.outputs = substitute(trace.outputs, leaving)
    group_containers(inner)
