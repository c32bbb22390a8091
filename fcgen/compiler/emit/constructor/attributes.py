"""A constructor in which each step is an attribute of its own name."""

from dataclasses import replace

from fcgen.compiler.emit.constructor.guards import write_guards
from fcgen.compiler.emit.constructor.modules import IDENTITY, ModuleWriter
from fcgen.compiler.emit.constructor.weights import write_tensor
from fcgen.compiler.emit.python.code import SELF, on_self
from fcgen.compiler.emit.python.layout import METHOD_INDENT, fits_on_a_line
from fcgen.compiler.emit.python.statements import Assign, comments_on
from fcgen.compiler.resolve.definitions import FormulaDef, StepDef
from fcgen.compiler.resolve.plan import Holder
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Index, Name, call

_INDENT = METHOD_INDENT + 4  # with room for the names that locals are yet to get


def write_attributes(writer: ModuleWriter) -> None:
    unit = writer.unit
    if unit.role == "named":
        for tensor in unit.owner.tensors:
            write_guards(writer.builder, tensor.guards, tensor.name)
            write_tensor(writer.builder, tensor)
    for defined in unit.steps:
        if defined.made is None or isinstance(defined.made, FormulaDef):
            writer.guard(defined, defined.when)
        else:
            if unit.role != "parallel":  # Its comment stands where it is made.
                writer.builder.statements += comments_on(defined.step.entry.doc)
            _write_module(writer, defined)
        writer.settle_sizes(defined)


def _write_module(writer: ModuleWriter, defined: StepDef) -> None:
    attribute = SELF if writer.unit.role == "parallel" else on_self(defined.step.name)
    if defined.step.holder is not None:
        _write_item(writer, defined, defined.step.holder)
    elif defined.when is True:
        writer.assign(defined, attribute)
    else:
        _write_optional(writer, defined, attribute)


def _write_item(writer: ModuleWriter, defined: StepDef, holder: Holder) -> None:
    """A step named like `layers.0`, in an nn.ModuleList or an nn.ModuleDict."""
    attribute, builder = on_self(holder.name), writer.builder

    def put(module: Value) -> None:
        if holder.is_list:
            builder.call_method(attribute, "append", module)
        else:
            builder.add(Assign(Index(attribute, holder.items[defined.step]), module))

    if next(iter(holder.items)) is defined.step:
        class_name = "nn.ModuleList" if holder.is_list else "nn.ModuleDict"
        builder.add(Assign(attribute, call(class_name)))
    if defined.when is False:
        put(IDENTITY)
    elif defined.when is True or writer.is_one_call(defined):
        put(writer.module(defined))
    else:
        with builder.provided(defined.when) as statement:
            put(writer.module(replace(defined, when=True)))
        with builder.inside(statement.otherwise):
            put(IDENTITY)


def _write_optional(writer: ModuleWriter, defined: StepDef, attribute: Expr) -> None:
    builder = writer.builder
    if defined.when is False:
        builder.add(Assign(attribute, IDENTITY))
        return
    if writer.is_one_call(defined):
        choice = Assign(attribute, writer.call_or_identity(defined))
        if fits_on_a_line(choice, _INDENT):
            builder.add(choice)
            return
    builder.add(Assign(attribute, IDENTITY, Name("nn.Module")))
    with builder.provided(defined.when):
        module = writer.module(replace(defined, when=True))
        builder.add(Assign(attribute, builder.take_back(module)))
