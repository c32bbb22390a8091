"""Padding that also cuts, where a right shape does not show that the values are."""

from itertools import product

import pytest
import torch

from tests.compiler.catalog.cases import Case, apply_rule, batched, build
from tests.tools import compile_text


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_circular_padding_that_validates_wraps_what_the_cut_leaves(dims):
    shape, accepted = (2, *[4] * dims), 0
    x = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    for axis, before, after in product(range(dims), range(-4, 6), range(-4, 6)):
        padding = (0, 0) * axis + (before, after) + (0, 0) * (dims - 1 - axis)
        case = Case(f"circular_pad{dims}d", (batched(*shape),), {"padding": padding})
        site, _ = apply_rule(case)
        if site.problems:
            continue
        kept = torch.arange(max(-before, 0), 4 - max(-after, 0))
        steps = torch.arange(-max(before, 0), len(kept) + max(after, 0))
        expected = x.index_select(-1 - axis, kept[steps % len(kept)])
        assert torch.equal(build(case, site)(x), expected), case
        accepted += min(before, after) < 0
    assert accepted > 10 * dims


def test_circular_padding_cannot_copy_what_was_cut_off():
    (found,) = compile_text("""
        name: Net
        input: [4, 8, 7, 4]
        layers: [circular_pad3d: [3, -2, -2, 1, 0, 6]]
    """).diagnostics
    assert found.code == "too-small"
    assert "at least 5 in dimension 4" in found.message
