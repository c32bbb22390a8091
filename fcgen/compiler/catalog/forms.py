"""The keys of a spec, and the forms that give its layers structure."""

from functools import lru_cache
from typing import NamedTuple

from fcgen.compiler.catalog.keys import (
    ByName,
    Constraint,
    Either,
    Holds,
    Key,
    Named,
    NotBoth,
    Section,
)
from fcgen.compiler.catalog.layers import find_kind
from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    AXIS,
    BOOL,
    COUNT,
    PROBABILITY,
    REQUIRED,
    Accepts,
    Option,
    fold_spelling,
)
from fcgen.compiler.catalog.parametrizations import PARAMETRIZATIONS
from fcgen.compiler.catalog.tensors import DTYPES


class Form(NamedTuple):
    name: str
    doc: str
    options: tuple[Option | Key, ...]
    main: str | None = None
    constraints: tuple[Constraint, ...] = ()


def _one_of(*words: str) -> Accepts:
    return Accepts(words=words, fixed=True)


ONLY_PARAMETERS = "parameters"  # a value of `frozen`
_SHAPE = Accepts(int, minimum=1, length=ANY_LENGTH)
_LAYERS = Key(
    "layers", Holds.LAYERS, REQUIRED, "The layers, in order.", "[{linear: 64}, relu]"
)
_OF = Key("of", Holds.OPERANDS, REQUIRED, "Inputs or earlier layers.", "[prev, input]")
_LOOP_HELP = "write times: 3, or both for: width and in: [64, 32]"
_COUNT_HELP = "to count the copies, write for: i and in: range(3)"
_LOOP_KEYS = (
    Key("times", COUNT, None, "How many copies.", "3"),
    Key("for", Holds.NAMES, None, "The item's name; a list unpacks.", "width"),
    Key("in", Holds.ITEMS, None, "The list to run over.", "[64, 32]"),
    _LAYERS,
)
_ONE_LOOP = (
    NotBoth("times", "in", "bad-value", _LOOP_HELP),
    NotBoth("times", "for", "bad-value", _COUNT_HELP),
    Either((("times",), ("for", "in")), _LOOP_HELP),
)


def _form_of(name: str, doc: str, main: Key, *others: Option | Key) -> Form:
    return Form(name, doc, (main, *others), main.name)


_FORMS = (
    Form(
        "repeat",
        "Fresh copies of some layers: `times` of them, or one `for` each item `in` a "
        "list.",
        (
            *_LOOP_KEYS,
            Key(
                "collect",
                Holds.NAMES,
                None,
                "Layers whose results to keep, as a list that formulas read.",
                "skip",
            ),
        ),
        constraints=_ONE_LOOP,
    ),
    Form(
        "parallel",
        "Fresh copies of some layers that all read one input, with their results joined.",
        (
            *_LOOP_KEYS,
            Key(
                "join",
                _one_of("concat", "stack", "add", "mean"),
                "concat",
                "How the results become one.",
                "stack",
            ),
            Option("dim", AXIS, 1, "For concat and stack; the batch is 0."),
        ),
        constraints=_ONE_LOOP,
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
        Key(
            "norm",
            Holds.LAYER,
            None,
            "The layer after each linear, or a param that names it.",
            "batch_norm",
        ),
        Key(
            "activation",
            Holds.LAYER,
            "relu",
            "A layer, or a param that names it. `identity` gives none.",
            "gelu",
        ),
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
        "layer",
        "The kind or block that a param names. The param lists them in `one_of`.",
        Key("param", Holds.NAME, REQUIRED, "The param's name.", "activation"),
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
        Key(
            "args",
            ByName(Holds.DATA, "1.0"),
            None,
            "Its keyword arguments.",
            "{beta: 1.0}",
        ),
        Key("output", _SHAPE, None, "One sample's shape, if it changes.", "[64]"),
    ),
)
FORMS = {form.name: form for form in _FORMS}


@lru_cache(maxsize=1024)
def find_builtin(word: str) -> Named | None:
    """The kind or form that the word names, whatever its case and underscores."""
    return find_kind(word) or FORMS.get(fold_spelling(word))


_IGNORE = Key("ignore", Holds.CODES, None, "Lint codes to silence.", "[unused]")

BESIDE_KIND = Section(
    "a layer",
    (
        Key(
            "name",
            Holds.NAME,
            None,
            "The name of the attribute and the result.",
            "head",
        ),
        Key(
            "from",
            Holds.NAMES,
            "prev",
            "The inputs or earlier layers to read.",
            "input",
        ),
        Key("doc", Holds.TEXT, None, "A comment for the generated code.", "The head."),
        Key("when", BOOL, None, "While false, the layer does nothing.", "stride != 1"),
        Key(
            "init",
            Holds.INITS,
            None,
            "How each parameter starts: a scheme, a constant or literal values.",
            "{weight: xavier_uniform, bias: zeros}",
        ),
        Key(
            "frozen",
            BOOL._replace(words=(ONLY_PARAMETERS,)),
            False,
            "Training changes neither the parameters nor a norm's running statistics. "
            f"With `{ONLY_PARAMETERS}`, the statistics still move.",
            "true",
        ),
        Key(
            "tie", Holds.NAME, None, "Share `weight` with this earlier layer.", "embed"
        ),
        Key(
            "parametrize",
            _one_of(*PARAMETRIZATIONS),
            None,
            "A function of `torch.nn.utils.parametrizations`, for `weight`.",
            "spectral_norm",
        ),
        _IGNORE,
    ),
)

PARAM = Section(
    "param {}",
    (
        Key("default", Holds.DEFAULT, REQUIRED, "Its value where none is given.", "64"),
        Key("doc", Holds.TEXT, None, "What it means, for the docstring.", "The width."),
        Key(
            "one_of",
            Holds.ALLOWED,
            None,
            "The only values that it takes.",
            "[relu, gelu]",
        ),
    ),
    main="default",
)

INPUT = Section(
    "an input",
    (
        Key(
            "shape",
            Holds.SHAPE,
            REQUIRED,
            "One sample's shape, without the batch.",
            "[784]",
        ),
        Key("dtype", _one_of(*DTYPES), "float32", "The type of its elements.", "int64"),
        Key(
            "optional",
            Holds.FLAG,
            False,
            "It may be left out, and is then None.",
            "true",
        ),
    ),
    main="shape",
)

_METHOD = Section(
    "method {}",
    (
        Key("from", Holds.NAMES, REQUIRED, "The inputs or results that it takes.", "z"),
        Key("to", Holds.NAMES, REQUIRED, "The results that it returns.", "decoder"),
        Key("doc", Holds.TEXT, None, "Its docstring.", "Turns codes into images."),
    ),
)

_TENSOR = Section(
    "tensor {}",
    (
        Key("shape", _SHAPE, None, "The whole shape: no batch is implied.", "[1, 6]"),
        Key("init", Holds.INIT, "zeros", "A scheme or a constant.", "ones"),
        Key("value", Holds.VALUES, None, "Literal contents.", "[0.5, 0.5]"),
        Key(
            "expr",
            Holds.FORMULA,
            None,
            "A formula over params and earlier tensors, computed once.",
            "randn(6) / 10",
        ),
        Key("dtype", _one_of(*DTYPES), None, "Of a buffer's `value`.", "int64"),
        Key("buffer", Holds.FLAG, False, "A buffer, which does not train.", "true"),
        Key("persistent", Holds.FLAG, True, "Checkpoints hold this buffer.", "false"),
    ),
    constraints=(
        NotBoth("value", "init", "bad-value", "keep one of them"),
        NotBoth("expr", "init", "bad-value", "keep one of them"),
        NotBoth("expr", "value", "bad-value", "keep one of them"),
        Either((("shape",), ("value",), ("expr",)), "add shape: [1, 6]"),
    ),
)

EXPECT = Section(
    "expect",
    (
        Key(
            "output", Holds.SHAPES, None, "One sample's shape, for each output.", "[10]"
        ),
        Key("parameters", COUNT, None, "The exact number of parameters.", "70917"),
        Key("max_parameters", COUNT, None, "The most parameters allowed.", "100000"),
    ),
)

EXPECT_KEY = Key("expect", EXPECT, None, "Claims to check.", "{output: [10]}")

DATA = Section(
    "data",
    (
        Key(
            "target", Holds.COLUMNS, None, "The column to predict, or several.", "price"
        ),
        Key("drop", Holds.COLUMNS, None, "Columns to leave out.", "[id]"),
        Key(
            "keep",
            Holds.COLUMNS,
            None,
            "Columns to use that would be left out.",
            "[id]",
        ),
        Key("category", Holds.COLUMNS, None, "Columns to read as words.", "[zip]"),
        Key("number", Holds.COLUMNS, None, "Columns to read as numbers.", "[hour]"),
        Key(
            "group",
            Holds.COLUMN,
            None,
            "Rows with one value in this column stay on one side of each split.",
            "patient",
        ),
        Key(
            "time",
            Holds.COLUMN,
            None,
            "Scores come from rows that are later, by this column, than those that train.",
            "sold_on",
        ),
        Key("missing", Holds.CELLS, None, "More values that mean a blank.", "[-1]"),
        Key(
            "dates",
            Accepts(words=("day_first", "month_first", "year_first")),
            None,
            "How to read a date such as 01/02/03, where the column leaves that open.",
            "day_first",
        ),
        Key(
            "skewed",
            Accepts(words=("log", "keep")),
            None,
            "With log, a column of numbers with a long tail is put on a log scale.",
            "log",
        ),
        Key("encoding", Holds.TEXT, None, "Of a text file, if not UTF-8.", "cp1252"),
        Key("sheet", Holds.COLUMN, None, "The name of a workbook's sheet.", "Sales"),
    ),
    constraints=(NotBoth("time", "group", "bad-value", "keep one of them"),),
    literal=True,
)

_BLOCK_KEYS = (
    Key("doc", Holds.TEXT, None, "The class's docstring.", "Classifies digits."),
    Key(
        "params",
        ByName(PARAM, "64"),
        None,
        "Constructor arguments and their defaults: numbers, booleans, words or lists.",
        "{width: 64}",
    ),
    Key(
        "input",
        INPUT,
        None,
        "The shape of one sample, without the batch; or `shape` and `dtype`.",
        "[1, 28, 28]",
    ),
    Key(
        "inputs",
        ByName(INPUT, "[784]", may_be_empty=False),
        None,
        "Named inputs. Each is an argument of `forward`, in order.",
        "{image: [3, 32, 32], extra: [8]}",
    ),
    _LAYERS,
    Key(
        "outputs",
        Holds.OUTPUTS,
        None,
        "The results to return; by default the last layer's. A mapping names them.",
        "[recon, mu]",
    ),
    Key(
        "methods",
        ByName(_METHOD, "{from: z, to: decoder}"),
        None,
        "More methods, each of which runs a part of the layers.",
        "{decode: {from: z, to: decoder}}",
    ),
    Key(
        "tensors",
        ByName(_TENSOR, "{shape: [1, 6]}"),
        None,
        "Free parameters and buffers, for `expr` to read.",
        "{log_std: {shape: [1, 6]}}",
    ),
)
_ONE_WAY_IN = (
    NotBoth(
        "inputs",
        "input",
        "duplicate-key",
        "keep input for one, or name them all under inputs",
    ),
    Either(
        (("input",), ("inputs",)),
        "add the shape of one sample, without the batch, such as input: [784]",
    ),
)
BLOCK_NAME = "^[^a-z_0-9]"  # A capital, or a letter of another script.
BLOCK = Section("block {}", _BLOCK_KEYS, constraints=_ONE_WAY_IN)

_SPEC_KEYS = (
    Key("name", Holds.NAME, REQUIRED, "The name of the class.", "MyNet"),
    *_BLOCK_KEYS,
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
        "include",
        Holds.PATHS,
        None,
        "Files whose blocks to use, by their paths from this file's folder. A whole "
        "spec is a block too, under its `name`.",
        "[blocks/attention.yaml]",
    ),
    Key(
        "blocks",
        ByName(BLOCK, "{input: [n], layers: [relu]}"),
        None,
        "Reusable modules, each its own class. A name starts with a capital.",
        "{Head: {input: [n], layers: [{linear: 10}]}}",
    ),
    Key(
        "init",
        Holds.INITS_BY_KIND,
        None,
        "How the parameters of every layer of a kind start.",
        "{linear: {weight: xavier_uniform}}",
    ),
    EXPECT_KEY,
    Key(
        "variants",
        ByName(Holds.VARIANT, "{width: 1024}"),
        None,
        "Other values for some params, and perhaps an `expect`. Each is a class method.",
        "{large: {width: 1024}}",
    ),
    Key("data", DATA, None, "How `fcgen train` reads a table.", "{target: price}"),
    Key("train", Holds.RECIPE, None, "The training recipe.", "{epochs: 10}"),
    _IGNORE,
)
SPEC = Section("a spec", _SPEC_KEYS, constraints=_ONE_WAY_IN)

# A file with none of the first keys, and one of the second, is a library.
NETWORK_SIGNS = ("layers", "input", "inputs")
LIBRARY_SIGNS = ("blocks", "include")
LIBRARY = Section(
    "a library, which is a file with no layers,",
    tuple(
        key._replace(default=None)
        for key in _SPEC_KEYS
        if key.name in ("name", "doc", *LIBRARY_SIGNS, "init", "ignore")
    ),
)
