"""What went wrong and where, as data. `fcgen.views` prints it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Span(NamedTuple):
    """A stretch of a spec file. All count from 1; `end_column` is one past the end."""

    line: int
    column: int
    end_line: int
    end_column: int


START = Span(1, 1, 1, 1)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    severity: Severity
    code: str
    message: str
    help: str
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:{self.column}"
        return f"{place}: {self.severity}[{self.code}]: {self.message}"


class Problem(Exception):
    """A mistake in a spec. Whoever catches it supplies the span, if it has none."""

    def __init__(
        self, code: str, message: str, help: str, span: Span | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.help = help
        self.span = span


class Findings:
    """Collects one file's diagnostics, keeping the first of a code at each place."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.errors = 0
        self._found: dict[tuple[Span, str], Diagnostic] = {}

    def add(
        self,
        span: Span,
        code: str,
        message: str,
        help: str,
        notes: Iterable[str] = (),
        severity: Severity = "error",
    ) -> None:
        self.errors += severity == "error"
        if (span, code) not in self._found:
            self._found[span, code] = Diagnostic(
                self.path, *span, severity, code, message, help, tuple(notes)
            )

    def add_problem(
        self, problem: Problem, span: Span, notes: Iterable[str] = ()
    ) -> None:
        place = problem.span or span
        self.add(place, problem.code, problem.message, problem.help, notes)

    def in_order(self) -> list[Diagnostic]:
        return sorted(self._found.values(), key=lambda d: (d.line, d.column))


class SpecError(Exception):
    """A spec has errors. `diagnostics` lists everything that was found."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(f"{d}\n  help: {d.help}" for d in self.diagnostics)
