"""What is known about a tensor without making it."""

from typing import NamedTuple, TypeAlias

from fcgen.compiler.symbolic import BATCH, Expr, Size, show_shape

Shape: TypeAlias = tuple[Size, ...]

# The dtypes of inputs and tensors. Layers hold float32 weights until `.to()` is called.
DTYPES = ("float32", "int64", "int32", "bool")


class TensorType(NamedTuple):
    """`shape` is whole: the batch is the symbol `BATCH`, wherever it has moved to."""

    shape: Shape
    dtype: str = "float32"
    below: Size | None = None  # for counted indices: each is at least 0 and below this
    length: Size | None = None  # of a list of tensors: see `resolve/list_types.py`

    def __str__(self) -> str:
        return show_shape(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype == "float32"

    @property
    def count_items(self) -> Size:
        """A list's length. A tensor counts as one."""
        return 1 if self.length is None else self.length

    @property
    def sample_shape(self) -> Shape:
        """The shape without the batch."""
        return tuple(size for size in self.shape if size is not BATCH)

    @property
    def batch_axes(self) -> list[int]:
        return [
            axis
            for axis, size in enumerate(self.shape)
            if isinstance(size, Expr) and BATCH in size.symbols
        ]
