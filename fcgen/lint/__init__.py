"""What would run, probably wrongly."""

from fcgen.diagnostics import Findings
from fcgen.read.spec import Spec
from fcgen.resolve.network import Network


def run_lints(spec: Spec, network: Network | None, findings: Findings) -> None:
    """Report what the shape rules suspected."""
    for node in network.root.walk() if network else ():
        for problem in node.suspicions:
            if problem.code not in node.ignore:
                findings.add_problem(problem, node.span)
