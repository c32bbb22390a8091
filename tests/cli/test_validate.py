import json
from pathlib import Path

import pytest

from fcgen.cli.options import parse_assignments

HEAD = "name: Net\ninput: [4]\nlayers:\n"


def test_a_good_spec_prints_no_result(net, run):
    said = "Checked 1 spec: no problems.\n"
    assert run("validate", "--strict") == (0, "", said)
    assert run("validate") == (0, "", f"{said}Next: fcgen build\n")
    assert json.loads(run("validate", "--format", "json").out) == []
    assert not Path("generated").exists()


def test_every_file_is_reported_in_one_run(net, run):
    Path("specs/a.yaml").write_text(f"{HEAD}  - rleu\n")
    Path("specs/b.yaml").write_text("")
    status, out, err = run("validate", "--format", "json")
    assert (status, err) == (1, "Checked 3 specs: 2 errors.\n")
    places = [(d["path"], d["line"], d["column"]) for d in json.loads(out)]
    assert places == [("specs/a.yaml", 4, 5), ("specs/b.yaml", 1, 1)]


def test_text_shows_the_source_and_the_fix(net, run):
    net.write_text(f"{HEAD}  - rleu\n")
    out = run("validate").out
    assert "4 |   - rleu\n  |     ^^^^\n" in out
    assert "did you mean relu?" in out


def test_warnings_fail_only_when_strict(net, run):
    net.write_text(f"{HEAD}  - linear: 8\n  - linear: 2\n")
    lenient, strict = run("validate"), run("validate", "--strict")
    assert (lenient.status, strict.status) == (0, 1)
    assert "warning[" in lenient.out
    assert lenient.out == strict.out


def test_set_changes_what_is_checked(net, run):
    assert run("validate", "--set", "width=3").status == 0
    assert run("validate", "--set", "width=-3").status == 1


def test_a_set_name_must_suit_at_least_one_spec(net, run):
    Path("specs/plain.yaml").write_text(f"{HEAD}  - linear: 2\n")
    assert run("validate", "--set", "width=3").status == 0
    status, _, err = run("validate", "--set", "widht=3")
    assert (status, "widht" in err) == (2, True)


def test_set_values_read_as_in_a_spec():
    given = ["lr=1e-3", "sizes = [3, 4]", "bias=off", "mode=a=b"]
    expected = {"lr": 0.001, "sizes": (3, 4), "bias": False, "mode": "a=b"}
    assert parse_assignments(given) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--set width", "NAME=VALUE"),
        ("--set width=", "NAME=VALUE"),
        ("--set width=[1", "--set width"),
        ("--set width=1 --set width=2", "twice"),
        ("--format jsno", "did you mean json?"),
        ("absent.yaml", "absent.yaml"),
    ],
)
def test_a_wrong_call_says_why(net, run, arguments, cause):
    status, out, err = run("validate", *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err


def test_a_file_that_cannot_be_opened_does_not_hide_the_others(net, run):
    Path("specs/a.yaml").symlink_to("nowhere")
    net.write_text(f"{HEAD}  - rleu\n")
    status, out, err = run("validate")
    assert (status, "rleu" in out, "a.yaml" in err) == (2, True, True)
