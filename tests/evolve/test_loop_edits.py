"""The verdicts on edits to `parallel`, and to repeats that carry and collect."""

import pytest

SIDES = "params: {n: 2}\nlayers: [{name: p, parallel: {times: n, join: add, layers: [linear: 4]}}]"
SKIPS = (
    "params: {n: 2}\nlayers:\n"
    "- {name: down, repeat: {times: n, collect: s, layers: [{name: s, linear: 4}, tanh]}}\n"
    "- expr: 'prev + down.s[1]'"
)
FLOW = (
    "blocks: {B: {inputs: {a: [m], b: [m]}, outputs: [u, v], layers: [{name: u, linear: m}, {name: v, expr: u * b}]}}\n"
    "layers: [tanh, {name: f, from: [prev, input], repeat: {times: 2, layers: [B]}}, expr: f.u - f.v]"
)


@pytest.mark.parametrize(
    ("old", "piece", "replacement", "verdict"),
    [
        (SIDES, "linear: 4", "{name: fc, linear: 4}", "compatible"),
        (SIDES, "name: p", "name: q", "renamed"),
        (SIDES, "add", "mean", "different"),
        (SIDES, "times: n", "times: 3", "incompatible"),
        (SKIPS, "s[1]", "s[2 - 1]", "compatible"),
        (SKIPS, "s[1]", "s[0]", "different"),
        (SKIPS, "s[1]", "s[-1]", "different"),  # The same result only for two passes.
        (FLOW, "[prev, input]", "[input, prev]", "different"),
    ],
)
def test_verdict(diff, old, piece, replacement, verdict):
    assert diff(old, old.replace(piece, replacement))["verdict"] == verdict
