"""How the interpreter runs `repeat` and `parallel`. It shares no code with fcgen."""

import torch


def with_parts(tensor, **parts):
    """The tensor, with what later layers read after a dot: lists, or carried results."""
    tensor = tensor.view_as(tensor)
    vars(tensor).update(parts)
    return tensor


def collected_names(options):
    names = options.get("collect", []) if isinstance(options, dict) else []
    return [names] if isinstance(names, str) else names


def skipped(options, x):
    """What a layer gives while its `when` is false."""
    lists = {name.split(".")[-1]: [] for name in collected_names(options)}
    return with_parts(x, **lists) if lists else x


def added_by_pass(options, entries, results):
    """Pairs of a list's name and a result, given the entries that have run."""
    for entry in entries:
        for name in collected_names(options):
            own, _, inner = name.partition(".")
            if isinstance(entry, dict) and entry.get("name") == own:
                items = getattr(results[own], inner) if inner else [results[own]]
                yield from ((inner or own, item) for item in items)


def join(options, results):
    if not results:
        raise ValueError("a parallel needs a pass")
    how, dim = options.get("join", "concat"), options.get("dim", 1)
    if how in ("concat", "stack"):
        return (torch.cat if how == "concat" else torch.stack)(results, dim)
    if len({each.shape for each in results}) > 1:
        raise ValueError("the passes differ in shape")
    return sum(results) / len(results) if how == "mean" else sum(results)
