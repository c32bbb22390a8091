"""Dropping the calls and the results that nothing reads."""

from collections import defaultdict

from fcgen.importer.record.graph import ModuleTrace, has_state


def drop_unread(trace: ModuleTrace) -> None:
    wanted, kept = set(trace.outputs), []
    for call in reversed(trace.calls):
        matters = call.has_effect or (call.module and has_state(call.module))
        if matters or not wanted.isdisjoint(call.outputs):
            wanted.update(call.reads())
            kept.append(call)
    trace.calls = kept[::-1]


def drop_unread_results(root: ModuleTrace) -> None:
    """Those that no caller of a class reads, such as an attention's weights."""
    while True:
        read: dict[type, set[int]] = defaultdict(set)
        calls = []
        for trace in root.walk():
            drop_unread(trace)
            readers = trace.readers()
            for call in trace.calls:
                if call.trace and len(call.outputs) > 1:
                    used = {n for n, each in enumerate(call.outputs) if each in readers}
                    read[type(call.module)] |= used
                    calls.append((call, call.trace))
        is_done = True
        for call, trace in calls:
            kept = [n for n in range(len(call.outputs)) if n in read[type(call.module)]]
            if 0 < len(kept) < len(call.outputs):
                call.outputs = [call.outputs[n] for n in kept]
                trace.outputs = [trace.outputs[n] for n in kept]
                is_done = False
        if is_done:
            return
