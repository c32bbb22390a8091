"""What layers and tensor functions have in common, so that nothing goes by a name."""

from enum import StrEnum, auto
from typing import Literal


class Family(StrEnum):
    """What a layer or a function does. The lints of a family hold for all its members."""

    LINEAR = auto()
    BILINEAR = auto()
    EMBEDDING = auto()
    CONVOLUTION = auto()
    RECURRENT = auto()
    ATTENTION = auto()
    MATRIX_PRODUCT = auto()
    EINSUM = auto()

    ARITHMETIC = auto()  # value by value, with broadcasting
    ACTIVATION = auto()
    RECTIFIER = auto()  # an activation that is 0, and has no gradient, up to 0
    GATE = auto()  # half of an axis scales the other half
    SOFTMAX = auto()
    SOFTMIN = auto()
    DROPOUT = auto()

    BATCH_NORM = auto()
    INSTANCE_NORM = auto()
    GROUP_NORM = auto()
    FEATURE_NORM = auto()  # over the last axes

    AVERAGE_POOL = auto()
    POOL = auto()  # any other
    PAD = auto()
    UPSAMPLE = auto()

    IDENTITY = auto()
    CONTIGUOUS = auto()
    RESHAPE = auto()  # keeps the order of the values, and copies them where it must
    VIEW = auto()  # the same, but only adds, drops or splits axes, so it never copies
    PERMUTE = auto()
    SHUFFLE = auto()  # moves values between channels and pixels
    EXPAND = auto()
    INDEX = auto()
    SPLIT = auto()  # gives several views of its input
    TRIANGLE = auto()

    REDUCTION = auto()  # gives one value for all those along `dim`
    ALONG_AXIS = auto()  # works along `dim` or `dims` in any other way
    OTHER = auto()


CHANNEL_NORMS = (Family.BATCH_NORM, Family.INSTANCE_NORM, Family.GROUP_NORM)
NORMS = (*CHANNEL_NORMS, Family.FEATURE_NORM)
POOLS = (Family.POOL, Family.AVERAGE_POOL)
PRODUCTS = (Family.MATRIX_PRODUCT, Family.EINSUM)
ACTIVATIONS = (Family.ACTIVATION, Family.RECTIFIER)  # value by value
SOFTMAXES = (Family.SOFTMAX, Family.SOFTMIN)
RESHAPES = (Family.RESHAPE, Family.VIEW)
# Layers whose units each take a weighted sum of one input.
WEIGHTED_SUMS = (Family.LINEAR, Family.CONVOLUTION)
# Layers that, in eval mode, only scale and shift each value, and keep their order.
AFFINE = (Family.IDENTITY, Family.RESHAPE, Family.DROPOUT, Family.BATCH_NORM)
# The result's values are those of the first input, perhaps in other places.
MOVING_VALUES = (
    *RESHAPES,
    Family.IDENTITY,
    Family.CONTIGUOUS,
    Family.PERMUTE,
    Family.EXPAND,
    Family.INDEX,
)
MOVING_AXES = (*RESHAPES, *PRODUCTS, Family.PERMUTE)

# The values that a result can have.
Range = Literal[
    "unknown",
    "kept",  # those of its inputs: it only moves, picks or averages them
    "unbounded",  # with no bound that a loss could rely on
    "sigmoid",  # from 0 to 1
    "softmax",  # from 0 to 1, and their sum along an axis is 1
    "log_softmax",  # the logarithms of those
    "tanh",  # from -1 to 1
    "positive",  # from 0 up
]
