import os
import subprocess
import sys
from pathlib import Path

import pytest

import fcgen
from fcgen.cli import COMMANDS
from fcgen.errors import Refusal, UsageError

FCGEN = [sys.executable, "-m", "fcgen"]
HEAVY = {
    "torch",
    "numpy",
    "pyarrow",
    "safetensors",
    "rich",
    "pydantic",
    "fcgen.runtime",
}


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    )
    return set(done.stderr.decode().split())


def test_version(run):
    assert run("--version") == (0, f"fcgen {fcgen.__version__}\n", "")


def test_help_lists_every_command_and_each_has_its_own(run):
    listing = run("--help").out
    for name in COMMANDS:
        assert f"\n  {name} " in listing
        assert run(name, "--help").out.startswith(f"Usage: fcgen {name}")


def test_an_unknown_command_is_a_wrong_call(run):
    status, out, err = run("biuld")
    assert (status, out, "build" in err) == (2, "", True)


@pytest.mark.parametrize(
    "command",
    [
        "build",
        "validate",
        "schema",
        "init",
        "--help",
        "summary specs/net.yaml",
        "diagram specs/net.yaml",
        "diff specs/net.yaml other.yaml",
    ],
)
def test_everyday_commands_never_import_torch(net, command):
    Path("other.yaml").write_text(f"{net.read_text()}doc: The same.")
    loaded = modules_after(
        f"from fcgen.cli import main; assert not main({command.split()})"
    )
    assert "fcgen.cli" in loaded
    assert not loaded & HEAVY


def test_validate_pays_for_no_other_command(net):
    loaded = modules_after("from fcgen.cli import main; assert not main(['validate'])")
    others = {f"fcgen.cli.{where.split(':')[0]}" for where in COMMANDS.values()}
    assert loaded & {*others, "jinja2", "jsonschema"} == {"fcgen.cli.validate"}


def test_importing_the_package_loads_nothing_else():
    assert modules_after("import fcgen") - modules_after("pass") == {"fcgen"}


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (Refusal("no rows", "add some"), 1, "error: no rows\n  help: add some\n"),
        (UsageError("no \x1b[2J"), 2, "error: no \\x1b[2J\n"),
        (OSError(28, "No space left", "a.py"), 2, "error: a.py: No space left\n"),
        (ModuleNotFoundError(name="torch"), 2, "train extra"),
        (ModuleNotFoundError(name="onnxscript"), 2, "export extra"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_failure_becomes_a_message(run, monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.setattr("fcgen.compiler.read.schema.schema_text", fail)
    outcome = run("schema")
    assert outcome.status == status
    assert message in outcome.err


@pytest.mark.parametrize("command", ["schema", "--version"])
def test_a_reader_that_has_left_causes_no_noise(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*FCGEN, command], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_output_is_utf8_in_any_locale(net):
    net.write_text(f"doc: 网络\n{net.read_text()}", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*FCGEN, "build", "--stdout"], env=environment)
    assert "网络".encode() in out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("val", "validate"),
        ("validate --format s", "sarif"),
        ("build --style seq", "sequential"),
        ("init --template c", "classifier cnn"),
    ],
)
def test_the_shell_completes(run, monkeypatch, typed, offered):
    monkeypatch.setenv("_FCGEN_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"fcgen {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert run().out.split() == offered.split()
