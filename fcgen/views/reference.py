"""The layer reference, docs/layers.md, rendered from the catalog."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from fcgen.compiler.catalog import omitted
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers import BY_TOPIC
from fcgen.compiler.catalog.options import ANY_LENGTH, Accepts, Option, Unset
from fcgen.text import joined

_INTRODUCTION = """\
<!-- Written by `python -m fcgen.views.reference > docs/layers.md`. Do not edit. -->

# Layers

Each kind is a class of `torch.nn`, with PyTorch's options, defaults and meaning. Case
and underscores do not matter in its name: `BatchNorm1d` is `batch_norm1d`.

```yaml
- relu                                        # no options
- linear: 64                                  # the main option, in bold below
- linear: {out_features: 64, bias: false}     # any options
```

An *inferred* option follows from the input, and is checked if you state it. A kind that
ends in `1d`, `2d` or `3d` reads (batch, channels) and that many more axes, and a list
gives each of those axes its own value; `batch_norm1d` also reads (batch, features).

fcgen rejects what PyTorch's constructor, forward or backward would reject, and also:

- An input without the kind's batched rank, where PyTorch would take the batch for
  another axis. Two inputs of one layer need the same rank.
- A stated size that differs from the input's, even where PyTorch never reads it.
- `softmax`, `log_softmax` and `softmin` without a `dim`, above (batch, features).
- Integers or booleans into pools, dropouts, norms and distances.
- An empty result, padding that cuts the whole input away, and a dilated pool whose
  window misses the input.
- `causal` attention to a memory of another length, or with `add_bias_kv` or
  `add_zero_attn`.
"""
_SCALARS = {int: "integer", float: "number", bool: "boolean"}


def _values(accepts: Accepts, lengths: Iterable[int]) -> str:
    if accepts.result and accepts.length:
        return f"list of {accepts.length} names of inputs or layers"
    if accepts.result:
        return "name of an input or a layer"
    choices = [f"`{word}`" for word in accepts.words]
    if accepts.scalar:
        ends = accepts.minimum, accepts.above, accepts.maximum, accepts.below
        signs = zip("≥>≤<", ends, strict=True)
        bounds = " and ".join(f"{sign} {end}" for sign, end in signs if end is not None)
        scalar = f"{_SCALARS[accepts.scalar]} {bounds}".strip()
        counts = [str(length) for length in lengths if length]
        if accepts.list_only:
            scalar = f"list, each an {scalar}"
        elif accepts.length == ANY_LENGTH:
            scalar += ", or a list"
        elif counts:
            scalar += f", or a list of {joined(list(dict.fromkeys(counts)), 'or')}"
        choices.insert(0, scalar)
    return ("; " if accepts.scalar else ", ").join(choices)


def _default(value: object) -> str:
    if isinstance(value, Unset):
        return f"*{value.value}*"
    if value is None or isinstance(value, bool):
        return f"`{str(value).lower().replace('none', 'null')}`"
    return f"`{value}`"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _options(variants: Sequence[tuple[str, Sequence[Option]]], main: str | None) -> str:
    """One table for the named variants; the last of them has every option."""
    rows = []
    for option in variants[-1][1]:
        having = {
            name: each.accepts.length
            for name, options in variants
            for each in options
            if each.name == option.name
        }
        doc = option.doc
        if len(having) < len(variants):
            doc += f" Only in {joined([f'`{name}`' for name in having], 'or')}."
        if option.own:
            doc += " Not an argument of PyTorch's class."
        title = f"**`{option.name}`**" if option.name == main else f"`{option.name}`"
        values = _values(option.accepts, having.values())
        rows.append((title, values, _default(option.default), doc))
    return _table(("Option", "Values", "Default", "Meaning"), rows)


def _entry(kinds: Sequence[Kind]) -> Iterator[str]:
    """Kinds that differ only in their rank share an entry."""
    kind = kinds[-1]
    yield f"### {', '.join(each.name for each in kinds)}\n"
    classes = [f"`nn.{each.torch_class}`" for each in kinds if each.torch_class]
    text = f"{', '.join(classes)}. {kind.doc}"
    if not kinds[0].torch_class:
        text += f" `{kinds[0].name}` picks the class by the input's rank."
    if kind.inputs[0] == 2 and "from:" not in text:
        text += " Name them with `from: [a, b]`."
    yield f"{text}\n"
    if kind.options:
        yield _options([(each.name, each.options) for each in kinds], kind.main)


def _left_out() -> Iterator[str]:
    yield "## Left out\n"
    classes = {"every loss": omitted.LOSSES, "every lazy module": omitted.LAZY}
    classes |= {f"`{name}`": why for name, why in omitted.OMITTED.items()}
    yield _table(("Class", "Why, and what to do instead"), classes.items())
    options = ((f"`{name}`", why) for name, why in omitted.OMITTED_OPTIONS.items())
    yield _table(("Option", "Why, and what to do instead"), options)


def _sections() -> Iterator[str]:
    yield _INTRODUCTION
    titles = (*BY_TOPIC, "Init schemes", "Left out")
    yield "".join(f"- [{t}](#{t.lower().replace(' ', '-')})\n" for t in titles)
    for title, topic in BY_TOPIC.items():
        yield f"## {title}\n"
        for _, kinds in groupby(topic, key=_without_rank):
            yield from _entry(list(kinds))
    yield "## Init schemes\n"
    yield "The functions of `torch.nn.init`, as in `init: {weight: xavier_uniform}`.\n"
    for scheme in SCHEMES.values():
        yield f"### {scheme.name}\n\n{scheme.doc}\n"
        if scheme.options:
            yield _options([(scheme.name, scheme.options)], scheme.main)
    yield from _left_out()


def _without_rank(kind: Kind) -> tuple[str, str]:
    # The doc keeps `dropout` apart from `dropout1d`, which is another operation.
    return re.sub(r"\dd$", "", kind.name), kind.doc


def render_reference() -> str:
    return "\n".join(_sections())


if __name__ == "__main__":
    print(render_reference(), end="")
