"""The examples in the README and the manual are true.

A page's examples run in order, in one folder. A block whose first line is a comment
with a file's name is saved as that file. `sh` and `text` blocks do not run.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fcgen
from fcgen.cli import main
from tests.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README = PAGES[0].read_text(encoding="utf-8")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def project(page, tmp_path, monkeypatch):
    """A folder to work in, from which the examples can import."""
    if page.name != "tutorial.md":
        for folder in ("specs", "examples"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
        (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("FCGEN", str(ROOT))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    yield
    for name in list(sys.modules):
        if name.partition(".")[0] in ("generated", "models"):
            del sys.modules[name]


def check_spec(path):
    assert fcgen.validate(path) == [], path.read_text()
    fcgen.load(path)()


def check_command(command, shown, capsys):
    """`shown` is stdout, and may go on with stderr. A line of `...` skips any text."""
    program, *arguments = shlex.split(command)
    if program != "fcgen":
        subprocess.run(command, shell=True, check=True, capture_output=True)
        return
    capsys.readouterr()
    status = main(arguments)
    out, err = capsys.readouterr()
    shows_findings = shown and arguments[0] in ("validate", "diff")
    assert status == 0 or shows_findings, f"{command}\n{out}{err}"
    texts = [shown or "...", out, out + err]
    if arguments[0] in ("train", "predict"):
        # Trained numbers differ a little between processors.
        texts = [re.sub(r" *\d[\d.]*(e-\d+)?", "#", text) for text in texts]
    expected, *printed = (text.strip() for text in texts)
    parts = re.split(r"(?m)^\.\.\.$", expected)
    pattern = re.compile(".*".join(re.escape(p.strip()) for p in parts), re.DOTALL)
    assert any(map(pattern.fullmatch, printed)), f"{command}\n{out}{err}"


@each_page
def test_examples_run(page, project, capsys):
    variables = {}
    blocks = r"(?ms)^```(yaml|python|console)\n(.*?)^```"
    for language, text in re.findall(blocks, page.read_text(encoding="utf-8")):
        named = re.match(r"# ([\w/]+\.(?:yaml|py))\n", text)
        path = Path(named[1] if named else "example.yaml")
        if named or language == "yaml":
            path.write_text(text, encoding="utf-8")
        if language == "yaml" and re.search(r"(?m)^layers:", text):
            check_spec(path)
        elif language == "yaml" and text.startswith(("data:", "train:")):
            path.write_text(f"name: Net\ninput: 4\nlayers: [linear: 3]\n{text}")
            check_spec(path)
        elif language == "python":
            exec(text, variables)  # noqa: S102
        elif language == "console":
            for example in re.split(r"(?m)^\$ ", text)[1:]:
                command, _, shown = example.partition("\n")
                check_command(command, shown.strip(), capsys)


def test_the_readme_shows_a_real_spec_and_its_code():
    for path in ("specs/classifier.yaml", "generated/classifier.py"):
        assert (ROOT / path).read_text() in README


def test_ci_runs_the_readme_test_command():
    (line,) = re.findall(r"(?m)^python3 .*pytest -n auto$", README)
    script = (ROOT / ".ci/run").read_text()
    assert all(f"step {part}\n" in script for part in line.split(" && "))


def without_code(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", without_code(page))
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", without_code(target))
            slugs = [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ]
            assert anchor in slugs, link


def test_the_readme_lists_every_page():
    missing = [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README]
    assert missing == []
