"""Layers that work on the last axis, and embeddings."""

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.operands import replaced
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    BIAS,
    inferred,
    need_axes,
    need_dtype,
    require_of_pair,
    wrong_rank,
)
from fcgen.compiler.catalog.options import (
    AXIS,
    BOOL,
    FLOAT,
    INT,
    NON_NEGATIVE,
    POSITIVE,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import (
    all_of,
    any_of,
    choose,
    equal,
    invert,
    operate,
    product,
    show,
)


def _linear(site: Site) -> TensorType:
    shape = site.x.shape
    if not shape or has_batch(shape[-1]):
        help = "add the feature axis with `expr: prev.unsqueeze(-1)`"
        raise wrong_rank(site, "(batch, ..., features)", help)
    need_dtype(site)
    features, width = site.infer("in_features", shape[-1]), site["out_features"]
    site.weight("weight", (width, features))
    site.weight("bias", (width,), site["bias"])
    site.multiply_adds = lambda: product((*shape, width))
    return TensorType((*shape[:-1], width))


def _need_pair(site: Site) -> tuple[Shape, Shape]:
    first, second = (given.shape for given in site.inputs)
    # Broadcasting would line one input's batch up with another axis of the other.
    require_of_pair(site, len(first) == len(second), "of one rank", "rank-mismatch")
    need_dtype(site)
    return first, second


def _bilinear(site: Site) -> TensorType:
    first, second = _need_pair(site)
    need_axes(site, 2, "(batch, ..., features)")
    agree = all_of(map(equal, first[:-1], second[:-1]))
    require_of_pair(site, agree, "that differ only in the last axis")
    left = site.infer("in1_features", first[-1])
    right = site.infer("in2_features", second[-1], at=1)
    width = site["out_features"]
    site.weight("weight", (width, left, right))
    site.weight("bias", (width,), site["bias"])
    site.multiply_adds = lambda: product((*first[:-1], width, left, right))
    return TensorType((*first[:-1], width))


def _broadcast_pair(site: Site) -> Shape:
    shape = []
    for a, b in zip(*_need_pair(site), strict=True):
        fits = a == b or any_of((equal(a, b), equal(a, 1), equal(b, 1)))
        require_of_pair(site, fits, "whose shapes broadcast")
        shape.append(a if b == 1 else choose(equal(a, 1), b, a))
    return tuple(shape)


def _cosine_similarity(site: Site) -> TensorType:
    call, shape = Call.of_layer(site), _broadcast_pair(site)
    axis = call.axis(site["dim"])
    call.works_along(shape[axis])
    return TensorType(replaced(shape, axis))


def _pairwise_distance(site: Site) -> TensorType:
    shape = _broadcast_pair(site)
    need_axes(site, 2, "(batch, ..., features)")
    return TensorType(shape[:-1] + (1,) * site["keepdim"])


def _table(site: Site) -> None:
    """Check an embedding's indices against its table, and declare the table."""
    x, rows, padding = site.x, site["num_embeddings"], site["padding_idx"]
    if x.dtype not in ("int64", "int32"):
        help = (
            "give the input `dtype: int64`, as in `input: {shape: [seq], dtype: int64}`"
        )
        if site.follows_layer:
            help = (
                f"it reads {site.labels[0]}; to read an input of integers instead, "
                "name that beside the kind, as in `from: input`"
            )
        message = f"{site.kind} looks up integer indices, got {x.dtype} {x}"
        raise Problem("dtype-mismatch", message, help)
    if (below := x.below) is not None:
        site.require(
            not has_batch(below) and below <= rows,
            "size-mismatch",
            lambda: (
                f"{site.kind} has num_embeddings={show(rows)}, but its indices go up "
                f"to {show(below - 1)}"
            ),
            lambda: f"make num_embeddings at least {show(below)}",
            fatal=False,
        )
    if padding is not None:
        site.require(
            all_of((padding >= -rows, padding < rows)),
            "bad-option",
            lambda: f"padding_idx={show(padding)} is not one of the {show(rows)} rows",
            lambda: f"use a padding_idx from 0 to {show(rows - 1)}",
            fatal=False,
        )
    site.require(
        invert(all_of((site["sparse"], site["scale_grad_by_freq"]))),
        "bad-option",
        "PyTorch has no gradient for sparse together with scale_grad_by_freq",
        "drop one of the two",
        fatal=False,
    )
    site.weight("weight", (rows, site["embedding_dim"]))


def _embedding(site: Site) -> TensorType:
    _table(site)
    return TensorType((*site.x.shape, site["embedding_dim"]))


def _embedding_bag(site: Site) -> TensorType:
    if len(site.x.shape) != 2:
        help = "use embedding, and reduce its result in an expr"
        raise wrong_rank(site, "(batch, indices)", help)
    special = any_of((site["sparse"], site["scale_grad_by_freq"]))
    site.require(
        invert(all_of((special, operate("==", site["mode"], "max")))),
        "bad-option",
        "`mode: max` supports neither sparse nor scale_grad_by_freq",
        "drop that option, or use `mode: mean`",
        fatal=False,
    )
    _table(site)
    return TensorType((site.x.shape[0], site["embedding_dim"]))


_OUT_FEATURES = Option("out_features", SIZE, REQUIRED, "The output's last size.", True)
_TABLE = (
    Option("num_embeddings", SIZE, REQUIRED, "Rows; each index is below this.", True),
    Option("embedding_dim", SIZE, REQUIRED, "The size of each row.", True),
)
_PADDING_IDX = Option(
    "padding_idx",
    INT._replace(nullable=True),
    None,
    "A row that starts at zero and does not train.",
)
_RENORM = (
    Option(
        "max_norm",
        POSITIVE._replace(nullable=True),
        None,
        "Rescale each row that is looked up to at most this norm.",
    ),
    Option("norm_type", POSITIVE, 2.0, "The p of the norm for `max_norm`."),
)
_BY_FREQUENCY = Option(
    "scale_grad_by_freq",
    BOOL,
    False,
    "Divide a row's gradient by its count in the batch.",
)
_SPARSE = Option("sparse", BOOL, False, "Give the table a sparse gradient.")

KINDS = (
    Kind(
        "linear",
        "Linear",
        Family.LINEAR,
        "An affine map of the last axis.",
        _linear,
        (inferred("in_features", "The input's last size."), _OUT_FEATURES, BIAS),
        main="out_features",
        takes_unbatched=True,
        output_range="unbounded",
    ),
    Kind(
        "bilinear",
        "Bilinear",
        Family.BILINEAR,
        "A bilinear map of the last axes of two inputs.",
        _bilinear,
        (
            inferred("in1_features", "The first input's last size."),
            inferred("in2_features", "The second input's last size."),
            _OUT_FEATURES,
            BIAS,
        ),
        output_range="unbounded",
        main="out_features",
        inputs=(2, 2),
        nonlinear=True,
    ),
    Kind(
        "embedding",
        "Embedding",
        Family.EMBEDDING,
        "Looks integer indices up in a learnt table, which adds a last axis.",
        _embedding,
        (*_TABLE, _PADDING_IDX, *_RENORM, _BY_FREQUENCY, _SPARSE),
        output_range="unbounded",
        takes_unbatched=True,
        nonlinear=True,
    ),
    Kind(
        "embedding_bag",
        "EmbeddingBag",
        Family.EMBEDDING,
        "Looks up (batch, indices) and reduces each sample's rows to one.",
        _embedding_bag,
        (
            *_TABLE,
            *_RENORM,
            _BY_FREQUENCY,
            Option(
                "mode",
                Accepts(words=("sum", "mean", "max")),
                "mean",
                "How the rows are reduced.",
            ),
            _SPARSE,
            _PADDING_IDX,
        ),
        output_range="unbounded",
        nonlinear=True,
    ),
    Kind(
        "cosine_similarity",
        "CosineSimilarity",
        Family.REDUCTION,
        "The cosine between two inputs along an axis, which is removed.",
        _cosine_similarity,
        (
            Option("dim", AXIS, 1, "The axis that holds the vectors."),
            Option("eps", NON_NEGATIVE, 1e-8, "The least norm to divide by."),
        ),
        main="dim",
        inputs=(2, 2),
        nonlinear=True,
    ),
    Kind(
        "pairwise_distance",
        "PairwiseDistance",
        Family.OTHER,
        "The distance between two inputs along the last axis.",
        _pairwise_distance,
        (
            Option("p", FLOAT, 2.0, "The p of the norm."),
            Option("eps", FLOAT, 1e-6, "Added to the difference."),
            Option(
                "keepdim", BOOL._replace(fixed=True), False, "Keep the axis, as size 1."
            ),
        ),
        main="p",
        inputs=(2, 2),
        nonlinear=True,
        saves_input=False,
        saves_output=True,
    ),
)
