import pytest

from tests.tools import compile_text


def codes(text):
    return [found.code for found in compile_text(text).diagnostics]


@pytest.mark.parametrize(
    "pool", ["avg_pool1d: 16", "lp_pool1d: {norm_type: 2, kernel_size: 16}"]
)
def test_any_pool_over_features_is_on_the_wrong_axis(pool):
    text = f"name: Net\ninput: [36, 8]\nlayers: [lstm: 16, {pool}]"
    assert codes(text) == ["wrong-axis"]
