"""The catalog's entry for one kind of layer."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.options import Option
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType

# How forward calls the module. All but "plain" need more than `module(*inputs)`.
Calling = Literal["plain", "recurrent", "cell", "attention", "encoder", "decoder"]


class Kind(NamedTuple):
    name: str  # the catalog's spelling
    torch_class: str  # in torch.nn; empty where the rule picks it by rank
    family: Family
    doc: str
    rule: Callable[[Site], TensorType]
    options: tuple[Option, ...] = ()  # in the order of PyTorch's signature
    main: str | None = None
    stem: str = ""  # of its checkpoint key, where that is not `name`
    inputs: tuple[int, int] = (1, 1)  # the fewest and the most that it reads
    calling: Calling = "plain"
    state: tuple[str, ...] = ()  # the parts of what it carries from step to step
    always: tuple[tuple[str, object], ...] = ()  # arguments that are not a choice
    spatial_axes: int = 0  # after the channels, where it takes only so many
    keeps_shape: bool = False  # so checking can go on past a mistake in it
    takes_unbatched: bool = False  # may read a result that has no batch axis
    random_in_eval: bool = False  # two calls on one input differ, even in eval mode
    # For analysis:
    output_range: Range = "unknown"
    nonlinear: bool = False
    saves_input: bool = True  # backward needs the input's values
    saves_output: bool = False  # backward needs the output's values (not in place)
    saves_output_in_place: bool = False  # the same, with `inplace: true`
    ignores_inplace: bool = False  # takes `inplace: true`, and copies all the same
    may_alias: bool = False  # the output can be the input's own memory, in any mode
