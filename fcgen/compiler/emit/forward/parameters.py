"""How a method reaches a layer's parameter, in a way that type checkers follow."""

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.emit.python.code import SELF, TENSOR
from fcgen.compiler.resolve.plan import ParameterPath, Step
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import Attribute, Index, Name, call


def module_in(owner: Expr, step: Step) -> Expr:
    if step.holder is None:
        return Attribute(owner, step.name)
    item = step.holder.items[step]
    holder = Attribute(owner, step.holder.name)
    return Index(holder, int(item) if step.holder.is_list else item)


def parameter_code(path: ParameterPath, item: Expr | None = None) -> Expr:
    """`item` is the path's first module, where a loop has it in a variable."""
    code: Expr = SELF
    has_class = True
    for step in path.steps:
        is_item = item is not None and step is path.steps[0]
        code = item if item is not None and is_item else module_in(code, step)
        if is_item or step.holder:  # To a type checker, an item is any module.
            class_name = _class_of(step)
            has_class = class_name is not None
            code = call("typing.cast", class_name, code) if has_class else code
    for part in path.name.split("."):
        code = Attribute(code, part)
    return code if has_class and _is_typed(path) else call("typing.cast", TENSOR, code)


def _class_of(step: Step) -> Name | None:
    """None where the input's rank decides."""
    if step.block is not None:
        return Name(step.block.name)
    assert step.kind is not None
    return Name(f"nn.{step.kind.torch_class}") if step.kind.torch_class else None


def _is_typed(path: ParameterPath) -> bool:
    """Whether PyTorch's hints say that it is a Tensor, and never None."""
    kind = path.steps[-1].kind
    if kind is None:
        return True
    is_optional = kind.family is Family.CONVOLUTION and path.name == "bias"
    return not is_optional and kind.calling != "recurrent"
