"""What a loop carries, collects and joins, settled before any shape is known."""

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.resolve.namespace import Namespace, not_a_chain
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.resolve.shorthands import names_in, parse_given
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Index,
    Name,
    Slice,
    call,
    walk,
)

PASSES = "$passes"  # in the formula of a `parallel`, the list of its passes' results


def count_carried(entry: Entry) -> int:
    """How many tensors go from pass to pass. Only a repeat of one block takes several."""
    is_one_block = [each.is_block for each in entry.layers] == [True]
    return max(len(entry.sources), 1) if entry.kind == "repeat" and is_one_block else 1


def close_body(step: Step, inner: Namespace) -> None:
    """Settle what a group or a loop gives, now that its layers have their edges."""
    body, entry = step.body, step.entry
    assert body is not None
    if body.is_one_block and len(inner.prev) != len(body.inputs):
        raise _miscounted(step, len(body.inputs), len(inner.prev))
    if len(body.inputs) > 1:
        step.gives = tuple(Ref(ref.name, "step") for ref in inner.prev)
    else:
        inner.result("prev", entry.span)
    if entry.broken:
        return
    if body.is_one_block and (needs := body.steps[0].entry.needs):
        message = "this condition is the same in every pass"
        raise Problem("bad-when", message, "put it beside the repeat", needs[0].span)
    if body.is_parallel:
        step.formula = _join(entry)
        is_in_chain = inner.outer is not None and inner.outer.by_position
        if is_in_chain and (body.outer_results or body.outer_modules):
            raise not_a_chain("a parallel that reads more than its input", entry.span)
    elif given := entry.options.get("collect"):
        _collect(step, given, inner)


def _miscounted(step: Step, takes: int, gives: int) -> Problem:
    help = (
        "beside the repeat, list one start for each of the block's outputs: "
        "from: [x, log_det]"
    )
    if takes > gives:
        help += "; beside the block, add what every pass reads: from: [prev, context]"
    return Problem(
        "input-count",
        f"this repeat carries {takes} of the tensors, but {step.entry.layers[0].kind} "
        f"gives {gives}",
        help,
    )


def way_to_join(parallel: Entry) -> str:
    given = parallel.options.get("join")
    return str(given.value) if given else "concat"


def _join(entry: Entry) -> Value:
    options, passes = entry.options, Name(PASSES)
    how = way_to_join(entry)
    if how in ("concat", "stack"):
        dim = parse_given(options["dim"]) if "dim" in options else 1
        return call("cat" if how == "concat" else how, passes, dim=dim)
    if "dim" in options:
        message, help = f"dim has no effect on join: {how}", "remove dim"
        raise Problem("option-conflict", message, help, options["dim"].span)
    # Unlike `+`, `stack` refuses to broadcast.
    reduce = Attribute(call("stack", passes), "sum" if how == "add" else how)
    return call(reduce, dim=0)


def _collect(step: Step, given: Given, inner: Namespace) -> None:
    """Those that end in one name, as `skip` and `stage.skip` do, fill one list."""
    body = step.body
    assert body is not None
    if body.by_position:
        raise not_a_chain("collect", given.span)
    names = given.value if type(given.value) is tuple else (given.value,)
    lists: dict[str, list[tuple[Step, Ref]]] = {}
    for name in names:
        if names.count(name) > 1:
            message = f"{name} is collected twice"
            raise Problem("duplicate-name", message, "name it once", given.span)
        own = name.partition(".")[0]
        if own not in inner.steps:
            raise _not_in_body(name, inner, given)
        if step.needs or inner.steps[own].needs:
            message = f"an optional input would decide how often {name} is collected"
            help = f"collect a layer after it that always runs: {{name: kept, expr: {name}}}"
            if step.needs:
                help = "move the `when` from the repeat to its layers, and " + help
            raise Problem("bad-when", message, help, given.span)
        ref = inner.collected(name) or inner.result(name, given.span)
        lists.setdefault(name.rpartition(".")[2], []).append((inner.steps[own], ref))
    for name, parts in lists.items():
        if len(step.gives) > 1 and any(ref.name == name for ref in step.gives):
            message = f"{step.name}.{name} would be both a list and the last result"
            help = (
                "give the block one more output, under another name, and collect that"
            )
            raise Problem("name-clash", message, help, given.span)
        parts.sort(key=lambda part: body.steps.index(part[0]))
        body.collected[Ref(name, "list")] = tuple(parts)
    step.collects = tuple(body.collected)


def _not_in_body(name: str, inner: Namespace, given: Given) -> Problem:
    help = inner.unknown(name, given.span).help
    if inner.has(name):
        help = f"give it a layer of its own: {{name: skip, expr: {name}}}"
    elif name in inner.private:
        owner = inner.private[name]
        help = f"collect it in {owner} too, and here write collect: {owner}.{name}"
    message = f"no layer of this repeat is called {name}"
    return Problem("unknown-name", message, help, given.span)


def spelling_help(formula: Value, space: Namespace) -> str:
    """For a formula that seems to read the passes of a repeat, as `down[i]` does."""
    for part in walk(formula):
        match part:
            case Index(Name(name), at) if _is_place(at, space):
                inner = ""
            case Attribute(Name(name), inner) if space.owner_of(inner) == name:
                pass
            case _:
                continue
        step = space.find(name)
        if step and step.entry.kind == "repeat" and not step.entry.is_block:
            if step.collects and not inner:
                return f"a pass's result is {name}.{step.collects[0].name}[i]"
            inner = inner or "skip"
            return (
                f"{name} is its last pass's result; to read each pass's, give the "
                f"repeat `collect: {inner}`, and write {name}.{inner}[i]"
            )
    return ""


def _is_place(at: Value, space: Namespace) -> bool:
    is_one = at is not None and not isinstance(at, (tuple, Slice))
    return is_one and not any(map(space.has, names_in(at)))
