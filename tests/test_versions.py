"""The versions that pyproject.toml declares are those that the tests run with.

The exception is the oldest torch, whose wheel from PyPI brings gigabytes of CUDA. After
a change in how fcgen calls torch, run the suite with conda-forge's small build:

    micromamba create -p /tmp/oldest -c conda-forge python=3.12 pytorch-cpu=2.6 pip
    /tmp/oldest/bin/pip install -e ".[train,lsp]" pytest pytest-xdist scikit-learn \\
        onnx onnxruntime onnxscript transformers ruff mypy
    /tmp/oldest/bin/pytest
"""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.tools import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIREMENTS = [*PROJECT["dependencies"], *EXTRAS["train"], *EXTRAS["lsp"]]
LOWEST = dict(re.findall(r"([\w-]+)>=([\d.]+)", " ".join(REQUIREMENTS)))
USERS = ("cli", "compiler/read", "data", "editor", "evolve", "runs", "runtime", "views")


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    return done.stdout


def test_every_dependency_has_a_lower_bound():
    assert len(LOWEST) == len(REQUIREMENTS)


def test_ci_runs_every_python_that_is_declared():
    workflow = (ROOT / ".github/workflows/ci.yml").read_text()
    declared = re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"]))
    assert re.findall(r'"(3\.\d+)"', workflow) == declared
    assert PROJECT["requires-python"] == f">={declared[0]}"


@pytest.mark.parametrize("seed", ["1", "2"])
def test_the_generated_code_does_not_depend_on_hashing(seed):
    python("-m", "fcgen", "build", "--check", PYTHONHASHSEED=seed)


@pytest.mark.online
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="old releases lack its wheels")
def test_the_lowest_versions_pass_the_tests_that_use_them(tmp_path):
    pins = [f"{name}=={lowest}" for name, lowest in LOWEST.items() if name != "torch"]
    # The newest releases of these two need a newer NumPy.
    python("-m", "pip", "install", "--target", tmp_path, *pins, "pandas", "ml_dtypes")
    ahead = {"PYTHONPATH": str(tmp_path)}
    assert str(tmp_path) in python("-c", "import yaml; print(yaml)", **ahead)
    python("-m", "fcgen", "build", "--check", **ahead)
    folders = [f"tests/{folder}" for folder in USERS]
    python("-m", "pytest", "-q", "-n", "auto", *folders, **ahead)
