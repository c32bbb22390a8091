"""docs/diagnostics.md has an entry for each code in the source, under its level."""

import ast
import re

from fcgen.compiler.lint import LINTS
from tests.tools import ROOT, compile_text

PAGE = (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8")
STAGES = ("symbolic", "catalog", "read", "resolve", "lint", "emit")
NO_CODES = {"nearest-exact", "log-probabilities"}


def codes_in_source():
    """Every hyphenated word, and whatever a Problem or a Code is made with."""
    for stage in STAGES:
        for path in (ROOT / "fcgen" / stage).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.Call(
                        ast.Name("Problem" | "Code"), [ast.Constant(code), *_]
                    ):
                        yield code
                    case ast.Constant(str(word)):
                        if re.fullmatch(r"[a-z]+(-[a-z]+)+", word):
                            yield word


def entries(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    section = section.partition("### Outputs and losses")[0]
    return sorted(re.findall(r"^\| `([a-z-]+)` \| .+ \| .+ \|$", section, re.MULTILINE))


def test_each_code_has_an_entry_under_its_level():
    assert entries("Errors") == sorted(set(codes_in_source()) - NO_CODES - set(LINTS))
    for heading, level in (("Failing lints", "failing"), ("Warnings", "warning")):
        assert entries(heading) == sorted(n for n in LINTS if LINTS[n].level == level)


def test_the_example_needs_its_ignore():
    (example,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert compile_text(example).diagnostics == []
    (found,) = compile_text(re.sub(r".*ignore.*\n", "", example)).diagnostics
    assert found.code == "samples-mix"
