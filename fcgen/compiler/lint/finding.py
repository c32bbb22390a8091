"""What a check reports."""

from typing import Literal, NamedTuple

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.resolve.plan import Step

# A failing lint is all but certainly a bug. `ignore` lifts it or a warning, but no error.
Level = Literal["error", "failing", "warning"]


class Finding(NamedTuple):
    code: "Code"
    span: Span
    message: str
    help: str
    node: Node | None = None  # whose `ignore` and block uses apply, beside the spec's


class Code(NamedTuple):
    name: str
    level: Level

    def at(self, place: Node | Span, message: str, help: str) -> Finding:
        if isinstance(place, Node):
            return Finding(self, place.span, message, help, place)
        return Finding(self, place, message, help)

    def is_ignored_on(self, step: Step) -> bool:
        return any(given.value == self.name for given in step.entry.ignore)

    @property
    def if_meant(self) -> str:
        return f"if this is meant, add `ignore: [{self.name}]`"
