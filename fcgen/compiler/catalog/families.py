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
