"""How a method reaches what is no tensor: sizes from its inputs, params from `self`."""

from itertools import chain

from fcgen.compiler.analysis.precision import Casts
from fcgen.compiler.catalog.functions.operands import (
    DEVICE,
    FLOAT_DTYPE,
    PRECISE_DTYPE,
    as_float,
)
from fcgen.compiler.emit.forward.dtypes import Dtypes
from fcgen.compiler.emit.forward.variables import Variables
from fcgen.compiler.emit.python.code import UNUSED, on_self
from fcgen.compiler.emit.python.lists import as_python
from fcgen.compiler.emit.python.names import Names
from fcgen.compiler.emit.python.statements import Assign, Statement
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.dependencies import find_size, is_size
from fcgen.compiler.resolve.names import (
    GRAPH_ATTRIBUTES,
    MODULE_ATTRIBUTES,
    SEQUENTIAL_ATTRIBUTES,
)
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import BATCH, Condition, Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    FunctionCall,
    Index,
    Keyword,
    Name,
    Symbol,
    call,
    rewrite,
    rewrite_inside,
    symbols_in,
    walk,
)

_TAKE_SIZES = ("torch.zeros", "torch.ones", "torch.rand", "torch.randn")


class Attributes:
    """What the constructor keeps on `self` for the other methods to read."""

    def __init__(self, unit: Unit) -> None:
        self.stored: dict[Expr, str] = {}
        self.dtype_buffer = ""  # follows `.to(dtype)`, where no input is a float
        own = {each.step.key.partition(".")[0] for each in unit.steps}
        own.update(each.name.partition(".")[0] for each in unit.owner.tensors)
        own.update(each.name.value for each in unit.owner.plan.methods)
        if unit.role == "parallel":
            own.update(SEQUENTIAL_ATTRIBUTES)
        self._names = Names(
            MODULE_ATTRIBUTES, GRAPH_ATTRIBUTES, own, unit.owner.variants
        )

    def store(self, value: Expr, wanted: str) -> Expr:
        if value not in self.stored:
            self.stored[value] = self._fresh(wanted)
        return on_self(self.stored[value])

    def dtype_anchor(self) -> Expr:
        self.dtype_buffer = self.dtype_buffer or self._fresh("dtype_anchor")
        return on_self(self.dtype_buffer)

    def _fresh(self, wanted: str) -> str:
        return self._names.fresh(f"{wanted}_" if wanted in self._names else wanted)


class Values:
    def __init__(
        self, unit: Unit, variables: Variables, attributes: Attributes, casts: Casts
    ) -> None:
        self.unit, self.variables, self.attributes = unit, variables, attributes
        self.casts = casts
        self.dtypes = Dtypes(unit, variables, casts, attributes.dtype_anchor)
        self.sizes: dict[Symbol, Name] = {}  # the variable of each
        self.loop_variables: dict[Symbol, Name] = {}  # of the loops in this method

    @property
    def passed_sizes(self) -> tuple[Symbol, ...]:
        """Those that no input shows, so that the caller has to give them."""
        inputs = self.unit.required_inputs.values()
        return tuple(size for size in self.sizes if find_size(size, inputs) is None)

    def read_sizes(self) -> list[Statement]:
        """The statements that take sizes from the shapes of the inputs."""
        statements: list[Statement] = []
        inputs = self.unit.required_inputs
        places = {
            find_size(size, inputs.values()): name for size, name in self.sizes.items()
        }
        for number, (ref, type_) in enumerate(inputs.items()):
            shape, axes = Attribute(self.variables[ref], "shape"), len(type_.shape)
            names = tuple(places.get((number, axis), UNUSED) for axis in range(axes))
            read = [axis for axis, name in enumerate(names) if name is not UNUSED]
            if len(read) > 1:
                statements.append(Assign(names, shape))
            elif read:
                statements.append(Assign(names[read[0]], Index(shape, read[0])))
        return statements

    def symbol(self, symbol: Symbol) -> Expr:
        if symbol in self.loop_variables:
            return self.loop_variables[symbol]
        if is_size(symbol) and (self._is_readable(symbol) or self.unit.role == "body"):
            if symbol not in self.sizes:
                self.sizes[symbol] = self.variables.fresh(symbol.id)
            return self.sizes[symbol]
        return self.attributes.store(symbol, symbol.id)

    def _is_readable(self, size: Symbol) -> bool:
        return find_size(size, self.unit.required_inputs.values()) is not None

    def condition(self, when: Condition, step: str) -> Value:
        """A `when`. One that needs several values is decided in the constructor."""
        is_fixed = symbols_in(when).isdisjoint(self.loop_variables)
        if isinstance(when, Expr) and len(when.symbols) > 1 and is_fixed:
            return self.attributes.store(when, f"use_{step}")
        return self.read(when)

    def tensor(self, ref: Ref, reader: Step | None) -> Expr:
        """A result as a step reads it. Without a step, as the method returns it."""
        if (reader, ref) in self.casts.rounded_reads:
            return as_float(self.variables[ref], self.dtypes.model())
        return self.variables[ref]

    def read(self, value: Value, operands: tuple[Ref, ...] = ()) -> Value:
        """A value as the method reads it. In a formula, `operands` are `$0`, `$1`..."""
        placeholders: dict[Expr, Expr] = {
            Name(f"${number}"): self.variables[ref]
            for number, ref in enumerate(operands)
        }

        # Beside other sizes that go by name, `batch` reads better than `x.shape[0]`.
        if any(map(is_size, symbols_in(value))) and self._is_readable(BATCH):
            for number, ref in enumerate(operands):
                type_ = self.variables.types.get(ref)
                first_size = Index(Attribute(Name(f"${number}"), "shape"), 0)
                if type_ and type_.shape[:1] == (BATCH,) and first_size in walk(value):
                    placeholders[first_size] = self.symbol(BATCH)

        def replace(part: Expr) -> Value:
            if isinstance(part, Symbol):
                return self.symbol(part)
            if part is DEVICE:
                at_hand = chain(operands, self.variables.lasting())
                tensor = next(ref for ref in at_hand if ref.origin != "list")
                return Attribute(self.variables[tensor], "device")
            if part is FLOAT_DTYPE:
                return self.dtypes.model(operands)
            if part is PRECISE_DTYPE:
                return self.dtypes.precise()
            if part in placeholders:
                return placeholders[part]
            return rewrite_inside(_traceable(part), replace)

        return rewrite(as_python(value), replace)


def _traceable(part: Expr) -> Expr:
    """While torch.fx traces, PyTorch takes `zeros((batch, n))` but not `zeros(batch, n)`."""
    if isinstance(part, FunctionCall) and part.function in _TAKE_SIZES:
        sizes = tuple(each for each in part.arguments if not isinstance(each, Keyword))
        if len(sizes) > 1 and isinstance(sizes[0], Expr):
            return call(part.function, sizes, *part.arguments[len(sizes) :])
    return part
