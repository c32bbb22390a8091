"""Imports flow one way, in the order of the tables in docs/architecture.md."""

import ast
import graphlib
import re

import pytest

from tests.tools import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
HEAVY = {"torch", "numpy", "pyarrow", "safetensors"}


def parts_of(folder):
    """The files and packages that the page lists for a folder, in order."""
    table = PAGE.partition(f"| In `{folder}/` |")[2].partition("\n\n")[0]
    return re.findall(r"^\| `(\w+)(?:\.py)?` \|", table, re.MULTILINE)


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def all_imports(path):
    return imports(ast.walk(ast.parse(path.read_text())))


def modules(folder):
    for path in (ROOT / folder).rglob("*.py"):
        part = path.relative_to(ROOT / folder).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            yield path, part


@pytest.mark.parametrize("folder", ["fcgen", "fcgen/compiler", "fcgen/data"])
def test_each_part_imports_only_earlier_ones(folder):
    parts = parts_of(folder)
    assert {part for _, part in modules(folder)} == set(parts)
    package = folder.replace("/", ".")
    backwards = [
        (path.name, name)
        for path, part in modules(folder)
        for name in all_imports(path)
        for later in parts[parts.index(part) + 1 :]
        if f"{name}.".startswith(f"{package}.{later}.")
    ]
    assert backwards == []


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def test_no_modules_import_each_other_in_a_circle():
    """An import inside a function counts, and so does one for type checking."""
    paths = {module_name(path): path for path in (ROOT / "fcgen").rglob("*.py")}
    order = graphlib.TopologicalSorter()
    for module, path in paths.items():
        for name in all_imports(path):
            imported = name if name in paths else name.rpartition(".")[0]
            if imported in paths:
                order.add(module, imported)
    assert set(order.static_order()) >= {"fcgen.api", "fcgen.compiler.read.syntax"}


def test_the_compiler_and_the_project_need_no_heavy_library():
    needs = {}
    for path, part in modules("fcgen"):
        roots = {name.partition(".")[0] for name in all_imports(path)}
        needs.setdefault(part, set()).update(HEAVY & roots)
    assert needs["compiler"] == needs["project"] == needs["cli"] == set()
    assert "torch" not in needs["data"]
    assert "torch" in needs["training"]
