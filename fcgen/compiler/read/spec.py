"""A spec as its author wrote it, with spellings settled and every place kept."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fcgen.compiler.diagnostics import Span, Suspicion


class Given(NamedTuple):
    """A value and its place.

    The value is a scalar, or a tuple of such values. Text is left as text: whether it
    is a word, a name or an expression is for the resolver to say.
    """

    value: Any
    span: Span


class Init(NamedTuple):
    """How one parameter starts: by a scheme, or as a constant or literal `value`."""

    span: Span
    scheme: str | None  # the catalog's spelling
    options: dict[str, Given]
    value: Given | None = None


@dataclass(eq=False, repr=False)
class Entry:
    """One item of a `layers` list.

    `kind` is the catalog's spelling, a block's name, or a form. A main option is filed
    under its own name, and a null that means "absent" is left out. The forms' options:

        repeat      times, or for (a name or a tuple of names) and in; collect; `layers`
        parallel    times, for and in, as above; join, dim; `layers`
        mlp         hidden, dropout; `layers` holds the norm, if any, and the activation
        sequential  none; `layers`
        residual    none; `layers`
        add         of (a tuple of names)
        concat      of, dim
        expr        formula
        reshape     shape
        permute     dims
        layer       param, words (its `one_of`); `layers` holds one entry a word
        use         layer
        module      class, output; and `args`, whose values are plain data
    """

    kind: str
    span: Span  # of the kind's word
    is_block: bool = False
    options: dict[str, Given] = field(default_factory=dict)
    layers: tuple["Entry", ...] = ()
    args: dict[str, Given] = field(default_factory=dict)
    name: Given | None = None
    doc: str = ""
    sources: tuple[Given, ...] = ()  # `from`
    when: Given | None = None
    needs: tuple[Given, ...] = ()  # the planner moves each `pad is not None` here
    init: dict[str, Init] = field(default_factory=dict)
    frozen: Given | None = None
    holds_statistics: bool = True  # whether `frozen` covers running statistics too
    tie: Given | None = None
    parametrize: Given | None = None
    ignore: tuple[Given, ...] = ()
    # A mistake in it was already reported. Only `kind` ("" if unknown), `is_block`,
    # `span`, `name` and `layers` can be trusted.
    broken: bool = False


class Input(NamedTuple):
    name: Given  # "input" for a lone one
    shape: Given  # a tuple of sizes, or one size or expression
    dtype: str
    optional: bool


class Method(NamedTuple):
    name: Given
    doc: str
    sources: tuple[Given, ...]  # `from`
    targets: tuple[Given, ...]  # `to`


class FreeTensor(NamedTuple):
    name: Given
    shape: Given | None
    init: Init  # `value:` is an Init with a value; zeros if neither is given
    formula: Given | None  # `expr`, which stands in for `init`
    dtype: str | None
    buffer: bool
    persistent: bool


class Param(NamedTuple):
    name: Given
    default: Given  # its value is None after a mistake, which breaks the block
    doc: str
    one_of: Given | None  # a tuple of words, or of whole numbers

    @property
    def choices(self) -> tuple[str | int, ...]:
        return self.one_of.value if self.one_of else ()


@dataclass(eq=False, repr=False)
class Block:
    """The model itself, or one of its blocks."""

    name: Given
    doc: str
    params: dict[str, Param]
    inputs: tuple[Input, ...]
    layers: tuple[Entry, ...]
    outputs: tuple[Given, ...]  # empty for the last layer's result
    output_names: tuple[Given, ...]  # if `outputs` is a mapping, its keys
    methods: tuple[Method, ...]
    tensors: tuple[FreeTensor, ...]
    broken: bool = False  # a mistake in its params, inputs or tensors was reported


class Variant(NamedTuple):
    name: Given
    values: dict[str, Given]  # by param, at whose name each is placed
    expect: dict[str, Given]


InitsByKind = dict[str, dict[str, Init]]  # by kind, then by parameter


class SpecFile(NamedTuple):
    """What a file says about all its layers, and those of the files that it includes."""

    init: InitsByKind
    ignore: tuple[Given, ...]
    included_at: list[Span]  # empty for the spec itself


@dataclass(eq=False, repr=False)
class Spec:
    """A whole spec file, with the blocks that it includes."""

    model: Block  # empty in a library
    is_library: bool
    files: dict[str, SpecFile]  # by path, its own first
    style: str
    container: Given  # its value is None for a bare nn.Sequential
    blocks: dict[str, Block]
    expect: dict[str, Given]
    variants: dict[str, Variant]
    data: dict[str, Any] | None  # plain data; None if absent
    train: dict[str, Any] | None  # plain data; None if absent or broken
    train_spans: dict[str, Span]  # of the value of each key of `train`
    suspicions: tuple[Suspicion, ...]

    @property
    def file(self) -> SpecFile:
        return next(iter(self.files.values()))

    @property
    def has_inits(self) -> bool:
        return any(file.init for file in self.files.values())

    def line(self, span: Span) -> str:
        """For a message or a note, which may be about another file than its own."""
        return f"line {span.line}" + (f" of {span.path}" if len(self.files) > 1 else "")
