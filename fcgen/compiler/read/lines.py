"""A file's lines, numbered as spans number them."""

import json
import re

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # as YAML counts lines


def split_lines(data: bytes) -> list[str]:
    return _LINE_BREAK.split(data.decode(json.detect_encoding(data), "replace"))
