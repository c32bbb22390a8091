"""The range of an output, in the words that `fcgen.runs` still uses."""

from typing import TypeAlias

from fcgen.compiler.analysis.ranges import output_range
from fcgen.compiler.resolve.network import Network

Meaning: TypeAlias = str


def output_meaning(network: Network) -> Meaning:
    found = output_range(network)
    return "raw" if found in ("unknown", "unbounded") else found
