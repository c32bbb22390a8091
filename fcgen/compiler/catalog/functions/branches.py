"""`a if condition else b`, where params or `training` decide."""

from typing import NamedTuple

from fcgen.compiler.catalog.functions.broadcasting import same_shape
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.operands import (
    TRAINING,
    Application,
    Operand,
    Scalar,
    Tensor,
)
from fcgen.compiler.catalog.functions.scalars import combine
from fcgen.compiler.catalog.site import Requirement, Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import (
    Condition,
    Expr,
    all_of,
    any_of,
    choose,
    invert,
    is_free,
    show,
)
from fcgen.compiler.symbolic.algebra import bad_expression, truth
from fcgen.compiler.symbolic.evaluation import choose_size, substitute
from fcgen.compiler.symbolic.nodes import Conditional, symbols_in


class Branch(NamedTuple):
    result: Operand
    site: Site  # its own, since what it requires counts only while it is taken


def either(site: Site, condition: Scalar, then: Branch, otherwise: Branch) -> Operand:
    holds = truth(condition.value)
    if is_free(holds):
        raise bad_expression(
            f"the condition {show(holds)} may differ from call to call",
            "choose by params or by training; min, max and where work on any size",
        )
    if isinstance(condition.value, Conditional) and condition.code is condition.value:
        condition = Scalar(holds, holds)  # It is written `a or b`, not `a if a else b`.
    _merge_branch(site, holds, then.site)
    _merge_branch(site, invert(holds), otherwise.site)
    a, b = then.result, otherwise.result
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return combine(Conditional, [condition, a, b])
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        message = f"one branch gives {a}, the other {b}"
        raise bad_expression(message, "give a tensor in both, or a number in both")
    call = Call("if", site, (a, b))
    if a.dtype != b.dtype:
        message = f"gives {a.dtype} in one branch and {b.dtype} in the other"
        raise call.problem("dtype-mismatch", message, "convert one with .float()")
    by_params = TRAINING not in symbols_in(holds)
    if by_params and a.rank == b.rank and a.type.batch_axes == b.type.batch_axes:
        pairs = zip(a.shape, b.shape, strict=True)
        shape = tuple(choose_size(holds, *pair) for pair in pairs)
    else:
        shape = same_shape(call, silent="both branches must give the same shape")
    below = a.type.below if a.type.below == b.type.below else None
    code = Conditional(condition.code, a.code, b.code)
    made_by = Application("if", {"condition": holds}, (a, b))
    return Tensor(TensorType(shape, a.dtype, below), code, made_by=made_by)


def _merge_branch(site: Site, taken: Condition, branch: Site) -> None:
    """Add the branch's requirements, lints and cost to those of the formula."""
    in_training, in_eval = (substitute(taken, {TRAINING: on}) for on in (True, False))
    may_run_in_eval = in_eval is not False
    never = all_of((invert(in_training), invert(in_eval)))
    for condition, silent in branch.requirements:
        site.remember(any_of((never, condition)), silent)
    for condition, message in branch.assumptions:
        if isinstance(assumed := any_of((never, condition)), Expr):
            site.assumptions.append(Requirement(assumed, message))
    for each in branch.suspicions:
        site.suspicions.append(each._replace(in_eval=each.in_eval and may_run_in_eval))
    if (count := branch.multiply_adds) is not None:
        site.add_cost(lambda: choose(in_eval, count(), 0))
