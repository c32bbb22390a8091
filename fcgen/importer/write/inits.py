"""Writing `init` and `tensors`."""

from collections.abc import Iterable

from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.write.entries import (
    DraftBody,
    DraftEntry,
    OptionValue,
    SpecExpression,
    inner_options,
    without_defaults,
)
from fcgen.importer.write.formulas import filled

_TENSOR_DEFAULTS = {"dtype": "float32", "buffer": False, "persistent": True}


def hoist_init(bodies: Iterable[DraftBody]) -> dict[str, OptionValue]:
    """Move to the top the `init` that most layers of a kind give a parameter."""
    by_kind: dict[str, list[DraftEntry]] = {}
    for body in bodies:
        for entry in body.walk():
            if entry.kind in KINDS:
                by_kind.setdefault(entry.kind, []).append(entry)
    hoisted: dict[str, OptionValue] = {}
    for kind, entries in by_kind.items():
        names = (name for e in entries for name in inner_options(e.options, "init"))
        for name in dict.fromkeys(names):
            key = f"init.{name}"
            having = [entry for entry in entries if _has_parameter(entry, name)]
            inits = [
                init_data(e.options, key) if key in e.options else None for e in having
            ]
            common = max(inits, key=inits.count, default=None)
            if None in inits or inits.count(common) < 2:
                continue
            hoisted.setdefault(kind, {})[name.replace("/", ".")] = common
            for entry, init in zip(having, inits, strict=True):
                for option in list(entry.options) if init == common else ():
                    if f"{option}.".startswith(f"{key}."):
                        del entry.options[option]
    return hoisted


def _has_parameter(entry: DraftEntry, name: str) -> bool:
    """Whether a top-level `init` for that parameter would apply to the layer."""
    if name == "weight" and entry.options.keys() & {"tie", "parametrize"}:
        return "tie" not in entry.options
    return getattr(entry.modules[0], name, True) is not None


def init_data(options: dict[str, OptionValue], key: str) -> OptionValue:
    if not isinstance(options[key], str) or isinstance(options[key], SpecExpression):
        return options[key]
    scheme = SCHEMES[options[key]]
    given = inner_options(options, key)
    if scheme.name == "constant":
        return given["val"]
    stated = without_defaults(given, {x.name: x.default for x in scheme.options})
    stated = dict(reversed(stated.items()))  # They were noted last first.
    return {scheme.name: stated} if stated else scheme.name


def tensor_data(entry: DraftEntry) -> dict[str, OptionValue]:
    options = entry.options
    data: dict[str, OptionValue]
    if "formula" in options:
        data = {"expr": filled(options["formula"], options)}
    elif "value" in options:
        data = {"value": options["value"]}
    else:
        data = {"shape": list(inner_options(options, "shape").values())}
        data["init"] = init_data(options, "init")
    return data | without_defaults(options, _TENSOR_DEFAULTS)
