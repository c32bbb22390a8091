"""fcgen as others get it: installed far from the checkout, with each extra and without."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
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
        stdin=subprocess.DEVNULL,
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


@pytest.fixture(params=["wheel", "git"])
def url(request, repository, tmp_path):
    if request.param == "git":
        # An older pip takes no extras with a URL that lacks a host.
        return f"git+file://localhost{repository}"
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=tmp_path)
    (wheel,) = tmp_path.glob("fcgen-*.whl")
    return wheel.as_uri()


def lend_torch(environment):
    """Link to this process's torch, as the one on PyPI brings gigabytes of CUDA."""
    (packages,) = environment.glob("lib/*/site-packages")
    torch = distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        (packages / name).symlink_to(torch.locate_file(name))


@pytest.mark.online
def test_an_installed_copy_does_the_job_of_each_extra(url, tmp_path):
    programs = environment_with(url, tmp_path / "venv")
    fcgen, work = programs / "fcgen", tmp_path / "work"
    work.mkdir()

    call(fcgen, "init", "--template", "cnn", cwd=work)
    call(fcgen, "build", cwd=work)
    assert "class CNN(nn.Module):" in (work / "generated/cnn.py").read_text()
    call(fcgen, "build", ROOT / "specs", "-o", ROOT / "generated", "--check", cwd=work)

    examples = ROOT / "examples"
    train = ["train", examples / "deliveries.yaml", "--epochs", "1", "-o", "run"]
    train += ["--data", examples / "deliveries.csv", "--target", "arrival"]
    jobs = {
        "train": train,
        "export": ["export", "run", "-o", "run.onnx"],
        "lsp": ["lsp"],
    }
    for extra, arguments in jobs.items():
        assert f"{extra} extra" in call(fcgen, *arguments, cwd=work, status=2)
    script = "import fcgen; fcgen.load_run"
    assert "train extra" in call(programs / "python", "-c", script, cwd=work, status=1)

    lend_torch(programs.parent)
    for extra, arguments in jobs.items():
        requirement = f"fcgen[{extra}] @ {url}"
        call(programs / "pip", "install", "--no-compile", requirement, cwd=work)
        call(fcgen, *arguments, cwd=work)
    assert (work / "run.onnx").is_file()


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
