"""The examples in the README and the manual are true."""

import re
import shlex
import shutil

import pytest

from fcgen.cli import main
from tests.tools import ROOT, compile_text

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, keep=lambda text: True):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(text, id=page.name)
        for page in PAGES
        for text in pattern.findall(page.read_text())
        if keep(text)
    ]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("specs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("text", blocks("yaml", lambda text: "\nlayers:" in text))
def test_specs_validate_without_a_warning(text):
    assert compile_text(text).diagnostics == []


@pytest.mark.parametrize("text", blocks("python", lambda text: "import fcgen" in text))
def test_python_examples_run(text, checkout):
    exec(text, {})  # noqa: S102


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_print_what_is_shown(text, checkout, capsys):
    for example in text.split("$ ")[1:]:
        command, _, shown = example.partition("\n")
        main(shlex.split(command)[1:])
        printed, shown = capsys.readouterr().out.strip(), shown.strip()
        if command.startswith(("fcgen train", "fcgen predict")):
            # Trained numbers differ a little between processors.
            number = r" *\d[\d.]*(e-\d+)?"
            printed, shown = (re.sub(number, "#", each) for each in (printed, shown))
        pattern = ".*".join(
            re.escape(part.strip()) for part in re.split(r"(?m)^\.\.\.$", shown)
        )
        assert re.fullmatch(pattern, printed, re.DOTALL), printed


def test_the_readme_shows_a_real_spec_and_its_code():
    readme = (ROOT / "README.md").read_text()
    for path in ("specs/classifier.yaml", "generated/classifier.py"):
        assert (ROOT / path).read_text() in readme


def test_ci_runs_the_readme_test_command():
    (line,) = re.findall(
        r"^python3 .*pytest -n auto$", PAGES[0].read_text(), re.MULTILINE
    )
    script = (ROOT / ".ci/run").read_text()
    assert all(f"step {part}\n" in script for part in line.split(" && "))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ]
            assert anchor in slugs, link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme
    ] == []
