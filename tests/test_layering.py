"""Imports flow one way, in the order of the table in docs/architecture.md."""

import ast
import re

from tests.tools import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text().partition("Job |")[2]
STAGES = re.findall(
    r"^\| `(\w+)(?:\.py)?` \|", TABLE.partition("\n\n")[0], re.MULTILINE
)
HEAVY = {"torch", "numpy", "duckdb", "safetensors"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for path in (ROOT / "fcgen").rglob("*.py"):
        stage = path.relative_to(ROOT / "fcgen").parts[0].removesuffix(".py")
        if not stage.startswith("__"):
            yield path, stage


def test_each_stage_imports_only_earlier_ones():
    assert {stage for _, stage in modules()} == set(STAGES)
    backwards = [
        (path.name, name)
        for path, stage in modules()
        for name in imports(path)
        if name.startswith("fcgen.")
        and name.split(".")[1] in STAGES[STAGES.index(stage) + 1 :]
    ]
    assert backwards == []


def test_only_the_runtime_imports_torch():
    users = {
        stage
        for path, stage in modules()
        if HEAVY.intersection(name.partition(".")[0] for name in imports(path))
    }
    assert users == {"runtime"}
