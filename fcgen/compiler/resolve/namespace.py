"""The results and layers that one list of layers can name."""

from collections.abc import Collection
from itertools import takewhile

from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.resolve.final_state import result_or_state
from fcgen.compiler.resolve.plan import Body, Ref, Step
from fcgen.text import suggest


def not_a_chain(what: str, span: Span) -> Problem:
    return Problem(
        "not-a-chain",
        f"{what} does not fit in an nn.Sequential, which is a plain chain",
        "move these layers into a block and use the block here, or, at the top level, "
        "use style: subclass",
        span,
    )


class Namespace:
    def __init__(
        self,
        results: dict[str, Ref],
        prev: tuple[Ref, ...],
        values: Collection[str],
        by_position: bool,
        body: Body | None = None,
        outer: "Namespace | None" = None,
    ) -> None:
        self.results = results
        self.prev = prev  # the results of the step before, or else the inputs
        self.values = values  # params, sizes and loop variables
        self.by_position = by_position
        self.body = body
        self.outer = outer
        self.given = body.given if body else frozenset[Ref]()
        self.steps: dict[str, Step] = {}
        self.last: Step | None = None
        self.later: Collection[str] = ()  # every name that the list gives
        self.private: dict[str, str] = {}  # names in its groups, and whose they are

    def add(self, step: Step) -> None:
        self.steps.setdefault(step.name, step)
        self.prev, self.last = step.gives, step

    def _chain(self) -> list["Namespace"]:
        return [self, *self.outer._chain()] if self.outer else [self]

    def has(self, name: str) -> bool:
        return name == "prev" or any(
            name in space.steps or name in space.results for space in self._chain()
        )

    def find(self, name: str) -> Step | None:
        return next((s.steps[name] for s in self._chain() if name in s.steps), None)

    def owner_of(self, name: str) -> str | None:
        """The group or loop that a name is private to."""
        return next((s.private[name] for s in self._chain() if name in s.private), None)

    def gives_several(self, name: str) -> bool:
        step = self.find(name)
        if step is None or step.state_parts:
            return False
        return len(step.gives) > 1 or step.form == "broken"

    def is_state(self, name: str, part: str) -> bool:
        step = self.find(name)
        return step is not None and bool(step.state_parts) and part in ("h", "c")

    def collected(self, name: str) -> Ref | None:
        """The list that a name such as `down.skip` reads, if it is one."""
        own, _, part = name.partition(".")
        step = self.find(own) if part else None
        ref = next((r for r in step.collects if r.name == part), None) if step else None
        if ref is not None:
            for body in self._bodies_up_to(own):
                body.outer_results[ref] = None
        return ref

    def _bodies_up_to(self, layer: str) -> list[Body]:
        """The bodies between here and the list that holds the layer."""
        inside = takewhile(lambda space: layer not in space.steps, self._chain())
        return [space.body for space in inside if space.body]

    def result(self, name: str, span: Span) -> Ref:
        """The result that the name reads, noted in each body that it is brought into."""
        if name == "prev":
            return _pick(self.prev, self.last, None, span)
        own, _, part = name.partition(".")
        if "[" in name or self.collected(name):
            message = f"only an expr can read {'an item' if '[' in name else 'a list'}"
            help = "collect: skip makes a list, to read as in expr: down.skip[-1]"
            raise Problem("unknown-name", f"{message}, such as {name}", help, span)
        chain = self._chain()
        for depth, space in enumerate(chain):
            if step := space.steps.get(own):
                step.is_referred_to = True
                if step.state_parts:
                    ref = result_or_state(step, part, span)
                else:
                    ref = _pick(step.gives, step, part or None, span)
            elif name in space.results:
                ref = space.results[name]
            else:
                continue
            for inner in chain[:depth]:
                assert inner.body is not None
                inner.body.outer_results[ref] = None
            return ref
        raise self.unknown(name, span)

    def layer(self, name: str, span: Span) -> tuple[Step, list[Body]]:
        """The earlier layer of that name, and the bodies between here and there."""
        if step := self.find(name):
            return step, self._bodies_up_to(name)
        own, _, part = name.partition(".")
        if part and self.find(own):
            help = f"only all of {own} runs again; make {part} a layer or a block of its own"
            raise Problem("unknown-name", f"{name} is not a layer here", help, span)
        if self.has(name):
            help = "name a layer, by its `name`"
            raise Problem("unknown-name", f"{name} is not a layer", help, span)
        raise self.unknown(name, span)

    def unknown(self, name: str, span: Span) -> Problem:
        chain = self._chain()
        known = [each for space in chain for each in (*space.results, *space.steps)]
        help = suggest(name, ["prev", *known[-200:]], "names")
        for space in chain:
            if (held := name.replace(".", "_")) in space.steps:
                help = f"the result of the layer {name} is called {held}"
            elif name in space.later:
                help = f"{name} does not come before this; a layer reads earlier ones"
            elif name in space.private:
                owner = space.private[name]
                help = f"{name} is private to {owner}; move it out, or use a block"
                if (step := space.steps.get(owner)) and step.entry.kind == "repeat":
                    help += f", or `collect: {name}` there and read {owner}.{name}[i]"
        message = f"no input or earlier layer is called {name}"
        return Problem("unknown-name", message, help, span)


def _pick(
    refs: tuple[Ref, ...], step: Step | None, part: str | None, span: Span
) -> Ref:
    if step is None or step.form == "broken" or (part is None and len(refs) == 1):
        return refs[0]
    for ref in refs:
        if ref.name == part and len(refs) > 1:
            return ref
    if len(refs) == 1:
        message, help = f"{step.name} has only one result", f"write {step.name}"
        if step.form == "layer" and part in ("weight", "bias"):
            help += f"; to read its parameter, use expr: prev * {step.name}.{part}"
        if step.entry.kind == "repeat":
            help += f", or `collect: {part}` there and read {step.name}.{part}[i] in an expr"
    else:
        message = f"{step.name} has no result {part}"
        message = message if part else f"{step.name} gives {len(refs)} results"
        help = "read one: " + " or ".join(f"{step.name}.{ref.name}" for ref in refs)
    raise Problem("unknown-name", message, help, span)
