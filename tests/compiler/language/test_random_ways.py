"""Random specs with optional inputs, state, named outputs and methods, against PyTorch.

FCGEN_WAYS_SPECS=2000 makes it a long run.
"""

import json
import os
import random
import warnings
from collections import Counter
from itertools import product

import torch
from torch import nn
from torch.testing import assert_close

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.presence import without_inputs
from fcgen.evolve.compare.verdict import Pair, Verdict
from fcgen.runtime.loading import load_source
from fcgen.views import diagram
from fcgen.views.inspection import run_sample
from fcgen.views.summary.formats.text import as_text
from tests.compiler.language.drawing import draw_params, draw_spec
from tests.compiler.language.interpreter import Interpreter, TooLarge, split, value
from tests.compiler.language.test_random_specs import (
    FREE,
    as_list,
    compiled,
    draw_inputs,
    float64,  # noqa: F401
)
from tests.tools import check_with_ruff_and_mypy

COUNT = int(os.environ.get("FCGEN_WAYS_SPECS", "80"))
EXTRA = {"shape": [], "optional": True}
GIVEN = "extra is not None"
SCALED = {"when": GIVEN, "expr": "(prev.transpose(0, -1) * extra).transpose(0, -1)"}
# Each gives a state that the next one starts from.
STATEFUL = {"lstm": ["h", "c"], "gru": ["h"], "rnn": ["h"]}


def add_optional_steps(entries, rng, takers):
    """`takers` are the blocks that have the input `extra`."""
    for entry in list(entries):
        kind, options, _ = split(entry)
        if kind in takers and rng.random() < 0.6:
            sources = entry.get("from", "prev")
            entry["from"] = [
                *([sources] if isinstance(sources, str) else sources),
                "extra",
            ]
        elif kind in ("repeat", "parallel"):
            add_optional_steps(options["layers"], rng, takers)
        if kind in ("relu", "tanh", "residual", "layer_norm") and rng.random() < 0.5:
            entry["when"] = f"{GIVEN} and ({entry.get('when', True)})"
    if rng.random() < 0.5:
        group = {
            "when": GIVEN,
            "repeat": {"times": 2, "layers": [{"prelu": None}, SCALED]},
        }
        entries.insert(rng.randint(0, len(entries)), rng.choice([SCALED, group]))


def stateful_layers(rng, masks):
    kind, is_cell = rng.choice(list(STATEFUL)), rng.random() < 0.3
    options = {"hidden_size": "w"}
    if not is_cell:
        options |= {"num_layers": "k", "bidirectional": "flag"}
        options |= {"returns": rng.choice(["sequence", "last"])}
        options |= {"lengths": "lengths"} if masks and rng.random() < 0.6 else {}
    parts = [f"first.{part}" for part in STATEFUL[kind]]
    state = {"state": parts if len(parts) > 1 else parts[0]}
    kind = f"{kind}_cell" if is_cell else kind
    rows = "input.flatten(1)[:, :1]" if is_cell else "input.flatten(2)[..., :1]"
    return [
        {"name": "rows", "expr": rows},
        {"name": "first", kind: options},
        {"name": "second", "from": "rows", kind: options | state},
        {"name": "third", "from": "rows", "use": "second"},
    ], [f"{name}.{part[-1]}" for name in ("second", "third") for part in parts]


def draw_ways(seed):
    spec, rng = draw_spec(seed), random.Random(seed)
    if "style" in spec:
        return None
    blocks = spec.get("blocks", {})
    takers = [name for name in blocks if rng.random() < 0.6]
    for owner in (spec, *(blocks[name] for name in takers)):
        inputs = owner.pop("inputs", None) or {"input": owner.pop("input")}
        owner["inputs"] = inputs | {"extra": EXTRA}
        add_optional_steps(owner["layers"], rng, takers)
    masks = [name for name in ("pad", "lengths") if name in spec["inputs"]]
    for name in masks:
        spec["inputs"][name]["optional"] = True
    for number, entry in enumerate(spec["layers"]):
        spec["layers"][number] = {"name": f"top{number}"} | entry
    results = ["input", *(each["name"].replace(".", "_") for each in spec["layers"])]
    wanted = [results[-1], rng.choice(results[1:])]
    if len(spec["inputs"]["input"]) > 1 and rng.random() < 0.7:
        layers, state = stateful_layers(rng, masks)
        spec["layers"] += layers
        wanted += rng.sample(["second", "third", *state], 2)
    fields = rng.sample(["x", "h", "out", "extra", "state", "logits"], len(wanted))
    spec["outputs"] = dict(zip(fields, wanted, strict=True))
    if not compiled(spec).network:
        return None
    for number in range(4):
        start = rng.randrange(len(results) - 1)
        sources = [
            results[start],
            *(e for e in (*masks, "extra") if rng.random() < 0.4),
        ]
        method = {"from": sources, "to": rng.choice(results[start + 1 :])}
        methods = spec.get("methods", {}) | {f"method{number}": method}
        if compiled(spec | {"methods": methods}).network:
            spec["methods"] = methods
    return spec


class WaysInterpreter(Interpreter):
    """Its first run gets every optional input, and so constructs every layer."""

    is_reusing = False

    def run_model(self, params, inputs, replaced=None):
        """Each top-level result. `replaced` has those that a method is given."""
        self.is_first, self.replaced = not hasattr(self, "results"), replaced or {}
        self.block(
            {k: v for k, v in self.spec.items() if k != "outputs"}, params, inputs
        )
        return self.results

    def block(self, block, params, inputs, path=()):
        declared = block.get("inputs") or {"input": block["input"]}
        if len(inputs) < len(declared):
            inputs = [*inputs, torch.ones(len(inputs[0])) if self.is_first else None]
        tensors = dict(zip(declared, inputs, strict=True))
        given = {k: declared[k] for k, tensor in tensors.items() if tensor is not None}
        optional = {k: tensors[k] for k in ("pad", "lengths", "extra") if k in tensors}
        inputs = [tensors[name] for name in given]
        return super().block(block | {"inputs": given}, params | optional, inputs, path)

    def layers(self, entries, prev, names, results, earlier, path):
        results.setdefault("extra", None)
        if not path:
            self.results = results
        return super().layers(entries, prev, names, results, earlier, path)

    def step(self, written, inputs, names, results, earlier, path):
        kind, _, entry = split(written)
        if kind.startswith("Pair") and entry.get("from") == ["prev", "extra"]:
            inputs = [*inputs[:2], results["extra"]]  # `prev` is both carried tensors.
        if len(path) == 1 and not self.is_reusing:
            name = written["name"].replace(".", "_")
            if name in self.replaced:
                return self.replaced[name]
        return super().step(written, inputs, names, results, earlier, path)

    def run(self, kind, options, entry, inputs, names, results, earlier, path):
        if len(path) == 1 and entry.get("name") in ("first", "second"):
            return self.recur(kind, options, inputs[0], names | results, path)
        was, self.is_reusing = self.is_reusing, self.is_reusing or kind == "use"
        result = super().run(
            kind, options, entry, inputs, names, results, earlier, path
        )
        self.is_reusing = was
        return result

    def recur(self, kind, written, x, names, path):
        """One sample at a time, without a batch. The result carries its `h` and `c`."""
        options = {key: value(each, names) for key, each in written.items()}
        state = options.pop("state", [])
        state = state if isinstance(state, list) else [state]
        lengths, returns = options.pop("lengths", None), options.pop("returns", None)
        if path not in self.modules:
            make = getattr(nn, kind.upper().replace("_CELL", "Cell"))
            self.modules[path] = make(1, **options)
        rows, finals = [], []
        for n, sample in enumerate(x):
            own = tuple(each[n] for each in state)
            fed = sample if lengths is None else sample[: lengths[n]]
            out = self.modules[path](fed, *([own] if len(own) == 2 else own))
            steps, final = out if returns else (None, out)
            finals.append(final if isinstance(final, tuple) else (final, final))
            if returns == "sequence":
                rows.append(nn.functional.pad(steps, (0, 0, 0, len(sample) - len(fed))))
            elif returns == "last":
                rows.append(finals[-1][0][-1 - options["bidirectional"] :].flatten())
            else:
                rows.append(finals[-1][0])
        result = torch.stack(rows)
        result.h, result.c = map(torch.stack, zip(*finals, strict=True))
        return result


def assert_same(got, expected):
    if not all(each.abs().max() < 1e6 for each in expected):
        raise TooLarge
    assert_close(as_list(got), expected, atol=1e-6, rtol=1e-6)


def check_inspection(network, inputs):
    absent = [r for r, x in zip(network.inputs, inputs, strict=True) if x is None]
    sample = [x[0] for x in inputs if x is not None]
    trace = run_sample(without_inputs(network, absent), sample, None, seed=0)
    assert len(trace.steps) == len(trace.network.root.leaves())


def check_spec(spec, params, make, outcomes):
    names = list(spec["inputs"])
    whole = [*draw_inputs(spec, params)[: len(names) - 1], torch.randn(3)]
    interpreter = WaysInterpreter(spec)
    torch.manual_seed(0)
    interpreter.run_model(params, whole)
    torch.manual_seed(0)
    model = make(**params).eval()
    network, sized = (compiled(spec, each).network for each in (params, params | FREE))
    assert {entry.key for entry in network.state()} == model.state_dict().keys()
    for optional in product(*((each, None) for each in whole[1:])):
        inputs = [whole[0], *optional]
        results = interpreter.run_model(params, inputs)
        out = model(*inputs)
        assert out._fields == tuple(spec["outputs"])
        assert_same(out, value(list(spec["outputs"].values()), results))
        check_inspection(sized, inputs)
        for name, method in spec.get("methods", {}).items():
            first, *others = method["from"]
            x = torch.randn_like(results[first])
            fed = [x if first == "input" else whole[0], *optional]
            expected = interpreter.run_model(params, fed, {first: x})[method["to"]]
            arguments = [x.clone(), *(inputs[names.index(each)] for each in others)]
            assert_same(getattr(model, name)(*arguments), [expected])
            assert_close(arguments[0], x)
            outcomes["method"] += 1
    assert "Outputs" in as_text(network)
    assert "-->" in diagram.as_mermaid(diagram.diagram_of(network, None))
    again = compiled(spec, params).network
    assert Pair(network, again).judgement.verdict is Verdict.COMPATIBLE


def test_fcgen_and_torch_agree(float64, tmp_path):  # noqa: F811
    outcomes = Counter()
    for seed in range(COUNT):
        if not (spec := draw_ways(seed)):
            continue
        try:
            source = render(compiled(spec).network, "net.json")
            (tmp_path / f"net{seed}.py").write_text(source)
            for params in ({}, draw_params(random.Random(-seed))):
                if (
                    compiled(spec, params | FREE).network
                    and compiled(spec, params).network
                ):
                    with warnings.catch_warnings(action="ignore"), torch.no_grad():
                        check_spec(spec, params, load_source(source, "Net"), outcomes)
                    outcomes["runs"] += 1
                    outcomes["state"] += "rows" in str(spec["layers"])
        except TooLarge:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(spec)}")
            raise
    print(outcomes)
    assert min(outcomes[each] for each in ("runs", "method", "state")) > COUNT / 15
    check_with_ruff_and_mypy(tmp_path)
