"""Matrix products and attention."""

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import (
    broadcast,
    one_dtype,
    stretch_to,
)
from fcgen.compiler.catalog.functions.einsum import EINSUM
from fcgen.compiler.catalog.functions.function import ANY, Call, Function, functional
from fcgen.compiler.catalog.functions.operands import (
    TRAINING,
    TRAINING_CODE,
    Tensor,
    replaced,
)
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import Size, all_of, invert, product, show
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Conditional


def _contract(call: Call, a: Tensor, a_size: Size, b: Tensor, b_size: Size) -> None:
    call.require(
        call.sizes.same(a_size, b_size),
        lambda: f"cannot multiply {a} by {b}: {show(a_size)} is not {show(b_size)}",
        "the sizes that are summed over must be equal; transpose(-2, -1) swaps the "
        "last two",
    )
    call.works_along(a_size)


def _matmul(call: Call) -> TensorType:
    a, b = call.tensors
    dtype = one_dtype(call)
    call.need_rank(a, 1)
    call.need_rank(b, 1)
    _contract(call, a, a.shape[-1], b, b.shape[-min(2, b.rank)])
    leading = broadcast(call, (a.shape[:-2], b.shape[:-2]), call.tensors)
    shape = (*leading, *a.shape[-2:-1], *b.shape[1:][-1:])
    call.site.add_cost(lambda: product(shape) * a.shape[-1])
    return TensorType(shape, dtype)


def _linear(call: Call) -> TensorType:
    x, weight, bias = call["input"], call["weight"], call["bias"]
    call.need_rank(x, 1)
    for tensor, rank in ((weight, 2), (bias, 1)):
        if tensor is not None and tensor.rank != rank:
            raise call.problem(
                "rank-mismatch",
                f"needs a matrix as weight and a vector as bias, got {tensor}",
                "a weight is (out_features, in_features); einsum takes any axes",
            )
    _contract(call, x, x.shape[-1], weight, weight.shape[1])
    if bias is not None:
        stretch_to(call, bias, weight.shape[:1])
    shape = (*x.shape[:-1], weight.shape[0])
    call.site.add_cost(lambda: product(shape) * x.shape[-1])
    return TensorType(shape)


def _shared_heads(call: Call, query: Tensor, other: Tensor) -> Shape:
    """The leading sizes of a key or a value, once its heads serve several queries."""
    if not call["enable_gqa"]:
        return other.shape[:-2]
    call.need_rank(query, 3)
    call.need_rank(other, 3)
    call.require(
        call.sizes.divides(other.shape[-3], query.shape[-3])[0],
        lambda: f"cannot share the heads of {other} among those of {query}",
        "make the number of query heads a multiple of the others",
    )
    return replaced(other.shape, other.rank - 3, query.shape[-3])[:-2]


def _dropout_in_training(call: Call) -> None:
    p = call["dropout_p"]
    while_training = substitute(p, {TRAINING: True})
    call.require(
        all_of((while_training >= 0, while_training <= 1)),
        lambda: f"has dropout_p={show(p)}",
        "give a probability from 0 to 1",
        code="bad-argument",
    )
    if substitute(p, {TRAINING: False}) != 0:
        code = Conditional(TRAINING_CODE, call.codes["dropout_p"], 0.0)
        call.codes["dropout_p"] = code


def _attention(call: Call) -> TensorType:
    query, key, value = call.tensors[:3]
    mask = call["attn_mask"]
    for each in (query, key, value):
        call.need_rank(each, 2)
    _contract(call, query, query.shape[-1], key, key.shape[-1])
    _contract(call, key, key.shape[-2], value, value.shape[-2])
    keys, values = _shared_heads(call, query, key), _shared_heads(call, query, value)
    leading = broadcast(call, (query.shape[:-2], keys), (query, key))
    scores = (*leading, query.shape[-2], key.shape[-2])
    if call["is_causal"] is not False and has_batch(query.shape[-2]):
        call.works_along(query.shape[-2])
    if mask is not None:
        call.need_rank(mask, 2)
        if mask.dtype not in ("bool", "float32"):
            message = f"needs booleans or floats as attn_mask, got {mask.dtype} {mask}"
            raise call.problem("dtype-mismatch", message, "convert it with .bool()")
        call.require(
            all_of(
                invert(substitute(call["is_causal"], {TRAINING: training}))
                for training in (True, False)
            ),
            lambda: "takes attn_mask or is_causal, not both",
            "join them: attn_mask=mask & ones(seq, seq).tril().bool()",
            code="bad-argument",
        )
        stretch_to(call, mask, scores)
    _dropout_in_training(call)
    call.site.add_cost(lambda: product(scores) * (query.shape[-1] + value.shape[-1]))
    leading = broadcast(call, (leading, values), (query, value))
    return TensorType((*leading, query.shape[-2], value.shape[-1]))


MATMUL = Function(
    "matmul",
    "input, other",
    _matmul,
    nonlinear="input other",
    saves="input/other other/input",
    family=Family.MATRIX_PRODUCT,
)
FUNCTIONS = (
    MATMUL,
    EINSUM,
    functional(
        "linear",
        "input:floats, weight:floats, bias:floats=None",
        _linear,
        nonlinear="input weight",
        saves="input/weight weight/input",
        family=Family.LINEAR,
    ),
    functional(
        "scaled_dot_product_attention",
        "query:floats, key:floats, value:floats, attn_mask=None, dropout_p:number=0.0, "
        "is_causal:flag=False, *, scale:number=None, enable_gqa:switch=False",
        _attention,
        nonlinear=ANY,
        saves="query key value attn_mask output",
        random="dropout_p",
        family=Family.ATTENTION,
    ),
)
