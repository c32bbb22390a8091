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


def switches(count, order=None):
    params = ", ".join(f"f{n}: false" for n in range(count))
    layers = ", ".join(
        f"{{when: f{n}, linear: 4}}, tanh" for n in order or range(count)
    )
    text = f"name: Net\nparams: {{{params}}}\ninput: [4]\nlayers: [{layers}]"
    return lambda overrides: compile_text(text, overrides).require()


def test_many_switches_take_few_trials_and_are_still_told_apart():
    same = compare(switches(40), switches(40), {})
    assert (same.judgement.verdict, same.tried) == (Verdict.COMPATIBLE, 16 + 32)
    order = list(range(40))
    order[3], order[19] = 19, 3  # Each trial of one group changes both.
    swapped = compare(switches(40), switches(40, order), {})
    assert swapped.judgement.verdict is Verdict.INCOMPATIBLE
