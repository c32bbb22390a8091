"""docs/diagnostics.md has an entry for each code, under its level, and no other."""

import ast
import re
from typing import get_args

import pytest

from fcgen.compiler.diagnostics import ErrorCode, SuspicionCode
from fcgen.compiler.lint import LEVELS, LINTS
from tests.tools import ROOT, compile_text

PAGE = (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8")


def entries(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    section = section.partition("### Outputs and losses")[0]
    return sorted(re.findall(r"^\| `([a-z-]+)` \| .+ \| .+ \|$", section, re.MULTILINE))


@pytest.mark.parametrize(
    ("heading", "level"),
    [("Errors", "error"), ("Failing lints", "failing"), ("Warnings", "warning")],
)
def test_each_code_has_an_entry_under_its_level(heading, level):
    assert entries(heading) == sorted(code for code in LEVELS if LEVELS[code] == level)


def test_each_error_code_is_used():
    """That each code in use is declared is for mypy to check."""
    constants = {
        node.value
        for path in (ROOT / "fcgen/compiler").glob("*/**/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant)
    }
    assert set(get_args(ErrorCode)) <= constants


def test_a_suspicion_is_a_lint_and_an_error_is_not():
    assert set(get_args(SuspicionCode)) <= LINTS.keys()
    assert LINTS.keys().isdisjoint(get_args(ErrorCode))


def test_the_example_needs_its_ignore():
    (example,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert compile_text(example).diagnostics == []
    (found,) = compile_text(re.sub(r".*ignore.*\n", "", example)).diagnostics
    assert found.code == "samples-mix"
