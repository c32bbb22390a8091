"""Finding a word among a category's values in ONNX, as `predict` finds it.

ONNX can lower the letters A to Z and split at spaces. It cannot rewrite text in any
other way, so the file lists the other spellings of each value.
"""

import unicodedata
from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from fcgen.data.apply.features import UNKNOWN, Category, positions_in, similar_positions
from fcgen.data.cells import loosely, tidy, unpadded
from fcgen.runtime.onnx_graph import Graph

_FILLER = "\uffff"  # not a character, so no word holds it
_NO_BREAK_SPACE = "\xa0"  # common in text from the web, and no space to onnxruntime
_FLAGS = {"0": "false", "1": "true"}


def position_of(graph: Graph, feature: Category, cells: str) -> str:
    """Takes and gives a value of the shape (rows, 1)."""
    listed = list(dict.fromkeys(map(_lowered, spellings_of(feature))))
    positions = similar_positions(feature.values, list(map(tidy, listed)))
    loose = dict(zip(listed, positions, strict=True))
    length = 1 + max(len(word.split()) for word in listed)
    # The operators on text fail on no rows, so they get a spare one.
    cells = graph.op("Concat", cells, graph.constant([[""]], object), axis=0)
    cells = _respaced(graph, cells, length)
    found = _look_up(graph, _lower(graph, cells), loose, length)

    # Where the case matters, as between the codes Aa and AA, the exact spelling wins.
    seen = [*feature.values, *feature.spellings]
    usual = positions_in(feature.values, [feature.spellings.get(w, w) for w in seen])
    pairs = zip(seen, usual.tolist(), strict=True)
    if exact := {word: at for word, at in pairs if loose[_lowered(word)] != at}:
        own = _look_up(graph, cells, exact, length)
        is_unknown = graph.op("Equal", own, graph.constant(UNKNOWN, np.int64))
        found = graph.op("Where", is_unknown, found, own)
    start, end = (graph.constant([at], np.int64) for at in (0, -1))
    return graph.op("Slice", found, start, end)


def spellings_of(feature: Category) -> list[str]:
    seen = [*feature.values, *feature.spellings]
    return sorted({spelling for word in seen for spelling in _spellings(word)})


def _spellings(word: str) -> set[str]:
    key, bare = loosely(word), unpadded(word)
    forms = {word, word.removesuffix("."), key, bare, _FLAGS.get(bare, bare)}
    if not word.isascii():
        cases = (str.lower, str.upper, str.title, str.capitalize)
        forms |= {case(form) for form in forms for case in cases}
        forms |= {unicodedata.normalize("NFD", form) for form in forms}
    forms |= {form.replace(" ", _NO_BREAK_SPACE) for form in forms}
    endings = ["", ".", _NO_BREAK_SPACE]
    if bare.lstrip("+-").isdigit():
        endings.append(".0")
    return {form + ending for form in forms - {""} for ending in endings}


def _lowered(word: str) -> str:
    return word.encode().lower().decode()  # Only A to Z, as `_lower` does.


def _lower(graph: Graph, cells: str) -> str:
    cells = graph.reshape(cells, [-1])
    # The default locale is one that many a container lacks.
    cells = graph.op("StringNormalizer", cells, case_change_action="LOWER", locale="C")
    return graph.reshape(cells, [-1, 1])


def _look_up(
    graph: Graph, cells: str, positions: Mapping[str, int], length: int
) -> str:
    keys = {_key(word, length): at for word, at in positions.items()}
    return graph.op(
        "LabelEncoder",
        cells,
        domain="ai.onnx.ml",
        keys_strings=list(keys),
        values_int64s=list(keys.values()),
        default_int64=UNKNOWN,
    )


def _key(phrase: str, length: int) -> str:
    """Always `length` parts, each with one space after it."""
    parts = [part for part in phrase.split(" ") if part]
    return "".join(f"{part} " for part in parts + [_FILLER] * (length - len(parts)))


def _respaced(graph: Graph, cells: str, length: int) -> str:
    """Each cell as its `_key`. ONNX has no operator to trim stray spaces."""
    fillers = graph.constant(f" {_FILLER}" * length, object)
    filled = graph.op("StringConcat", cells, fillers)
    parts = graph.op("StringSplit", filled, unused=1, maxsplit=length)
    parts = graph.op("StringConcat", parts, graph.constant(" ", object))
    each = [
        graph.op("Gather", parts, graph.constant(i, np.int64), axis=-1)
        for i in range(length)
    ]
    return reduce(partial(graph.op, "StringConcat"), each)
