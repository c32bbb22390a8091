"""Every report, of random specs with free sizes. It needs no torch."""

import io
import json
import random
from itertools import pairwise

from fcgen.compiler.pipeline import compile_bytes
from fcgen.evolve.compare import compare
from fcgen.evolve.diff.formats import text
from fcgen.evolve.diff.report import compared
from fcgen.views import diagram
from fcgen.views.summary.formats.text import as_text
from tests.compiler.language.drawing import draw_spec
from tests.viewing import summary_as


def with_free_sizes(seed):
    spec, rng = draw_spec(seed), random.Random(seed)
    holder = spec.get("inputs", spec)
    holder["input"] = [
        rng.choice([size, f"free{axis}"]) for axis, size in enumerate(holder["input"])
    ]
    return json.dumps(spec).encode()


def version(data):
    return lambda values: compile_bytes(data, "net.json", values).require()


def test_reports_take_sizes_that_are_symbols():
    specs = map(with_free_sizes, range(200))
    valid = [data for data in specs if compile_bytes(data, "net.json").network]
    assert sum(b"free" in data for data in valid) > 10
    for old, new in pairwise(valid):
        network = version(new)({})
        count = network.parameter_count()
        known = None if network.has_custom_modules else count
        assert json.loads(summary_as("json", network))["parameters"] == known
        assert known is None or f"{known:,}" in as_text(network)
        assert "-->" in diagram.as_mermaid(diagram.diagram_of(network, None))
        comparison = compare(version(old), version(new), {}, vary=False)
        text.write([compared(comparison, "old", "new")], report := io.StringIO())
        assert report.getvalue().startswith(
            f"old -> new: {comparison.judgement.verdict}"
        )
