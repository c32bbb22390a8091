"""The keys of a spec, and the forms that give its layers structure."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    AXIS,
    BOOL,
    COUNT,
    PROBABILITY,
    REQUIRED,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.tensors import DTYPES


class Holds(Enum):
    """What a key takes, where that is more than `Accepts` can say."""

    TEXT = auto()
    FLAG = auto()
    NAME = auto()
    NAMES = auto()  # one, or a list
    OPERANDS = auto()  # a list of two or more names
    CODES = auto()
    CONTAINER = auto()
    CLASS_PATH = auto()
    FORMULA = auto()
    ITEMS = auto()  # what a repeat runs over
    SHAPES = auto()  # one shape, or a list of them
    VALUES = auto()  # numbers and expressions, in lists of any depth
    DEFAULT = auto()  # numbers and words, in lists of any depth
    DATA = auto()
    LAYER = auto()
    LAYERS = auto()
    INPUT = auto()
    START = auto()  # a scheme, or values
    CHOICE = auto()  # a name with options, written as a layer is
    MAPPING = auto()


class Key(NamedTuple):
    name: str
    accepts: Accepts | Holds
    default: Any  # None, a value, or REQUIRED
    doc: str
    example: str  # a value, as YAML


Keys = Sequence[Option | Key]


class Named(Protocol):
    """What is written as a layer is: a kind, a form, a scheme or an optimizer."""

    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def options(self) -> Keys: ...
    @property
    def main(self) -> str | None: ...


class Form(NamedTuple):
    name: str
    doc: str
    options: tuple[Option | Key, ...]
    main: str | None = None


def _one_of(*words: str) -> Accepts:
    return Accepts(words=words, fixed=True)


_SHAPE = Accepts(int, minimum=1, length=ANY_LENGTH)
_LAYERS = Key(
    "layers", Holds.LAYERS, REQUIRED, "The layers, in order.", "[{linear: 64}, relu]"
)
_OF = Key("of", Holds.OPERANDS, REQUIRED, "Inputs or earlier layers.", "[prev, input]")


def _form_of(name: str, doc: str, main: Key, *others: Option | Key) -> Form:
    return Form(name, doc, (main, *others), main.name)


_FORMS = (
    Form(
        "repeat",
        "Fresh copies of some layers: `times` of them, or one `for` each item `in` a "
        "list.",
        (
            Key("times", COUNT, None, "How many copies.", "3"),
            Key("for", Holds.NAMES, None, "The item's name; a list unpacks.", "width"),
            Key("in", Holds.ITEMS, None, "The list to run over.", "[64, 32]"),
            _LAYERS,
        ),
    ),
    _form_of(
        "mlp",
        "A linear layer, norm, activation and dropout for each hidden size.",
        Key(
            "hidden",
            _SHAPE._replace(list_only=True),
            REQUIRED,
            "The width of each linear layer.",
            "[256, 256]",
        ),
        Key("norm", Holds.LAYER, None, "The layer after each linear.", "batch_norm"),
        Key("activation", Holds.LAYER, "relu", "`identity` gives none.", "gelu"),
        Option("dropout", PROBABILITY, None, "Adds a dropout, even at 0."),
    ),
    _form_of("sequential", "A group of layers: one `nn.Sequential`.", _LAYERS),
    _form_of("residual", "A group whose input is added to its result.", _LAYERS),
    _form_of("add", "The sum of named results of one shape.", _OF),
    _form_of(
        "concat",
        "Named results joined along a dimension, by `torch.cat`.",
        _OF,
        Option("dim", AXIS, 1, "The dimension to join along; the batch is 0."),
    ),
    _form_of(
        "expr",
        "A tensor formula over named results, inputs, tensors and params.",
        Key("formula", Holds.FORMULA, REQUIRED, "The formula.", "prev * 2"),
    ),
    _form_of(
        "reshape",
        "Gives each sample another shape.",
        Key(
            "shape",
            _SHAPE._replace(minimum=-1),
            REQUIRED,
            "One sample's new shape. One size may be -1.",
            "[16, 7, 7]",
        ),
    ),
    _form_of(
        "permute",
        "Reorders the dimensions.",
        Key(
            "dims",
            AXIS._replace(length=ANY_LENGTH, list_only=True),
            REQUIRED,
            "Every dimension in its new order; the batch is 0.",
            "[0, 2, 1]",
        ),
    ),
    _form_of(
        "use",
        "Calls an earlier layer again, with the same weights.",
        Key("layer", Holds.NAME, REQUIRED, "The earlier layer's name.", "encoder"),
    ),
    _form_of(
        "module",
        "A class of your own. The generated code imports it; fcgen never does.",
        Key("class", Holds.CLASS_PATH, REQUIRED, "Its dotted path.", "pkg.mod.Swish"),
        Key("args", Holds.MAPPING, None, "Its keyword arguments.", "{beta: 1.0}"),
        Key("output", _SHAPE, None, "One sample's shape, if it changes.", "[64]"),
    ),
)
FORMS = {form.name: form for form in _FORMS}

_IGNORE = Key("ignore", Holds.CODES, None, "Lint codes to silence.", "[unused]")

# The keys that may stand beside a layer's kind.
LAYER_KEYS = (
    Key("name", Holds.NAME, None, "The name of the attribute and the result.", "head"),
    Key("from", Holds.NAMES, "prev", "The inputs or earlier layers to read.", "input"),
    Key("when", BOOL, None, "While false, the layer does nothing.", "stride != 1"),
    Key(
        "init",
        Holds.MAPPING,
        None,
        "How each parameter starts: a scheme, a constant or literal values.",
        "{weight: xavier_uniform, bias: zeros}",
    ),
    Key("frozen", BOOL, False, "The parameters do not train.", "true"),
    Key("tie", Holds.NAME, None, "Share `weight` with this earlier layer.", "embed"),
    _IGNORE,
)

INPUT_KEYS = (
    Key("shape", _SHAPE, REQUIRED, "One sample's shape, without the batch.", "[784]"),
    Key("dtype", _one_of(*DTYPES), "float32", "The type of its elements.", "int64"),
)

TENSOR_KEYS = (
    Key("shape", _SHAPE, None, "The whole shape: no batch is implied.", "[1, 6]"),
    Key("init", Holds.START, "zeros", "A scheme or a constant.", "ones"),
    Key("value", Holds.VALUES, None, "Literal contents.", "[0.5, 0.5]"),
    Key("buffer", Holds.FLAG, False, "A buffer, which does not train.", "true"),
)

EXPECT_KEYS = (
    Key("output", Holds.SHAPES, None, "One sample's shape, for each output.", "[10]"),
    Key("parameters", COUNT, None, "The exact number of parameters.", "70917"),
    Key("max_parameters", COUNT, None, "The most parameters allowed.", "100000"),
)

BLOCK_KEYS = (
    Key("doc", Holds.TEXT, None, "The class's docstring.", "Classifies digits."),
    Key(
        "params",
        Holds.MAPPING,
        None,
        "Constructor arguments and their defaults: numbers, booleans, words or lists.",
        "{width: 64}",
    ),
    Key(
        "input",
        Holds.INPUT,
        None,
        "The shape of one sample, without the batch; or `shape` and `dtype`.",
        "[1, 28, 28]",
    ),
    Key(
        "inputs",
        Holds.MAPPING,
        None,
        "Named inputs. Each is an argument of `forward`, in order.",
        "{image: [3, 32, 32], extra: [8]}",
    ),
    _LAYERS,
    Key(
        "outputs",
        Holds.NAMES,
        None,
        "The results to return; by default the last layer's.",
        "[recon, mu]",
    ),
    Key(
        "tensors",
        Holds.MAPPING,
        None,
        "Free parameters and buffers, for `expr` to read.",
        "{log_std: {shape: [1, 6]}}",
    ),
)

SPEC_KEYS = (
    Key("name", Holds.NAME, REQUIRED, "The name of the class.", "MyNet"),
    *BLOCK_KEYS,
    Key(
        "style",
        _one_of("subclass", "sequential"),
        "subclass",
        "Each layer as an attribute, or all in one `nn.Sequential`.",
        "sequential",
    ),
    Key(
        "container",
        Holds.CONTAINER,
        "layers",
        "In sequential style, the attribute that holds the layers; null for a bare "
        "`nn.Sequential`.",
        "net",
    ),
    Key(
        "blocks",
        Holds.MAPPING,
        None,
        "Reusable modules, each its own class. A name starts with a capital.",
        "{Head: {input: [n], layers: [{linear: 10}]}}",
    ),
    Key(
        "init",
        Holds.MAPPING,
        None,
        "How the parameters of every layer of a kind start.",
        "{linear: {weight: xavier_uniform}}",
    ),
    Key("expect", Holds.MAPPING, None, "Claims to check.", "{output: [10]}"),
    Key("train", Holds.MAPPING, None, "The training recipe.", "{epochs: 10}"),
    _IGNORE,
)

# The keys of `train` that have keys of their own.
TRAIN_SECTIONS = (
    Key("loss", Holds.CHOICE, None, "By default, chosen from the data.", "mse"),
    Key("optimizer", Holds.CHOICE, "adam", "The optimizer.", "{adam: {lr: 1e-3}}"),
    Key("scheduler", Holds.CHOICE, None, "Moves the rate.", "cosine_annealing"),
    Key("stop", Holds.MAPPING, None, "When to stop early.", "{patience: 5}"),
)
