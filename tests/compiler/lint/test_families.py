"""A kind has the lints of the family that its entry states, whatever it is called."""

import subprocess
import sys

import pytest

from tests.compiler.lint.marked import codes, spec
from tests.tools import ROOT


@pytest.mark.parametrize(
    "pool", ["avg_pool1d: 16", "lp_pool1d: {norm_type: 2, kernel_size: 16}"]
)
def test_any_pool_over_features_is_on_the_wrong_axis(pool):
    assert codes(spec("[36, 8]", f"lstm: 16; {pool}")) == ["wrong-axis"]


# The reader builds its tables from the catalog once, so this needs a process of its own.
WITH_A_NEW_KIND = """
import sys
from fcgen.compiler.catalog import layers

new = layers.KINDS["batch_norm1d"]._replace(name="sync_batch_norm")
layers.KINDS[new.name] = layers._BY_SPELLING["syncbatchnorm"] = new
from fcgen.compiler.pipeline import compile_bytes

for text in sys.argv[1:]:
    print(*(found.code for found in compile_bytes(text.encode(), "a.yaml").diagnostics))
"""
MISTAKES = {
    "high-momentum": spec("[4]", "NORM: {momentum: 0.99}"),
    "wrong-axis": spec("[6, 4]", "linear: 8; NORM"),
    "stacked-linear": spec("[4]", "linear: 8; NORM; linear: 8"),
    "option-conflict": spec("[4]", "NORM", "train: {batch_size: 1}"),
    "loss-mismatch": spec("[4]", "NORM", "train: {loss: nll}"),
    "batch-statistics": spec("[4]", "NORM: {track_running_stats: false}"),
    "shared-norm": spec("[4]", "{name: norm, NORM: {}}; linear: 4; use: norm"),
}


def test_a_new_kind_has_the_lints_of_its_family():
    texts = [text.replace("NORM", "sync_batch_norm") for text in MISTAKES.values()]
    command = [sys.executable, "-c", WITH_A_NEW_KIND, *texts]
    found = subprocess.check_output(command, cwd=ROOT, text=True)
    assert found.splitlines() == list(MISTAKES)
