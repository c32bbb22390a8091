import pytest

from fcgen.evolve.compare import compare
from fcgen.evolve.compare.verdict import Verdict
from tests.tools import compile_text


def version(when):
    text = f"""
        name: Net
        params: {{a: 4, b: 9}}
        input: [4]
        layers: [{{when: "{when}", tanh: }}, linear: a + b]
    """
    return lambda overrides: compile_text(text, overrides).require()


@pytest.mark.parametrize(
    ("when", "verdict"),
    [("a * b + a != 1234567", Verdict.COMPATIBLE), ("True", Verdict.INCOMPATIBLE)],
)
def test_a_condition_that_no_trial_turns_cannot_change(when, verdict):
    comparison = compare(version("a + a * b != 1234567"), version(when), {})
    assert comparison.judgement.verdict is verdict


def test_a_param_that_no_trial_can_vary_cannot_become_a_number():
    def sized(size):
        text = f"""
            name: Net
            params: {{a: 1001, b: 1001}}
            input: [4]
            layers: [linear: {size}, linear: {{in_features: 7 * b - 6006, out_features: 1}}]
        """
        return lambda overrides: compile_text(text, overrides).require()

    assert (
        compare(sized("a"), sized("1001"), {}).judgement.verdict is Verdict.INCOMPATIBLE
    )
