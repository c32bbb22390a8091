"""`layer: PARAM`: a function that makes the layer that a word names."""

from dataclasses import replace

from fcgen.compiler.catalog.options import INFERRED
from fcgen.compiler.emit.constructor.arguments import as_function
from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.constructor.modules import ModuleWriter
from fcgen.compiler.emit.python.code import FunctionCode
from fcgen.compiler.emit.python.imports import unshadowed
from fcgen.compiler.emit.python.statements import Return
from fcgen.compiler.emit.units import File, Unit
from fcgen.compiler.resolve.definitions import CallDef, LayerDef, StepDef
from fcgen.compiler.resolve.names import snake_case
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Name, Role, Symbol


def factory(file: File, unit: Unit) -> tuple[FunctionCode, tuple[Value, ...]]:
    """The function, and what to call it with. The caller checks the guards."""
    builder, (input,) = Builder(file.counted), unit.inputs.values()
    # With its sizes as arguments, one function serves layers of every width.
    sizes: dict[Value, Symbol] = {
        size: Symbol("features", Role.SIZE, int, f"axis {axis:02}")
        for axis, size in enumerate(input.shape)
    }
    builder.known.update({k: v for k, v in sizes.items() if isinstance(k, Expr)})
    writer = ModuleWriter(file, unit, builder)
    # `return nn.Identity()` reads best at the end.
    steps = sorted(unit.steps, key=lambda each: each.step.entry.kind == "identity")
    for each in steps:
        with builder.provided(each is steps[-1] or each.when):
            alone = replace(_sized_by(sizes, each), when=True, guards=())
            kind = each.step.entry.kind
            module = builder.module_local(snake_case(kind), kind)
            writer.assign(alone, module)
            builder.add(Return(builder.take_back(module)))
    function, names = as_function(unit, builder, file.class_names)
    passed = {symbol: size for size, symbol in sizes.items()}
    function = unshadowed(function._replace(returns=Name("nn.Module")))
    return function, tuple(passed.get(each, each) for each in names)


def _sized_by(sizes: dict[Value, Symbol], defined: StepDef) -> StepDef:
    """The step, with a symbol for each number that it inferred from its input."""

    def named(value: Value) -> Value:
        if type(value) is tuple:
            return tuple(map(named, value))
        return sizes.get(value, value) if type(value) is int else value

    made = defined.made
    if isinstance(made, LayerDef):
        inferred = (e.name for e in made.kind.options if e.default is INFERRED)
        options = made.options | {name: named(made.options[name]) for name in inferred}
        return replace(defined, made=made._replace(options=options))
    assert isinstance(made, CallDef)
    pairs = zip(made.block.arguments, made.values, strict=True)
    values = tuple(named(v) if each.default is None else v for each, v in pairs)
    return replace(defined, made=made._replace(values=values))
