"""What stands after a kind in a spec, in its shortest form."""

from collections.abc import Callable

from fcgen.compiler.catalog.families import POOLS
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.write.entries import (
    DraftEntry,
    OptionValue,
    ResultRef,
    without_defaults,
)
from fcgen.importer.write.layout import LayerItem

_MLP_ACTIVATIONS = ("relu", "gelu", "silu", "elu", "tanh", "sigmoid", "leaky_relu")
NameOf = Callable[[ResultRef], str]


def layer_options(entry: DraftEntry, read: NameOf) -> OptionValue:
    kind = KINDS[entry.kind]
    stated = without_defaults(entry.options, {x.name: x.default for x in kind.options})
    is_pool = kind.family in POOLS
    if is_pool and stated.get("stride") == stated.get("kernel_size"):
        stated.pop("stride", None)
    if kind.main == "p" and "p" in entry.options:  # A rate is worth seeing.
        stated = {"p": entry.options["p"]} | stated
    stated = {k: read(v) if isinstance(v, ResultRef) else v for k, v in stated.items()}
    if type(stated.get("state")) is tuple:
        stated["state"] = [read(ref) for ref in stated["state"]]
    return stated[kind.main] if kind.main and list(stated) == [kind.main] else stated


def loop_data(options: dict[str, OptionValue], layers: list[LayerItem]) -> OptionValue:
    options = dict(options)
    index = options.pop("index", None)
    if index and "times" in options:
        options = {"for": index, "in": f"range({options.pop('times')})", **options}
    elif index:
        items = options["in"]
        listed = items if isinstance(items, str) else f"[{', '.join(map(str, items))}]"
        options |= {"for": (index, options["for"]), "in": f"enumerate({listed})"}
    return options | {"layers": layers}


def mlp_options(
    options: dict[str, OptionValue], layers: list[LayerItem]
) -> OptionValue:
    """The options of the `mlp` that is this repeat, if there is one."""
    first, *rest = layers
    if first != {"linear": options.get("for")}:
        return None
    mlp = {"hidden": options["in"]}
    if rest and rest[0] in ({"batch_norm1d": {}}, {"layer_norm": {}}):
        mlp["norm"] = next(iter(rest.pop(0))).removesuffix("1d")
    if not rest or rest[0] not in [{name: {}} for name in _MLP_ACTIVATIONS]:
        return None
    if (activation := next(iter(rest.pop(0)))) != "relu":
        mlp["activation"] = activation
    is_dropout = rest and rest[0].keys() == {"dropout"}
    if is_dropout and not isinstance(rest[0]["dropout"], dict):
        mlp["dropout"] = rest.pop(0)["dropout"]
    if rest:
        return None
    return mlp if len(mlp) > 1 else mlp["hidden"]
