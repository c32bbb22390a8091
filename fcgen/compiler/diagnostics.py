"""What went wrong and where, as data. `fcgen.views` prints it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fcgen.text import Cure

Severity = Literal["error", "warning"]

# What reading and resolving can report. A lint declares its code in its own file, and
# `lint.LEVELS` joins the two into the list that docs/diagnostics.md describes.
ErrorCode = Literal[
    # In the file
    "yaml-syntax",
    "duplicate-key",
    "unknown-key",
    "missing-key",
    "unknown-kind",
    "unknown-option",
    "unknown-lint",
    "wrong-type",
    "bad-value",
    "bad-include",
    "limit",
    # In names and structure
    "bad-name",
    "duplicate-name",
    "name-clash",
    "unknown-name",
    "input-count",
    "not-a-chain",
    "block-cycle",
    "bad-use",
    "bad-when",
    "bad-tie",
    "bad-method",
    "may-be-none",
    "bad-init",
    "bad-expression",
    "bad-argument",
    "bad-option",
    "option-conflict",
    # In shapes
    "rank-mismatch",
    "size-mismatch",
    "shape-mismatch",
    "dtype-mismatch",
    "too-small",
    "not-divisible",
    "empty-result",
    "free-size",
    "batch-axis",
    "must-keep-rank",
    "unmet-expectation",
]
# The lints that resolving notices on its way. Each is declared in `lint` too.
SuspicionCode = Literal["samples-mix", "softmax-of-one", "unequal-zip", "unused"]


class Span(NamedTuple):
    """A stretch of a file. Numbers count from 1; `end_column` is one past the end."""

    path: str  # as it is shown to the user
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def start(self) -> tuple[str, int, int]:
        return self.path, self.line, self.column


def start_of(path: str) -> Span:
    return Span(path, 1, 1, 1, 1)


FROM_SET = "the value comes from --set"  # a note
NOWHERE = start_of("")  # for a value that came from no file


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """An error or a warning, and its place. Numbers count from 1."""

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

    @property
    def span(self) -> Span:
        return Span(self.path, self.line, self.column, self.end_line, self.end_column)

    @property
    def cure(self) -> Cure | None:
        """The one certain way to put an error right. `cures` applies it."""
        return self.help if isinstance(self.help, Cure) else None

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:{self.column}"
        return f"{place}: {self.severity}[{self.code}]: {self.message}"


class Problem(Exception):
    """A mistake in a spec. Whoever catches it supplies the span, if it has none."""

    def __init__(
        self, code: ErrorCode, message: str, help: str, span: Span | None = None
    ) -> None:
        super().__init__(message)
        self.code: ErrorCode = code
        self.message = message
        self.help = help
        self.span = span


class Suspicion(NamedTuple):
    """Something that would run, probably wrongly. `lint` reports it."""

    code: SuspicionCode
    message: str
    help: str
    span: Span | None = None  # None for the layer that it was found in
    in_eval: bool = True  # false where it holds only while training


class Findings:
    """Collects diagnostics, keeping the first of a code at each place."""

    def __init__(self) -> None:
        self.errors = 0
        self._found: dict[tuple[Span, str], Diagnostic] = {}

    def add(
        self,
        span: Span,
        code: ErrorCode,
        message: str,
        help: str,
        notes: Iterable[str] = (),
    ) -> None:
        self.add_lint(span, code, message, help, notes, "error")

    def add_problem(
        self, problem: Problem, span: Span, notes: Iterable[str] = ()
    ) -> None:
        place = problem.span or span
        self.add(place, problem.code, problem.message, problem.help, notes)

    @contextmanager
    def catching(self, span: Span, notes: Iterable[str] = ()) -> Iterator[None]:
        """Add the Problem that the block raises, and go on after the block."""
        try:
            yield
        except Problem as problem:
            self.add_problem(problem, span, notes)

    def add_lint(
        self,
        span: Span,
        code: str,
        message: str,
        help: str,
        notes: Iterable[str],
        severity: Severity,
    ) -> None:
        """For `lint` alone, which checks the code against its own list."""
        if severity == "error":
            self.errors += 1
        if (span, code) not in self._found:
            self._found[span, code] = Diagnostic(
                *span, severity, code, message, help, tuple(notes)
            )

    def in_order(self) -> list[Diagnostic]:
        return sorted(self._found.values(), key=lambda d: (d.path, d.line, d.column))


class SpecError(Exception):
    """A spec has errors. `diagnostics` lists everything that was found."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(f"{d}\n  help: {d.help}" for d in self.diagnostics)
