"""A file's lines, numbered as spans number them."""

import json
import re
from pathlib import Path

from fcgen.compiler import limits

_LINE_BREAK = "\r\n|[\n\r\x85\u2028\u2029]"  # as YAML counts lines


def source_lines(path: str | Path) -> list[str]:
    """No lines if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return split_lines(file.read(limits.FILE_BYTES))
    except OSError:
        return []


def split_lines(data: bytes) -> list[str]:
    return re.split(_LINE_BREAK, data.decode(json.detect_encoding(data), "replace"))
