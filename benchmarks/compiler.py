"""Time validating and building beside the nearest peers, each as a whole process.

    python -m venv peers
    peers/bin/pip install torch==2.13.0 check-jsonschema n-orca structcast-model
    python benchmarks/compiler.py peers/bin

Every tool gets the same seeded dense networks, each written in its own language.
"""

import argparse
import json
import random
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from processes import ROOT, race

FCGEN = Path(sys.executable).with_name("fcgen")
FORWARD = "import torch; from generated.fcn import FCN; FCN()(torch.ones(2, 10))"


def draw_network(seed, depth=None):
    """The input's width, and each layer as a torch.nn class with its arguments."""
    rng = random.Random(seed)
    sizes = [rng.randint(2, 2000) for _ in range(depth or rng.randint(3, 7))]
    layers = []
    for before, after in pairwise(sizes):
        layers += [("Linear", [before, after]), ("LayerNorm", [after])]
        layers += [(rng.choice(["ReLU", "GELU", "Tanh"]), [])]
        layers += [("Dropout", [rng.randint(1, 500) / 1000])]
    return sizes[0], layers


def as_fcgen(width, layers):
    lines = ["name: Net", f"input: [{width}]", "layers:"]
    for kind, arguments in layers:
        main = f": {arguments[-1]}" if kind in ("Linear", "Dropout") else ""
        lines.append(f"  - {kind.replace('Norm', '_norm').lower()}{main}")
    return lines


def as_structcast(width, layers):
    lines = ["INPUTS: [x]", "OUTPUTS: [x]", "FLOW:"]
    for kind, arguments in layers:
        made = ["_obj_", {"_addr_": f"torch.nn.{kind}"}, {"_call_": arguments}]
        lines.append(f"  - [x, x, {json.dumps(made)}]")
    return lines


def as_orca(width, layers):
    last = [arguments[1] for kind, arguments in layers if kind == "Linear"][-1]
    lines = ["# architecture Net", "## tensors", "| Name | Shape | Dtype |", "|-|-|-|"]
    lines += [f"| x | (B, {width}) | float32 |", f"| y | (B, {last}) | float32 |"]
    lines += ["## layer x [input]"]
    for at, (kind, arguments) in enumerate(layers):
        lines += [f"## layer n{at}", f"- op: {kind}({', '.join(map(str, arguments))})"]
    lines += [
        "## layer y [output]",
        "## flow",
        "| Source | Target | Tensor |",
        "|-|-|-|",
    ]
    names = ["x", *(f"n{at}" for at in range(len(layers))), "y"]
    return lines + [f"| {a} | {b} | {a} |" for a, b in pairwise(names)]


def write(folder, language, networks, suffix=".yaml"):
    folder.mkdir()
    paths = [folder / f"net{at}{suffix}" for at in range(len(networks))]
    for path, network in zip(paths, networks, strict=True):
        path.write_text("\n".join(language(*network)) + "\n")
    return paths


def compare(work, ours, peers, rounds):
    mine, *theirs = race([ours, *peers.values()], rounds)
    for peer, cost in zip(peers, theirs, strict=True):
        times = f"{mine.seconds:.3f} s | {peer} | {cost.seconds:.3f} s"
        print(f"| {work} | {times} | {cost.seconds / mine.seconds:.1f}x |", flush=True)


def against_peers(tools, scratch):
    networks = [draw_network(seed) for seed in range(1000)]
    specs = write(scratch / "fcgen", as_fcgen, networks)
    casts = write(scratch / "cast", as_structcast, networks[:100])
    orcas = write(scratch / "orca", as_orca, networks[:100], ".n.orca.md")
    check = [tools / "check-jsonschema", "--schemafile", ROOT / "fcgen.schema.json"]
    cast = [tools / "scm", "torch", "create", "model", "-o", scratch / "cast.py"]
    orca = [tools / "n-orca", "compile", "pytorch", "--out", scratch / "orca.py"]

    print("| Work | fcgen | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    peers = {
        "check-jsonschema": [[*check, "specs/fcn.yaml"]],
        "import torch, one forward pass": [[sys.executable, "-c", FORWARD]],
    }
    compare("Validate one spec", [[FCGEN, "validate", "specs/fcn.yaml"]], peers, 10)
    peers = {"check-jsonschema": [[*check, *specs]]}
    compare("Validate 1,000", [[FCGEN, "validate", *specs]], peers, 2)
    for count, rounds in ((1, 10), (100, 1)):
        peers = {
            "structcast-model": [[*cast, path] for path in casts[:count]],
            "n-orca": [[*orca, path] for path in orcas[:count]],
        }
        # An unchanged file is left alone, so each round starts without one.
        out = scratch / "out"
        ours = [["rm", "-rf", out], [FCGEN, "build", "-o", out, *specs[:count]]]
        compare(f"Build {count}", ours, peers, rounds)


def scaling(scratch):
    networks = [draw_network(0, depth) for depth in (251, 2501)]
    specs = write(scratch / "deep", as_fcgen, networks)
    print("\n| Command | 1,000 layers | 10,000 layers | Ratio |\n|---|--:|--:|--:|")
    for command in (["validate"], ["build", "--stdout"], ["summary"]):
        few, many = race([[[FCGEN, *command, spec]] for spec in specs], 3)
        costs = [
            f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in (few, many)
        ]
        ratio = (
            f"{many.seconds / few.seconds:.1f}x, {many.megabytes / few.megabytes:.1f}x"
        )
        print(f"| `{command[0]}` | {' | '.join(costs)} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tools", type=Path, help="the folder with the peers' commands")
    with tempfile.TemporaryDirectory() as scratch:
        against_peers(parser.parse_args().tools.resolve(), Path(scratch))
        scaling(Path(scratch))


if __name__ == "__main__":
    main()
