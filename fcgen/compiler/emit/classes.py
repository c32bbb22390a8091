"""One class, put together from its methods."""

from fcgen.compiler.emit import snippets
from fcgen.compiler.emit.constructor.arguments import as_function, as_init
from fcgen.compiler.emit.constructor.attributes import write_attributes
from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.constructor.guards import write_guards
from fcgen.compiler.emit.constructor.modules import ModuleWriter
from fcgen.compiler.emit.forward.method import Forward, batch_check
from fcgen.compiler.emit.forward.submethods import method_units
from fcgen.compiler.emit.forward.values import Attributes
from fcgen.compiler.emit.python.code import (
    SELF,
    TENSOR,
    ClassCode,
    FunctionCode,
    FunctionParameter,
    on_self,
)
from fcgen.compiler.emit.python.imports import unshadowed
from fcgen.compiler.emit.python.names import Names
from fcgen.compiler.emit.python.statements import (
    Assign,
    Declare,
    Evaluate,
    If,
    Return,
    Statement,
)
from fcgen.compiler.emit.signatures import describe_method
from fcgen.compiler.emit.units import File, InnerClass, Unit
from fcgen.compiler.emit.variants import class_method
from fcgen.compiler.resolve.list_types import sizes_behind
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import Attribute, Name, Not, Role, Symbol, call


def named_class(
    file: File, unit: Unit, container: str | None
) -> ClassCode | FunctionCode:
    model = unit.owner
    if not model.plan.by_position:
        code = with_attributes(file, unit)[0]
    elif container:
        code = _with_container(file, unit, container)
    else:
        return _bare_sequential(file, unit)
    variants = (class_method(*each, model) for each in model.variants.items())
    return code._replace(methods=(*code.methods, *variants))


def with_attributes(file: File, unit: Unit) -> tuple[ClassCode, InnerClass]:
    """A class with an attribute for each step."""
    attributes, builder = Attributes(unit), _guarded_builder(file, unit)
    units = method_units(file, unit)
    written = {name: Forward(file, each, attributes) for name, each in units.items()}
    passed = _pass_in_sizes(unit, builder)
    for value, attribute in attributes.stored.items():
        builder.add(Assign(on_self(attribute), builder.lower(value)))
    if attributes.dtype_buffer:
        builder.add(Declare(on_self(attributes.dtype_buffer), TENSOR))
        builder.add(_register_anchor(attributes.dtype_buffer))
    write_attributes(ModuleWriter(file, unit, builder))
    constructor, names = as_function(unit, builder, file.class_names)
    arguments = {passed.get(each, each): name for each, name in names.items()}
    methods = list(as_init(constructor))
    if attributes.dtype_buffer:
        methods.append(_restore_anchor(attributes.dtype_buffer))
    docs = {each.name.value: each.doc for each in unit.owner.plan.methods}
    for name, each in written.items():
        doc = describe_method(each.unit, docs[name]) if name in docs else ""
        methods.append(each.method(name, arguments)._replace(doc=doc))
    inner = InnerClass("", tuple(arguments), written["forward"].values.passed_sizes)
    return ClassCode("", tuple(map(unshadowed, methods))), inner


def _register_anchor(name: str) -> Statement:
    one = call("torch.ones", ())
    return Evaluate(call(on_self("register_buffer"), name, one, persistent=False))


def _restore_anchor(name: str) -> FunctionCode:
    """An earlier release may have written the same class without the buffer."""
    body: list[Statement] = [
        Evaluate(call(Attribute(call("super"), "__setstate__"), Name("state"))),
        If(Not(call("hasattr", SELF, name)), [_register_anchor(name)], []),
    ]
    parameters = FunctionParameter("self"), FunctionParameter("state", Name("object"))
    doc = "Opens a model that was pickled without this buffer."
    return FunctionCode("__setstate__", parameters, None, body, doc)


def _with_container(file: File, unit: Unit, container: str) -> ClassCode:
    """A class whose one attribute is an nn.Sequential of all the steps."""
    builder, holder = _guarded_builder(file, unit), on_self(container)
    ModuleWriter(file, unit, builder).sequence(unit.steps, holder, "nn.Sequential")
    constructor, _ = as_function(unit, builder, file.class_names)
    ((ref, type_),) = unit.inputs.items()
    x = "x" if ref.name == "input" else ref.name
    out = Name(Names([x]).fresh("out"))
    body: list[Statement] = [Assign(out, call(holder, Name(x)), TENSOR), Return(out)]
    if unit.checks_batch:
        body.insert(0, batch_check(x, type_))
    parameters = (FunctionParameter("self"), FunctionParameter(x, TENSOR))
    forward = FunctionCode("forward", parameters, TENSOR, body)
    return ClassCode("", (*as_init(unshadowed(constructor)), forward))


def _bare_sequential(file: File, unit: Unit) -> FunctionCode:
    builder = _guarded_builder(file, unit)
    holder = builder.module_local("model", "model")
    ModuleWriter(file, unit, builder).sequence(unit.steps, holder, "nn.Sequential")
    if unit.checks_batch:
        (type_,) = unit.inputs.values()
        hook = snippets.BATCH_HOOK._replace(body=(batch_check("x", type_),))
        check = call(file.snippet(hook))
        builder.call_method(holder, "register_forward_pre_hook", check)
    builder.add(Return(builder.take_back(holder)))
    function, _ = as_function(unit, builder, file.class_names)
    return unshadowed(function._replace(returns=Name("nn.Sequential")))


def _guarded_builder(file: File, unit: Unit) -> Builder:
    """A constructor's first statements, which check its arguments."""
    builder = Builder(file.counted)
    if unit.role == "named":
        write_guards(builder, unit.owner.guards)
    return builder


def _pass_in_sizes(unit: Unit, builder: Builder) -> dict[Symbol, Expr]:
    """An argument for each input size that an earlier loop has already worked out."""
    passed: dict[Symbol, Expr] = {}
    if unit.role not in ("body", "parallel"):
        return passed
    for size in (size for type_ in unit.inputs.values() for size in type_.shape):
        sizes = sizes_behind(size)
        value, role = (size, Role.SIZE) if sizes is None else (sizes, Role.LOOP)
        if isinstance(value, Expr) and (binding := first_binding(value)) is not None:
            symbol = Symbol(show(binding), role, value.type, f"passed {len(passed)}")
            builder.known[value], passed[symbol] = symbol, value
    return passed
