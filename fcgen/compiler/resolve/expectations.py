"""`expect`: what the author expects of the network."""

from fcgen.compiler.catalog.options import COUNT
from fcgen.compiler.catalog.tensors import Shape
from fcgen.compiler.diagnostics import Findings, Problem
from fcgen.compiler.read.spec import Given
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import show_shape


def check_expectations(
    network: Network, expectations: dict[str, Given], scope: Scope, findings: Findings
) -> None:
    for key, given in expectations.items():
        with findings.catching(given.span):
            if key == "output":
                _check_output(network, given, scope)
            else:
                count = scope.read(given, COUNT, key)
                assert isinstance(count, int)
                _check_count(network, key, count)


def _check_output(network: Network, given: Given, scope: Scope) -> None:
    items = given.value
    is_several = type(items) is tuple and items and all(type(i) is tuple for i in items)
    wanted = [
        scope.shape(Given(each, given.span), "output", free=True)
        for each in (items if is_several else [items])
    ]
    got = [result.type.sample_shape for result in network.outputs]
    if got != wanted:
        raise Problem(
            "unmet-expectation",
            f"the output of one sample is {_listed(got)}, not {_listed(wanted)}",
            "fix the layers, or update expect.output; it leaves out the batch",
        )


def _listed(shapes: list[Shape]) -> str:
    return " and ".join(f"[{show_shape(shape).strip('(,)')}]" for shape in shapes)


def _check_count(network: Network, key: str, expected: int) -> None:
    count = network.parameter_count()
    if network.has_custom_modules and count <= expected:
        message = f"{key} cannot be checked: a custom module's parameters are not known"
        raise Problem("unmet-expectation", message, f"remove expect.{key}")
    if count > expected or (count < expected and key == "parameters"):
        relation = "not" if key == "parameters" else "more than"
        raise Problem(
            "unmet-expectation",
            f"the network has {count:,} parameters, {relation} {expected:,}",
            f"fix the layers, or update expect.{key}; `fcgen summary` counts by layer",
        )
