"""How `forward` reaches what is no tensor: sizes from its inputs, params from `self`."""

from itertools import chain
from typing import Any

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.code import Line, Names
from fcgen.compiler.emit.lowering import as_python
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.emit.variables import Variables
from fcgen.compiler.resolve.names import GRAPH_ATTRIBUTES, MODULE_ATTRIBUTES
from fcgen.compiler.resolve.needs import find_size, is_size
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Condition, Expr, Value, show
from fcgen.compiler.symbolic.nodes import name, rewrite, symbols_in
from fcgen.compiler.symbolic.printer import show_condition


class Values:
    def __init__(
        self, unit: Unit, variables: Variables, types: dict[Ref, TensorType]
    ) -> None:
        self.unit, self.variables, self.types = unit, variables, types
        self.sizes: dict[Expr, str] = {}  # the variable of each
        self.stored: dict[Expr, str] = {}  # what the constructor must keep on self
        self.dtype_buffer = ""  # kept to follow `.to(dtype)`, where no input is a float
        own = {each.step.key.partition(".")[0] for each in unit.steps}
        own.update(each.name for each in unit.owner.tensors)
        self._attributes = Names(MODULE_ATTRIBUTES, GRAPH_ATTRIBUTES, own)

    @property
    def passed_sizes(self) -> tuple[Expr, ...]:
        """Those that no input shows, so that the caller has to give them."""
        inputs = self.unit.inputs.values()
        return tuple(size for size in self.sizes if find_size(size, inputs) is None)

    def read_sizes(self) -> list[Line]:
        lines, inputs = [], self.unit.inputs
        places = {
            find_size(size, inputs.values()): id for size, id in self.sizes.items()
        }
        for number, (ref, type_) in enumerate(inputs.items()):
            axes = [places.get((number, axis), "_") for axis in range(len(type_.shape))]
            read = [axis for axis, id in enumerate(axes) if id != "_"]
            if len(read) > 1:
                lines.append(Line(f"{', '.join(axes)} = {self.variables[ref]}.shape"))
            elif read:
                lines.append(
                    Line(f"{axes[read[0]]} = {self.variables[ref]}.shape[{read[0]}]")
                )
        return lines

    def symbol(self, symbol: Expr) -> str:
        is_readable = find_size(symbol, self.unit.inputs.values()) is not None
        if is_size(symbol) and (is_readable or self.unit.role == "body"):
            if symbol not in self.sizes:
                self.sizes[symbol] = self.variables.fresh(symbol.args[0])
            return self.sizes[symbol]
        return self._store(symbol, symbol.args[0])

    def condition(self, when: Condition, step: str) -> str:
        """A `when`. One that needs several values is decided in the constructor."""
        if isinstance(when, Expr) and len(symbols_in(when)) > 1:
            return self._store(when, f"use_{step}")
        return show_condition(self.code(when, []))

    def spell(self, value: Value) -> str:
        return show(self.code(value, []))

    def code(self, code: Any, reads: list[str]) -> Any:
        """A formula's code, with the variables in `reads` for `$0`, `$1`..."""

        def replace(part: Expr) -> Any:
            if part.op == "symbol":
                return name(self.symbol(part))
            if part.op != "name" or not part.args[0].startswith("$"):
                return NotImplemented
            if part.args[0] == "$device":
                return name(f"{next(chain(reads, self.variables.holds))}.device")
            is_dtype = part.args[0] == "$dtype"
            return name(self._dtype() if is_dtype else reads[int(part.args[0][1:])])

        return rewrite(as_python(code), replace)

    def _store(self, value: Expr, wanted: str) -> str:
        if value not in self.stored:
            self.stored[value] = self._attribute(wanted)
        return f"self.{self.stored[value]}"

    def _attribute(self, wanted: str) -> str:
        return self._attributes.fresh(wanted + "_" * (wanted in self._attributes))

    def _dtype(self) -> str:
        for variable, ref in self.variables.holds.items():
            if self.types[ref].is_float:
                return f"{variable}.dtype"
        self.dtype_buffer = self.dtype_buffer or self._attribute("dtype_anchor")
        return f"self.{self.dtype_buffer}.dtype"
