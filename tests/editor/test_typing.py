"""Typing each gallery spec. With FCGEN_KEYSTROKES=all, every character of it."""

import os
import random
import re

import pytest

from tests.editor.client import Refused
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
            continue  # Completing compiles the spec once more.
        editor.at(spec, end, "completion")
        feature = rng.choice(["hover", "definition", "prepareRename"])
        try:
            editor.at(spec, rng.randint(0, end), feature)
        except Refused:
            assert feature == "prepareRename"
    assert editor.check(spec, text) == []
    assert bool(editor.hints(spec)) == bool(re.search("^layers:", text, re.MULTILINE))
