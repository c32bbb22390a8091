"""The catalog's entry for one tensor function, and what its rule sees."""

import ast
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions.operands import Pieces, Tensor, as_float
from fcgen.compiler.catalog.functions.sizes import Sizes, has_batch
from fcgen.compiler.catalog.options import REQUIRED, Unset
from fcgen.compiler.catalog.site import Site, Text
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import ErrorCode, Problem
from fcgen.compiler.symbolic import Condition, Size, Value, show

ANY = "any"
# A layer reports the same mistakes as its function, in the words for layers.
_LAYER_ERROR_CODES: dict[ErrorCode, ErrorCode] = {
    "bad-argument": "bad-option",
    "shape-mismatch": "size-mismatch",
    "empty-result": "too-small",
}


class Function(NamedTuple):
    name: str
    signature: str  # PyTorch's, as `name:kind=default, ...`; kinds are in arguments.py
    rule: Callable[["Call"], TensorType | Pieces]
    module: str = "torch"  # where it is a function; empty if code calls only the method
    method: bool = True  # whether tensors have it as a method
    operator: Callable[..., Value] | None = None  # writes it, if it is no call
    # For analysis:
    family: Family = Family.OTHER
    output_range: Range = "unknown"
    nonlinear: str = ""  # ANY, or the arguments that must all come from inputs
    saves: str = ""  # for backward: arguments and `output`; `a/b` only for b's gradient
    view: bool = False  # the result can be its first argument's own memory
    gradient: bool = True  # passes one back
    reads: bool = True  # looks at its arguments' values, not only at their shapes
    random: str = ""  # ANY, or the argument that makes it so

    def parameters_of(self, *kinds: str) -> list[str]:
        return [each.name for each in parameters(self.signature) if each.kind in kinds]


Rule: TypeAlias = Callable[["Call"], TensorType]

# Entries of the sorts that several topics have.
functional = partial(Function, module="F", method=False)
elementwise = partial(Function, family=Family.ARITHMETIC)
along_axis = partial(Function, family=Family.ALONG_AXIS)
view = partial(Function, view=True, output_range="kept")


class Parameter(NamedTuple):
    name: str
    kind: str
    default: Value | Unset
    keyword_only: bool
    variadic: bool  # takes a list, or its items one by one


@cache
def parameters(signature: str) -> tuple[Parameter, ...]:
    """A signature, parsed. A parameter without a kind is a tensor."""
    found, keyword_only = [], False
    for part in signature.split(", "):
        if part != "*":
            head, _, default = part.lstrip("*").partition("=")
            id, _, kind = head.partition(":")
            value = ast.literal_eval(default) if default else REQUIRED
            variadic = part.startswith("*")
            found.append(Parameter(id, kind or "tensor", value, keyword_only, variadic))
        keyword_only = keyword_only or part.startswith("*")
    return tuple(found)


def samples_mix(site: Site, how: str) -> None:
    if not any(each.code == "samples-mix" and each.in_eval for each in site.suspicions):
        site.suspect(
            "samples-mix",
            f"{how}, so a sample's output depends on the rest of its batch",
            "dimension 0 is the batch: work along another one, such as dim=-1, or add "
            "`ignore: [samples-mix]` if this is meant",
        )


class Call:
    """One use of a function. Like a layer's rule, its rule never branches on a size."""

    def __init__(
        self, name: str, site: Site, tensors: Iterable[Tensor], is_layer: bool = False
    ) -> None:
        self.error_codes = _LAYER_ERROR_CODES if is_layer else {}
        self.name = name  # for messages
        self.site = site
        self.tensors = tuple(tensors)
        # The author's arguments and the defaults. The signature decides their types.
        self.values: dict[str, Any] = {}
        self.codes: dict[str, Value] = {}  # those to write; a rule may change them
        self.code: Value = None  # a rule may set it, to write the whole call itself
        self.becomes_float = False  # a rule may set it, to have the result converted
        self.gives_only_dtype: Tensor | None = None  # an argument whose batch may go

    @classmethod
    def of_layer(cls, site: Site) -> "Call":
        """A use of a layer, so that it can run the rule of its function."""
        label = site.labels[0] if site.labels else "its input"
        return cls(site.kind, site, [Tensor(site.x, None, label)], is_layer=True)

    def __getitem__(self, argument: str) -> Any:
        return self.values[argument]

    @property
    def x(self) -> Tensor:
        return self.tensors[0]

    @cached_property
    def sizes(self) -> Sizes:
        types = (*(each.type for each in self.tensors), *self.site.inputs)
        return Sizes({size for each in types for size in each.shape})

    def problem(self, code: ErrorCode, message: str, help: str) -> Problem:
        return Problem(self.error_codes.get(code, code), f"{self.name} {message}", help)

    def require(
        self,
        condition: Condition,
        message: Callable[[], str],
        help: Text,
        code: ErrorCode = "shape-mismatch",
        silent: str = "",
    ) -> None:
        code = self.error_codes.get(code, code)
        self.site.require(
            condition, code, lambda: f"{self.name} {message()}", help, silent=silent
        )

    def need_rank(self, tensor: Tensor, least: int) -> None:
        if tensor.rank < least:
            raise self.problem(
                "rank-mismatch",
                f"needs at least {least} dimension{'s' * (least > 1)}, got {tensor}",
                "add a dimension with unsqueeze, or keep one with keepdim=True",
            )

    def need_items(self, size: Size) -> None:
        """Fail if a dimension of the result would be empty."""
        self.require(
            self.sizes.at_least(size, 1),
            lambda: (
                f"would give a dimension of size {show(size)}"
                + (f", given {self.x}" if self.tensors else "")
            ),
            "keep at least one item in each dimension, for any size of batch",
            code="empty-result",
            silent="a dimension would be empty",
        )

    def axis(self, dim: int, extra: int = 0) -> int:
        """The axis of the first tensor, or of one with `extra` more dimensions."""
        rank = self.x.rank + extra
        self.need_rank(self.x, 1 - extra)
        if not -rank <= dim < rank:
            raise self.problem(
                "rank-mismatch",
                f"has no dimension {dim} in {self.x}",
                f"use one from {-rank} to {rank - 1}; the batch counts as dimension 0",
            )
        return dim % rank

    def axes(self, dims: tuple[int, ...] | None) -> list[int]:
        if dims is None:
            return list(range(self.x.rank))
        axes = [self.axis(dim) for dim in dims]
        if len(set(axes)) < len(axes):
            message = f"names a dimension twice in {show(dims)}"
            raise self.problem("bad-argument", message, "name each dimension once")
        return axes

    def mixes(self, how: str) -> None:
        samples_mix(self.site, f"{self.name} {how}")

    def works_along(self, *sizes: Value) -> None:
        """Note that values are combined or moved along dimensions of these sizes."""
        if has_batch(sizes):
            self.mixes(f"works along the batch of {self.x}")

    def make_float(self, argument: str) -> None:
        """Convert an integer tensor, which PyTorch would make float32 in any model."""
        if not self[argument].type.is_float:
            self.codes[argument] = as_float(self.codes[argument])
