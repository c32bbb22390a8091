"""Running a function's rule on its arguments, and writing the call."""

from collections.abc import Mapping, Sequence

from fcgen.compiler import limits
from fcgen.compiler.catalog.functions.arguments import Context, bind, convert, note_uses
from fcgen.compiler.catalog.functions.function import (
    Call,
    Function,
    Parameter,
    parameters,
)
from fcgen.compiler.catalog.functions.operands import (
    Application,
    Operand,
    Pieces,
    Tensor,
    Tensors,
    as_float,
    method,
    spliced,
)
from fcgen.compiler.catalog.functions.sizes import per_sample
from fcgen.compiler.catalog.options import REQUIRED
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic.nodes import FunctionCall, Keyword, Starred, Value


def apply(
    function: Function,
    site: Site,
    context: Context,
    positional: Sequence[Operand],
    keywords: Mapping[str, Operand],
    *,
    name: str,
    as_method: bool = False,
) -> Tensor | Pieces:
    signature = parameters(function.signature)
    given = bind(Call(name, site, ()), signature, positional, keywords)
    ordered = [given[each.name] for each in signature if each.name in given]
    call = Call(name, site, (each for item in ordered for each in _tensors_in(item)))
    for parameter in signature:
        id = parameter.name
        if id in given:
            call.values[id] = convert(call, parameter, given[id], context.expand)
            call.codes[id] = given[id].code
        elif parameter.default is REQUIRED:
            help = f"give it, as in {function.name}(x, {id}=...)"
            raise call.problem("bad-argument", f"needs the argument {id}", help)
        else:
            call.values[id] = parameter.default
    result = function.rule(call)
    note_uses(call, signature, result, context)
    by_position = [each for each in signature if each.name in given.keys() - keywords]
    code = call.code
    if code is None:
        code = _code_of(function, call.codes, by_position, as_method)
    made_by = Application(function.name, call.values, call.tensors)
    if isinstance(result, Pieces):
        pick = result.pick
        return Pieces(lambda at: checked(call, pick(at)), code, made_by, result.names)
    code = as_float(code) if call.becomes_float else code
    return Tensor(checked(call, result), code, made_by=made_by)


def _tensors_in(operand: Operand) -> tuple[Tensor, ...]:
    if isinstance(operand, Tensors):
        return operand.items
    return (operand,) if isinstance(operand, Tensor) else ()


def checked(call: Call, result: TensorType) -> TensorType:
    """The result, after the checks that all functions share."""
    if len(result.shape) > limits.RANK:
        message = f"would give more than {limits.RANK} dimensions"
        raise call.problem("limit", message, "merge some with flatten")
    axes = result.batch_axes
    if len(axes) > 1:
        call.mixes(f"pairs each sample with every other, in {result}")
    elif axes and per_sample(result.shape[axes[0]]) is None:
        call.mixes(f"changes the number of samples, in {result}")
    elif not axes:
        for each in call.tensors:
            if each.type.batch_axes and each is not call.gives_only_dtype:
                call.mixes(f"removes the batch from {each}")
    return result


def _code_of(
    function: Function,
    codes: Mapping[str, Value],
    by_position: Sequence[Parameter],
    as_method: bool,
) -> Value:
    """The call as the author wrote it, as far as PyTorch has it that way."""
    signature = parameters(function.signature)
    if function.operator:
        return function.operator(*codes.values())
    arguments: list[Value] = []
    named = dict(codes)
    for parameter in signature:
        if parameter.variadic:
            match spliced(named.pop(parameter.name)):
                case (Starred(sizes),):  # torch.fx cannot unpack `*x.shape`.
                    arguments.append(sizes)
                case items:
                    arguments += items or [()]
        elif parameter is signature[0] or parameter in by_position:
            arguments.append(named.pop(parameter.name))
    arguments += [Keyword(id, code) for id, code in named.items()]
    if function.method and (as_method or not function.module):
        return method(arguments[0], function.name, *arguments[1:])
    return FunctionCall(f"{function.module}.{function.name}", tuple(arguments))
