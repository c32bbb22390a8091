"""Typing each gallery spec. With FCGEN_KEYSTROKES=all, every character of it."""

import os
import random
import re

import pytest

from fcgen.editor.drafts import Draft
from fcgen.editor.shapes import hints
from tests.editor.client import EVERYWHERE, Refused
from tests.tools import ROOT

SPECS = sorted((ROOT / "specs").rglob("*.yaml"))
KEYSTROKES = os.environ.get("FCGEN_KEYSTROKES", "6")


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.stem)
def test_typing_a_spec(editor, spec):
    """The client fails on an error in the server, and on a hang."""
    text, rng = spec.read_text(encoding="utf-8"), random.Random(spec.name)
    ends = range(len(text))
    if KEYSTROKES != "all":
        ends = sorted(rng.sample(ends, int(KEYSTROKES)))
    for end in ends:
        # As in a new file, or as a line that is typed into a finished one.
        below = text[text.index("\n", end) :] if rng.random() < 0.3 else ""
        editor.check(spec, text[:end] + below)
        editor.hints(spec)
        if KEYSTROKES == "all" and end % 10:
            continue  # Each of these compiles the spec again.
        editor.at(spec, end, "completion")
        editor.about(spec, "codeAction", range=EVERYWHERE, context={"diagnostics": []})
        feature = rng.choice(["hover", "definition", "prepareRename"])
        try:
            editor.at(spec, rng.randint(0, end), feature)
        except Refused:
            assert feature == "prepareRename"
    assert editor.check(spec, text) == []
    assert bool(editor.hints(spec)) == bool(re.search("^layers:", text, re.MULTILINE))


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.stem)
def test_a_brief_check_shows_what_the_full_one_does(spec):
    """As it is, and with a mistake. Only the full one checks variants."""
    text = spec.read_text(encoding="utf-8").partition("\nvariants:")[0]
    for data in (text.encode(), text.replace("linear:", "conv1d:", 1).encode()):
        brief, full = (Draft(str(spec), data, {}, each) for each in (True, False))
        assert brief.diagnostics == full.diagnostics
        assert list(hints(brief, [])) == list(hints(full, []))


@pytest.mark.parametrize(
    "rest", ["train: {param_groups: {cells.4: {lr: 0.1}}}", "expect: {parameters: 100}"]
)
def test_a_brief_check_finds_no_fault_in_what_concerns_a_late_pass(net, rest):
    layers = "[{name: cells, repeat: {times: 5, layers: [linear: 4, relu]}}]"
    data = f"name: Net\ninput: [4]\nlayers: {layers}\n{rest}".encode()
    assert Draft(str(net), data, {}, is_brief=True).diagnostics == []
