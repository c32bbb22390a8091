"""Helpers that several test folders share."""

import subprocess
import sys
import textwrap
from pathlib import Path

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.runtime.loading import load_source

ROOT = Path(__file__).parent.parent


def compile_text(text, overrides=None, style=None):
    data = textwrap.dedent(text).lstrip("\n").encode()
    return compile_bytes(data, "spec.yaml", overrides, style=style)


def source_of(text, style=None):
    return render(compile_text(text, style=style).require(), "spec.yaml")


def class_of(text, style=None):
    network = compile_text(text, style=style).require()
    return load_source(render(network, "spec.yaml"), network.name)


def check_with_ruff_and_mypy(folder):
    rules = "E4,E7,E9,F,I,B,UP,RET"
    for command in (
        ["ruff", "check", "--isolated", "--no-cache", "--extend-select", rules],
        ["ruff", "format", "--isolated", "--no-cache", "--diff"],
        ["mypy", "--strict"],
    ):
        done = subprocess.run(
            [sys.executable, "-m", *command, str(folder)],
            capture_output=True,
            text=True,
            cwd=ROOT,
            check=False,
        )
        assert done.returncode == 0, done.stdout[:6000] + done.stderr
