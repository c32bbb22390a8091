"""Joining one step to the results and layers that it names."""

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Given
from fcgen.compiler.resolve.loop_edges import spelling_help
from fcgen.compiler.resolve.namespace import Namespace, not_a_chain
from fcgen.compiler.resolve.optional import check_left_out
from fcgen.compiler.resolve.parameter_reads import find_parameter
from fcgen.compiler.resolve.plan import Plan, Ref, Step
from fcgen.compiler.resolve.shorthands import expand_formula
from fcgen.compiler.symbolic import Value, show
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Expr,
    FunctionCall,
    Name,
    Starred,
    call,
    rewrite,
    rewrite_inside,
)


def _read(space: Namespace, given: Given) -> Ref:
    ref = space.result(given.value, given.span)
    if space.by_position and (ref,) != space.prev:
        raise not_a_chain(f"reading {given.value}", given.span)
    return ref


def connect_inputs(step: Step, space: Namespace, fewest: int, most: int) -> None:
    entry = step.entry
    sources = entry.sources or (Given("prev", entry.span),)
    if space.by_position and len(sources) > 1:
        raise not_a_chain("a layer with several inputs", sources[1].span)
    # In a repeat that carries several tensors, `prev` stands for them all.
    carried = space.prev if space.last is None else space.prev[:1]
    got = sum(len(carried) if each.value == "prev" else 1 for each in sources)
    if not fewest <= got <= most:
        count = f"{fewest}" if fewest == most else f"{fewest} or {most}"
        noun, help = "inputs", f"list {count} in order: from: [a, b]"
        if most == 1:
            noun, help = "input", "join them first, with add or concat"
        if step.entry.kind == "repeat":
            help += "; only a repeat of one block carries several"
        raise Problem(
            "input-count",
            f"{entry.kind} reads {count} {noun}, got {got}",
            help,
            sources[0].span,
        )
    for source in sources:
        is_carried = source.value == "prev" and len(carried) > 1
        step.reads += carried if is_carried else (_read(space, source),)


def connect_layer(step: Step, space: Namespace) -> None:
    assert step.kind is not None
    if step.kind.state and (names := [each.value for each in step.entry.sources[1:]]):
        state = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
        message = f"{step.entry.kind} reads 1 input, got {1 + len(names)}"
        help = f"give its state as an option, beside hidden_size: `state: {state}`"
        raise Problem("input-count", message, help, step.entry.sources[1].span)
    connect_inputs(step, space, *step.kind.inputs)
    for option in step.kind.options:
        if option.accepts.result and (given := step.entry.options.get(option.name)):
            if space.by_position:
                raise not_a_chain(option.name, given.span)
            if option.accepts.length:
                step.named_reads |= _state_pair(given, space)
            else:
                step.named_reads[option.name] = _read(space, given)


def _state_pair(given: Given, space: Namespace) -> dict[str, Ref]:
    h, c = (_read(space, Given(name, given.span)) for name in given.value)
    if h.is_optional != c.is_optional:
        message = f"only one of {h.name} and {c.name} may be None"
        help = "make both optional, or neither"
        raise Problem("may-be-none", message, help, given.span)
    return {"state": h, "cell_state": c}


def connect_formula(step: Step, space: Namespace) -> None:
    entry = step.entry
    span = next((given.span for given in entry.options.values()), entry.span)
    listed = entry.options["of"].value if "of" in entry.options else ()
    if len(entry.sources) > 1:
        help = "from sets what prev means here; name the other results directly"
        message = f"{entry.kind} takes one `from` at most"
        raise Problem("input-count", message, help, entry.sources[1].span)
    source = entry.sources[0] if entry.sources else Given("prev", span)
    reads: dict[Ref, int] = {}

    def is_param_or_size(id: str) -> bool:
        return (id in space.values or id == "batch") and id not in listed

    def add_read(id: str) -> None:
        if is_param_or_size(id):
            message = f"{id} is both a result and a param or a size"
            help = "rename one of them, so that the formula can tell them apart"
            raise Problem("name-clash", message, help, span)
        ref = _read(space, source if id == "prev" else Given(id, span))
        step.tensors[id] = reads.setdefault(ref, len(reads))

    def resolve_name(id: str) -> Name:
        if entry.kind != "expr" and is_param_or_size(id):
            pass  # A shorthand's options hold sizes, whatever the layers are called.
        elif space.has(id.partition(".")[0]) or id in listed:
            add_read(id)
        elif id not in space.values and (id in space.later or id in space.private):
            raise space.unknown(id, span)
        return Name(id)

    def read_held(id: str, ref: Ref) -> Name:
        """A list or a parameter of an earlier layer."""
        if space.by_position:
            raise not_a_chain(f"reading {id}", span)
        if ref.origin == "list":
            step.lists[id] = ref
        else:
            step.tensors[id] = reads.setdefault(ref, len(reads))
        return Name(id)

    def visit(part: Expr) -> Value:
        match part:
            case Attribute(Name(layer), id) if ref := space.collected(f"{layer}.{id}"):
                return read_held(f"{layer}.{id}", ref)
            case Name(id) if entry.kind == "concat" and (ref := space.collected(id)):
                return Starred(read_held(id, ref))
            case FunctionCall(Attribute(of, method), arguments):
                function = Attribute(rewrite(of, visit), method)
                return call(function, *rewrite(arguments, visit))
            case Attribute(Name(layer), state) if space.is_state(layer, state):
                return resolve_name(f"{layer}.{state}")
            case Attribute() if ref := find_parameter(part, space, span):
                return read_held(show(part), ref)
            case Attribute(Name(layer), output) if space.gives_several(layer):
                return resolve_name(f"{layer}.{output}")
            case Name(id):
                return resolve_name(id)
        return rewrite_inside(part, visit)

    step.formula = rewrite(expand_formula(entry), visit)
    step.spelling_help = spelling_help(step.formula, space)
    if entry.sources and "prev" not in step.tensors:
        message = f"`from` has no effect: this {entry.kind} does not read prev"
        raise Problem("unknown-key", message, "remove `from`", source.span)
    if (entry.when or step.needs or space.by_position) and not reads:
        add_read("prev")
    step.reads = tuple(reads)
    step.passes_on = step.tensors.get("prev", reads.get(space.prev[0], 0))


def _connect_arguments(step: Step, space: Namespace, block: Plan) -> None:
    required = sum(not ref.is_optional for ref in block.inputs)
    connect_inputs(step, space, required, len(block.inputs))
    check_left_out(step, block)


def connect_block(step: Step, space: Namespace, block: Plan) -> None:
    _connect_arguments(step, space, block)
    if len(block.outputs) > 1:
        step.gives = tuple(Ref(name, "step") for name in block.output_names)
    elif block.fields:
        message = f"{block.name} returns a tuple of one, which no layer can read"
        help = f"in the block, write outputs: {block.source.outputs[0].value}"
        raise Problem("bad-value", message, help)


def connect_use(step: Step, space: Namespace) -> None:
    given = step.entry.options["layer"]
    if space.by_position:
        raise not_a_chain("use", step.entry.span)
    target, bodies = space.layer(given.value, given.span)
    if target.form == "broken":
        step.form = "broken"
        return
    if target.reuses is not None:
        help = f"write use: {target.reuses.name}"
        raise Problem("bad-use", f"{target.name} is itself a use", help, given.span)
    if target.form == "formula":
        message = f"{target.name} is a formula, not a module that can be called again"
        help = "write the formula again, or move it into a block"
        raise Problem("bad-use", message, help, given.span)
    if step.needs and target.collects:
        message = f"an optional input would decide whether {step.name} collects"
        help = "put the condition on the layers that read the list"
        raise Problem("bad-when", message, help, step.entry.needs[0].span)
    if target.needs:
        message = (
            f"{target.name} waits for an optional input, so it cannot be used again"
        )
        help = "move it and its `when` into a block, and use the block"
        raise Problem("bad-use", message, help, given.span)
    is_loop = target.form == "repeat" and not target.is_plain
    if bodies and (is_loop or target.named_reads):
        message = f"{target.name} takes more than one call, so a loop cannot use it"
        help = "move it into a block, and use the block"
        raise Problem("bad-use", message, help, given.span)
    for body in bodies:
        body.outer_modules[target] = None
    if target.block is not None:
        _connect_arguments(step, space, target.block)
    else:
        connect_inputs(step, space, len(target.reads), len(target.reads))
    step.reuses, step.size = target, target.size
    step.collects = tuple(Ref(ref.name, "list") for ref in target.collects)
    if len(target.gives) > 1 and not target.state:
        step.gives = tuple(Ref(ref.name, "step") for ref in target.gives)


def connect_tie(step: Step, space: Namespace) -> None:
    given = step.entry.tie
    assert given is not None
    target, bodies = space.layer(given.value, given.span)
    if target.form == "broken":
        return
    why = help = ""
    if step.form != "layer" or target.form != "layer":
        why, help = "both must be layers with a weight", "tie two plain layers"
    elif any(not body.by_position for body in bodies):
        why = "it lies outside this loop"
        help = f"call the same layer again instead, with use: {target.name}"
    elif step.entry.parametrize or target.entry.parametrize:
        why = "a parametrized weight is computed, and no parameter"
        help = f"remove parametrize, or read {target.name}.weight in an expr"
    elif target.entry.when or target.needs:
        why, help = "its `when` may leave it out", f"remove `when` from {target.name}"
    if why:
        message = f"cannot tie to {target.name}: {why}"
        raise Problem("bad-tie", message, help, given.span)
    step.tie = target
