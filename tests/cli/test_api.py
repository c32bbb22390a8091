import pickle

import pytest
import torch

import fcgen


def test_generate_gives_what_build_writes(net, run):
    assert fcgen.generate(str(net)) == run("build", "--stdout").out


def test_load_gives_a_class_that_takes_the_params(net):
    assert fcgen.validate(net) == []
    model = fcgen.load(net)(width=5)
    assert sum(p.numel() for p in model.parameters()) == 4 * 5 + 5 + 5 * 2 + 2
    assert model(torch.zeros(3, 4)).shape == (3, 2)


def test_load_sees_an_edit(net):
    first = fcgen.load(net)
    assert fcgen.load(net) is first
    net.write_text(net.read_text().replace("linear: 2", "linear: 7"))
    assert fcgen.load(net)()(torch.zeros(1, 4)).shape == (1, 7)


@pytest.mark.parametrize("function", [fcgen.generate, fcgen.load])
def test_errors_are_returned_by_validate_and_raised_by_the_others(net, function):
    net.write_text(net.read_text().replace("relu", "rleu"))
    (found,) = fcgen.validate(net)
    assert isinstance(found, fcgen.Diagnostic)
    assert (found.line, found.severity) == (6, "error")
    with pytest.raises(fcgen.SpecError, match="did you mean relu") as raised:
        function(net)
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == [found]


def test_overrides_are_checked(net):
    assert fcgen.validate(net, overrides={"width": 3}) == []
    assert fcgen.validate(net, overrides={"width": -3})
    with pytest.raises(fcgen.Refusal, match="widht"):
        fcgen.validate(net, overrides={"widht": 3})


def test_a_wrong_argument_is_refused(net):
    with pytest.raises(fcgen.Refusal, match="absent"):
        fcgen.validate("absent.yaml")
    with pytest.raises(fcgen.Refusal, match="sequential"):
        fcgen.generate(net, style="sequental")


def test_every_public_name_exists():
    assert all(callable(getattr(fcgen, name)) for name in fcgen.__all__)
    assert not hasattr(fcgen, "absent")
