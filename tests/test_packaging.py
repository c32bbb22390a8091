"""fcgen as others get it: installed far from the checkout, without torch."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]


def call(*command, cwd, status=0, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def environment_with(requirement, folder):
    venv.create(folder, with_pip=True)
    call(folder / "bin/pip", "install", "--no-compile", requirement, cwd=folder)
    return folder / "bin"


@pytest.fixture
def repository(tmp_path):
    """The working tree's sources, committed to a repository of their own."""
    copy = tmp_path / "repository"
    for name in ("fcgen", "templates"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, copy / name, ignore=ignore)
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, copy)
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        call(*GIT, *step, cwd=copy)
    return copy


def test_every_folder_of_code_is_listed_as_a_package():
    modules = [*ROOT.glob("fcgen/**/*.py"), *ROOT.glob("templates/**/*.py")]
    folders = {".".join(module.parent.relative_to(ROOT).parts) for module in modules}
    expected = {f if f.startswith("fcgen") else f"fcgen.{f}" for f in folders}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["setuptools"]["packages"]) == expected


@pytest.mark.online
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_specs(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        pip = [sys.executable, "-m", "pip"]
        call(*pip, "wheel", "--no-deps", repository, cwd=tmp_path)
        (requirement,) = tmp_path.glob("fcgen-*.whl")
    fcgen = environment_with(requirement, tmp_path / "venv") / "fcgen"
    work = tmp_path / "work"
    work.mkdir()

    call(fcgen, "init", "--template", "cnn", cwd=work)
    call(fcgen, "build", cwd=work)
    assert "class CNN(nn.Module):" in (work / "generated/cnn.py").read_text()
    call(fcgen, "build", ROOT / "specs", "-o", ROOT / "generated", "--check", cwd=work)

    (work / "data.csv").write_text("x,y\n1,2\n")
    arguments = ["train", "specs/cnn.yaml", "--data", "data.csv"]
    assert "train extra" in call(fcgen, *arguments, cwd=work, status=2)


@pytest.mark.online
def test_the_hooks_work_under_pre_commit(repository, tmp_path):
    pre_commit = environment_with("pre-commit", tmp_path / "venv") / "pre-commit"
    work = tmp_path / "work"
    work.mkdir()
    hooks = {
        "repo": str(repository),
        "rev": call("git", "rev-parse", "HEAD", cwd=repository).strip(),
        "hooks": [
            {"id": "fcgen-validate", "args": ["--strict"]},
            {"id": "fcgen-check"},
        ],
    }
    (work / ".pre-commit-config.yaml").write_text(yaml.safe_dump({"repos": [hooks]}))
    (work / "pyproject.toml").write_text('[tool.fcgen]\nspecs = "nets"\n')
    call("git", "init", cwd=work)
    call(sys.executable, "-m", "fcgen", "init", cwd=work)

    def run_hooks(status):
        call("git", "add", ".", cwd=work)
        home = str(tmp_path / "cache")
        return call(pre_commit, "run", cwd=work, status=status, PRE_COMMIT_HOME=home)

    assert "classifier.py is missing" in run_hooks(1)
    call(sys.executable, "-m", "fcgen", "build", cwd=work)
    assert run_hooks(0).count("Passed") == 2
    spec = work / "nets/classifier.yaml"
    spec.write_text(spec.read_text().replace("linear: classes", "liner: classes"))
    assert run_hooks(1).count("did you mean linear?") == 2
