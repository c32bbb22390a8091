"""Specs whose comments say what validation must find on each line."""

import re
import textwrap

from tests.tools import compile_text

_MARK = re.compile(r"(error|warning)\[([a-z-]+)\]")


def check(text, *said, overrides=None):
    """A line that ends in `# warning[unused]` must get that, and no line anything else."""
    text = "name: Net\n" + textwrap.dedent(text).lstrip("\n")
    marked = [
        (number, *mark)
        for number, line in enumerate(text.splitlines(), 1)
        for mark in _MARK.findall(line.partition("#")[2])
    ]
    compilation = compile_text(text, overrides)
    found = compilation.diagnostics
    assert sorted((d.line, d.severity, d.code) for d in found) == sorted(marked), found
    assert (compilation.network is None) == any(m[1] == "error" for m in marked)
    words = "\n".join(line for d in found for line in (d.message, d.help, *d.notes))
    for each in said:
        assert each in words
    return found


def chain(shape, layers, rest=""):
    """A spec with one layer a line. The layers are given with `;` between them."""
    lines = [f"  - {layer.strip()}" for layer in layers.split(";")]
    return "\n".join([f"input: {shape}", "layers:", *lines, rest])


def codes(text):
    return [found.code for found in compile_text(text).diagnostics]


def spec(inputs, layers, rest=""):
    """A whole spec. `inputs` is one shape, or a mapping of several."""
    text = "name: Net\n" + chain(inputs, layers, rest)
    return text.replace("input:", "inputs:", 1) if inputs[0] == "{" else text
