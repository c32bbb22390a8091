"""Which names are allowed, and what a layer without one is called."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import count

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.resolve.plan import Plan

# What a generated file may import, and the builtins that it calls by their bare name.
IN_GENERATED_CODE = frozenset(
    [
        "self",
        "nn",
        "torch",
        "F",
        "Tensor",
        "math",
        "builtins",
        "Sequence",
        "Literal",
        "OrderedDict",
        "pairwise",
        "super",
        "isinstance",
        "ValueError",
    ]
)
_IN_EXPRESSIONS = frozenset(("prev", "training", "true", "false", "null"))
MODULE_ATTRIBUTES = frozenset(
    [
        "T_destination",
        "add_module",
        "apply",
        "bfloat16",
        "buffers",
        "call_super_init",
        "children",
        "compile",
        "cpu",
        "cuda",
        "double",
        "dump_patches",
        "eval",
        "extra_repr",
        "float",
        "forward",
        "get_buffer",
        "get_extra_state",
        "get_parameter",
        "get_submodule",
        "half",
        "ipu",
        "load_state_dict",
        "modules",
        "mtia",
        "named_buffers",
        "named_children",
        "named_modules",
        "named_parameters",
        "parameters",
        "register_backward_hook",
        "register_buffer",
        "register_forward_hook",
        "register_forward_pre_hook",
        "register_full_backward_hook",
        "register_full_backward_pre_hook",
        "register_load_state_dict_post_hook",
        "register_load_state_dict_pre_hook",
        "register_module",
        "register_parameter",
        "register_state_dict_post_hook",
        "register_state_dict_pre_hook",
        "requires_grad_",
        "set_extra_state",
        "set_submodule",
        "share_memory",
        "state_dict",
        "to",
        "to_empty",
        "train",
        "training",
        "type",
        "xpu",
        "zero_grad",
    ]
)
# A method of one of these names would hide it from the methods that follow.
_IN_SIGNATURES = ("bool", "classmethod", "float", "int", "list", "str", "tuple")
GRAPH_ATTRIBUTES = frozenset(("code", "graph", "meta"))
SEQUENTIAL_ATTRIBUTES = frozenset(("append", "extend", "insert", "pop"))
DICT_ATTRIBUTES = frozenset(("clear", "items", "keys", "pop", "update", "values"))


def is_identifier(name: object) -> bool:
    """Whether Python takes the name, and keeps it as it is written."""
    return (
        isinstance(name, str)
        and name.isidentifier()
        and not keyword.iskeyword(name)
        and name != "__debug__"
        and unicodedata.is_normalized("NFKC", name)
    )


def _bad_name(given: Given, why: str, what: str, help: str = "") -> Problem:
    help = help or f"choose another, such as {given.value}_{what.split()[-1]}"
    message = f"{given.value!r} cannot name {what}: {why}"
    return Problem("bad-name", message, help, given.span)


def check_name(given: Given, what: str) -> None:
    """Refuse a name that would break an expression or the generated code."""
    name = str(given.value)
    if keyword.iskeyword(name):
        raise _bad_name(given, "it is a Python keyword", what)
    if not is_identifier(given.value) or name.startswith("_"):
        fixed = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        help = "use letters, digits and underscores, starting with a letter"
        if fixed[:1].isalpha():
            help += f": {fixed}"
        raise _bad_name(given, "it is not a plain identifier", what, help)
    if name in IN_GENERATED_CODE:
        raise _bad_name(given, "the generated code uses it", what)
    if name in _IN_EXPRESSIONS:
        raise _bad_name(given, "it has a meaning of its own in a spec", what)


def check_argument(given: Given, what: str, classes: Iterable[str]) -> None:
    check_name(given, what)
    if given.value == "batch":
        help = "the batch is implied; give the shape of one sample, or another name"
        raise _bad_name(given, "it stands for the batch size", what, help)
    if given.value in classes:
        raise _bad_name(given, "a class has that name", what)


def check_attribute(given: Given, what: str, in_sequential: bool = False) -> None:
    name = given.value
    if name in MODULE_ATTRIBUTES or (in_sequential and name in SEQUENTIAL_ATTRIBUTES):
        owner = "nn.Module" if name in MODULE_ATTRIBUTES else "nn.Sequential"
        raise _bad_name(given, f"{owner} has an attribute of that name", what)
    check_name(given, what)
    if name in GRAPH_ATTRIBUTES:
        raise _bad_name(given, "it breaks torch.fx and torch.export", what)
    if name == "input":
        raise _bad_name(given, "it names the input", what)


def check_member(
    given: Given, what: str, plan: Plan, others: Mapping[str, str]
) -> None:
    """A method or a variant shares its class with all else that the plan names.

    `others` says what some more names stand for.
    """
    check_attribute(given, f"a {what}")
    taken = dict.fromkeys(_IN_SIGNATURES, "a builtin") | dict(others)
    taken |= {ref.key.partition(".")[0]: "a tensor" for ref in plan.tensors}
    taken |= {step.key.partition(".")[0]: "a layer" for step in plan.steps}
    taken |= {each.name.value: "a method" for each in plan.methods}
    if given.value in taken:
        message = f"{given.value} names both a {what} and {taken[given.value]}"
        raise Problem("duplicate-name", message, f"rename the {what}", given.span)


def check_field(given: Given) -> None:
    check_name(given, "an output")
    if hasattr(tuple, given.value):
        raise _bad_name(given, "a tuple has a method of that name", "an output")


def split_item(name: Given) -> tuple[Given, str]:
    """The holder and the item in `layers.0`; no item for a name without a dot."""
    holder, _, item = name.value.partition(".")
    return (Given(holder, name.span), item) if holder and item else (name, "")


def result_name(name: Given) -> str:
    holder, item = split_item(name)
    return f"{holder.value}_{item}" if item else str(name.value)


def check_item(given: Given) -> None:
    holder, item = split_item(given)
    check_attribute(holder, "a list of layers")
    if item in DICT_ATTRIBUTES:
        why = "nn.ModuleDict has an attribute of that name"
        raise _bad_name(Given(item, given.span), why, "a layer")
    if not re.fullmatch("0|[1-9][0-9]{0,8}", item):
        check_attribute(Given(item, given.span), "a layer")


def check_listed(given: Given, before: str, is_buffer: bool) -> None:
    """A tensor named like `b.1`, whose place in `tensors` is after the one `before`."""
    holder, item = split_item(given)
    listed, _, last = before.partition(".")
    due = int(last) + 1 if listed == holder.value and last.isdecimal() else 0
    if is_buffer:
        why = "PyTorch has no list of buffers"
        raise _bad_name(given, why, "a buffer", f"name it {result_name(given)}")
    if item != str(due):
        why = "the items of an nn.ParameterList stand in a row, counted from 0"
        help = f"name it {holder.value}.{due}, or move it to its place in the row"
        raise _bad_name(given, why, "a tensor", help)


def check_class(given: Given, what: str) -> None:
    check_name(given, what)
    if hasattr(builtins, given.value):
        raise _bad_name(given, "it would hide a Python builtin", what)


@cache
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def stem(entry: Entry) -> str:
    if entry.is_block:
        return snake_case(entry.kind)
    if entry.kind == "layer" and not entry.broken:
        return str(entry.options["param"].value)
    kind = KINDS.get(entry.kind)
    return (kind.stem if kind else "") or entry.kind or "layer"


def numbered(stem: str, number: int) -> str:
    return f"{stem}_{number}" if stem[-1].isdigit() else f"{stem}{number}"


def numbered_names(wanted: str) -> Iterator[str]:
    """`size`, `size2`, `size3`..."""
    yield wanted
    yield from (numbered(wanted, number) for number in count(2))
