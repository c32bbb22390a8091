"""Checksums by which a run knows the one that it resumes, and its own data."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from fcgen.compiler.read.document import parse_document
from fcgen.compiler.read.located import Mistakes
from fcgen.compiler.symbolic import Value
from fcgen.data.values import Array, Indices

Identity = dict[str, str]

# A network's checksum without this is of generated source, which no longer comes out
# the same, and so says nothing.
_OF_SPEC = "spec-"
FORMAT_1: Identity = {"began": "format 1"}  # marks what resumes a run of that format
NEW_RULES: Identity = {"reading": "2"}  # marks a run whose data is not `by_old_rules`
_SAMPLED_ROWS = 64


def identify(
    sources: Sequence[bytes],
    params: Mapping[str, Value],
    recipe: Mapping[str, object],
    data: Iterable[Tensor],
    start: Sequence[Path],
) -> Identity:
    """`start` has the files of the weights that training starts from, if any."""
    identity = {
        "network": network_checksum(sources, params),
        "recipe": _checksum([json.dumps(recipe, sort_keys=True).encode()]),
        "data": _checksum(tensor.numpy().data for tensor in data),
    }
    if start:
        identity["weights"] = _checksum(path.read_bytes() for path in start)
    return identity


def network_checksum(sources: Sequence[bytes], params: Mapping[str, Value]) -> str:
    """Of what the spec and its includes say: no comment or upgrade changes it."""
    said = [parse_document(each, "", Mistakes()).plain() for each in sources]
    for written in said:
        written.pop("train", None)
        written.pop("data", None)  # What it changes shows in the checksum of the data.
    return _OF_SPEC + _checksum([json.dumps([*said, params]).encode()])


def knows_network(identity: Identity) -> bool:
    return identity["network"].startswith(_OF_SPEC)


def began_in_format_1(identity: Identity) -> bool:
    return not knows_network(identity) or FORMAT_1.items() <= identity.items()


def began_by_old_rules(identity: Identity) -> bool:
    return not NEW_RULES.items() <= identity.items()


def differences(stored: Identity, current: Identity) -> list[str]:
    compared = ["network"] if knows_network(stored) else []
    compared += ["recipe", "data", "weights"]
    return [key for key in compared if stored.get(key) != current.get(key)]


def sample_checksum(count: int, encode: Callable[[Indices], Iterable[Array]]) -> str:
    """Of the inputs of a few rows, spread evenly over the first `count`."""
    rows = np.linspace(0, count - 1, min(count, _SAMPLED_ROWS)).astype(np.int64)
    return _checksum(x.tobytes() for x in encode(rows))


def _checksum(parts: Iterable[bytes | memoryview]) -> str:
    """It has to notice a change, and be quick on gigabytes."""
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return f"{checksum:08x}"
