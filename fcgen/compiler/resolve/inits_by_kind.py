"""The top-level `init`: a file's covers its own layers, and those that it includes."""

from collections.abc import Iterator

from fcgen.compiler.catalog.options import fold_spelling
from fcgen.compiler.diagnostics import Findings, Problem, Suspicion
from fcgen.compiler.read.spec import Entry, Init, InitsByKind, Spec
from fcgen.text import suggest


def _covers(key: str, kind: str, torch_class: str) -> bool:
    """`batch_norm` and `batch_norm1d` cover a BatchNorm1d, however it was written."""
    exact = fold_spelling(torch_class)
    return fold_spelling(key) in (fold_spelling(kind), exact, exact[:-2])


def keys_for(inits: InitsByKind, kind: str, torch_class: str) -> list[str]:
    """The keys that cover a layer, the most exact last."""
    return sorted((key for key in inits if _covers(key, kind, torch_class)), key=len)


def init_by_kind(spec: Spec, layer: Entry, torch_class: str, name: str) -> Init | None:
    """How a layer's parameter starts, by the nearest file that says so."""
    found: dict[object, tuple[str, Init | None]] = {}
    paths = [layer.span.path]
    for path in paths:
        file, init = spec.files[path], None
        for key in keys_for(file.init, layer.kind, torch_class):
            init = file.init[key].get(name, init)
        if init or not file.included_at:
            found.setdefault(init and _as_written(init), (path, init))
        else:
            above = dict.fromkeys(span.path for span in file.included_at)
            paths += [each for each in above if each not in paths]
    (first, init), *others = found.values()
    if others:
        raise Problem(
            "bad-init",
            f"{first} and {others[0][0]} both include this {layer.kind}, and start its "
            f"{name} differently",
            "give them the same init, or give this file or this layer its own",
        )
    return init


def _as_written(init: Init) -> object:
    options = sorted((name, given.value) for name, given in init.options.items())
    return init.scheme, tuple(options), init.value and init.value.value


def check_inits(
    inits: InitsByKind, initialised: dict[str, set[str]], findings: Findings
) -> Iterator[Suspicion]:
    """Report an init for no such parameter; yield a lint for no such layer."""
    for kind, by_name in inits.items():
        known = initialised.get(kind)
        for name, init in by_name.items():
            if known is not None and name not in (*known, "weight", "bias"):
                help = suggest(name, sorted(known), "parameters")
                findings.add(
                    init.span, "bad-init", f"{kind} has no parameter {name}", help
                )
            elif known is None or name not in known:
                message = f"this init has no effect: no {kind} here has a {name}"
                yield Suspicion("unused", message, "remove it", init.span)
