"""Random specs over the whole language. They keep track of ranks, and mostly of nothing
else, so that a good share of them has a shape error."""

import random
from dataclasses import dataclass, field, replace
from functools import partial

from tests.compiler.language import drawing_loops

# Names that generated code would like for itself, and one too long for any line.
AWKWARD = [
    *("x", "h", "out", "features", "block", "state", "future", "model", "size", "l"),
    *("channels", "max", "in_features", "item", "packed", "list"),
    "a_remarkably_long_name_that_leaves_little_room_on_a_line",
]
SIZES = {2: ["n"], 3: ["seq", "n"], 4: ["c", "height", "wide"]}


def draw_params(rng):
    length = rng.choice([0, 1, 2, 2, 3])
    return {
        "w": rng.choice([1, 2, 4, 6]),
        "ws": [rng.choice([2, 4, 6]) for _ in range(length)],
        "slopes": [rng.choice([0, 1, 2]) for _ in range(length)],
        "act": rng.choice(["relu", "tanh"]),
        "depth": rng.choice([0, 1, 2, 3]),
        "k": rng.choice([1, 2, 3]),
        "flag": rng.random() < 0.6,
        "rate": rng.choice([0, 0.25]),
        "kernel": [rng.choice([1, 3]), rng.choice([1, 2])],
    }


def draw_risky_params(rng):
    """Other values for a few params, which validation is likely to refuse."""
    risky = {
        "w": [-1, 0, 1, 3, 8, 12],
        "ws": [[], [0], [4, 0], [1, 1], [3, 5, 7, 1]],
        "slopes": [[], [1], [1, 1, 2, 2]],
        "act": ["swish"],
        "depth": [-1, 4],
        "k": [-1, 0, 1, 4, 9],
        "flag": [True, False],
        "rate": [-0.5, 1.5],
        "kernel": [[0, 1], [9, 9], [8, 1]],
    }
    names = rng.sample(list(risky), rng.choice([1, 2, 2, 3]))
    return {name: rng.choice(risky[name]) for name in names}


@dataclass
class Place:
    rank: int
    sizes: list  # the names in the input's shape
    depth: int = 0
    chain: bool = False  # keys go by position
    flat: bool = False
    keep: bool = False  # the rank must not change
    loops: list = field(default_factory=list)
    results: dict = field(default_factory=dict)  # name: rank
    modules: dict = field(default_factory=dict)  # name: (kind, rank in, rank out)
    masks: bool = False
    tensor: str = ""  # the name of a free tensor that suits any shape


class Drawer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.blocks = {}
        self.spare = self.rng.sample(AWKWARD, len(AWKWARD))
        self.count = self.drawn = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self):
        self.count += 1
        return self.spare.pop() if self.spare and self.chance(0.3) else f"n{self.count}"

    def width(self, place):
        others = ("2 * w", "w + k", "len(ws) + 2", "ws[-1] if ws else w", "min(w, 4)")
        others += ("(w + k) // 2", "5 - k")
        return self.pick(
            4, 4, 6, "w", "w", self.pick(*others), *place.loops, *place.loops
        )

    def condition(self, place):
        loops = [f"{each} > 2" for each in place.loops]
        return self.pick("flag", "not flag", "w > 2", "ws", "flag and k != 1", *loops)

    def spec(self):
        rank = self.pick(2, 2, 3, 3, 4)
        shape = {
            2: [self.pick(4, "w", "2 * w")],
            3: [self.pick(5, "seq", "seq"), self.pick(4, "w")],
            4: [self.pick(2, "w"), self.pick(8, 7, "height"), self.pick(8, "wide")],
        }[rank]
        sizes = [each for each in shape if each in SIZES[rank]]
        chain = self.chance(0.3)
        spec = {"name": "Net", "params": draw_params(self.rng), "input": shape}
        place = Place(rank, sizes, chain=chain, results={"input": rank})
        if chain:
            spec |= {
                "style": "sequential",
                "container": self.pick("layers", None, "net"),
            }
        elif rank == 3 and self.chance(0.5):
            spec["inputs"] = {
                "input": spec.pop("input"),
                "pad": {"shape": shape[:1], "dtype": "bool"},
                "lengths": {"shape": [], "dtype": "int64"},
            }
            place.masks = True
        if not chain and self.chance(0.2):
            spec["tensors"] = {"shift": {"shape": [1], "init": 0.5}}
            spec["tensors"] |= self.computed_tensors() if self.chance(0.6) else {}
            place.tensor = [*spec["tensors"]][-1]
        if self.chance(0.2):
            scheme = self.pick("xavier_uniform", {"normal": {"std": "1 / sqrt(w)"}})
            spec["init"] = {"linear": {"weight": scheme, "bias": 0.1}}
        spec["layers"] = self.layers(place, self.rng.randint(1, 6))
        named = [each for each in place.results if each != "input"]
        if not chain and len(named) > 1 and self.chance(0.3):
            spec["outputs"] = self.pick(named[-2:], named[-1], named[0])
        elif place.rank == 2 and self.chance(0.15):
            rows = {"expr": f"prev.reshape(-1, {spec['params']['w']})"}
            spec["layers"] += [{"linear": "w"}, rows]
        if self.blocks:
            spec["blocks"] = {name: block for name, (block, *_) in self.blocks.items()}
        return spec

    def computed_tensors(self):
        """A table, and from it a tensor of one value."""
        fixed = self.pick(
            "arange(w) / k",
            "arange(1, k + 1) * rate",
            "shift.expand(w)",
            "eye(w)[:, 0]",
            "linspace(0, rate, k)",
        )
        table = self.pick(
            {"expr": "randn(w) * rate"},
            {"expr": fixed},
            {"expr": fixed, "buffer": True, "persistent": self.chance(0.5)},
            {"expr": "arange(w) > k", "buffer": True},
        )
        total = self.pick(
            "(table * shift).sum()", "table[k - 1:] @ table[k - 1:] + shift"
        )
        return {"table": table, "total": {"expr": total, "buffer": self.chance(0.5)}}

    def layers(self, place, count):
        entries, held, holder = [], 0, f"list{place.depth}"
        for _ in range(count):
            if not place.chain and place.depth < 3 and self.chance(0.08):
                entries += drawing_loops.loop_and_readers(self, place)
                continue
            beside = {}
            if place.results and not place.chain and self.chance(0.15):
                source = self.pick(*place.results)
                if not place.keep or place.results[source] == place.rank:
                    beside["from"], place.rank = source, place.results[source]
            if self.chance(0.15):
                beside["when"] = self.condition(place)
            before = place.rank
            here = replace(place, keep=place.keep or "when" in beside)
            entry, place.rank = self.entry(here, beside)
            kind = next(iter(entry))
            self.drawn += 1
            is_module = kind not in (
                "add",
                "concat",
                "expr",
                "permute",
                "reshape",
                "use",
            )
            if "from" in entry:
                entry["from"][0] = beside.pop("from", "prev")
            if is_module and "tie" not in entry and self.chance(0.08):
                beside["frozen"] = self.pick(True, "flag")
            if not place.flat and self.chance(0.4):
                name = beside["name"] = self.name()
                if is_module and not place.chain and self.chance(0.2):
                    item = self.pick(str(held), str(held), name)
                    beside["name"], name = f"{holder}.{item}", f"{holder}_{item}"
                    held += 1
                place.results = place.results | {name: place.rank}
                if is_module and "from" not in entry:
                    use = (
                        kind,
                        before,
                        place.rank,
                        "when" in beside or "frozen" in beside,
                    )
                    place.modules = place.modules | {name: use}
            entries.append(beside | entry)
        return entries

    def entry(self, place, beside):
        forms = [self.layer] * 6 + [self.formula] * ("from" not in beside) * 2
        if place.depth < 3:
            forms += [self.repeat, self.repeat, self.group, self.block, self.idiom]
            forms += [partial(drawing_loops.parallel, self)]
        if place.modules and not place.chain:
            forms += [self.use]
        return self.pick(*forms)(place)

    def inside(self, place, **changes):
        results = place.results | {"input": place.rank}
        return replace(place, depth=place.depth + 1, results=results, **changes)

    def layer(self, place):
        rank, width = place.rank, self.width(place)
        linear = {
            "linear": self.pick(width, width, {"out_features": width, "bias": "flag"})
        }
        if self.chance(0.15):
            linear["init"] = {"weight": self.pick("orthogonal", "kaiming_normal", 0.2)}
        if self.chance(0.1):
            linear["parametrize"] = self.pick(
                "spectral_norm", "weight_norm", "orthogonal"
            )
        tieable = [
            k
            for k, (kind, *_, odd) in place.modules.items()
            if kind == "linear" and not odd
        ]
        if tieable and not place.depth and self.chance(0.2):
            linear = {"linear": width, "tie": self.pick(*tieable)}
        choices = [
            *[(linear, rank)] * 5,
            ({"linear": {"in_features": 4, "out_features": width}}, rank),
            ({self.pick("relu", "gelu", "tanh", "prelu", "identity"): None}, rank),
            ({"leaky_relu": "rate"}, rank),
            ({self.pick("relu", "silu"): {"inplace": self.pick(True, "flag")}}, rank),
            ({"dropout": "rate"}, rank),
            ({"softmax": -1}, rank),
            ({self.pick("layer_norm", "rms_norm", "batch_norm"): None}, rank),
            ({"group_norm": self.pick(1, 2, "k")}, rank),
            ({"flatten": None}, 2),
            (
                {
                    "module": {
                        "class": "tests.compiler.language.custom.Scale",
                        "args": {"factor": "w"},
                    }
                },
                rank,
            ),
        ]
        window = {
            "kernel_size": self.pick(1, 3, "k"),
            "padding": self.pick(0, 1, "k // 2"),
        }
        conv = {"out_channels": width, "stride": self.pick(1, 1, 2, "k"), **window}
        if rank == 3:
            choices += [({"conv1d": conv}, 3), ({"avg_pool1d": "k"}, 3)]
            choices += self.sequence_layers(place, width) * 2
        if rank == 4:
            same = {"out_channels": width, "kernel_size": "kernel", "padding": "same"}
            choices += 3 * [
                ({"conv2d": conv, "init": {"bias": "zeros"}}, 4),
                ({"conv2d": same}, 4),
                ({"conv_transpose2d": conv}, 4),
                ({"max_pool2d": self.pick(2, "k", "kernel")}, 4),
                ({"adaptive_avg_pool2d": self.pick(2, "k")}, 4),
                ({"upsample": {"scale_factor": 2}}, 4),
            ]
        return self.pick(*(c for c in choices if c[1] == rank or not place.keep))

    def sequence_layers(self, place, width):
        masked = place.masks and not place.chain and self.chance(0.7)
        recurrent = {
            "hidden_size": width,
            "bidirectional": self.pick(False, True, "flag"),
        }
        recurrent |= {"lengths": "lengths"} if masked and not self.drawn else {}
        causal = {"causal": self.chance(0.5)} | (
            {"padding_mask": "pad"} if masked else {}
        )
        attention = {
            "multihead_attention": {"num_heads": self.pick(1, 2, "k"), **causal}
        }
        memories = [name for name, rank in place.results.items() if rank == 3]
        if memories and not place.chain and self.chance(0.3):
            attention["from"] = ["prev", self.pick(*memories)]
        encoder = {"nhead": self.pick(1, 2), "dim_feedforward": width, **causal}
        kind = self.pick("lstm", "gru")
        return [
            ({kind: recurrent}, 3),
            ({kind: recurrent | {"returns": "last"}}, 2),
            (attention, 3),
            ({"transformer_encoder_layer": encoder}, 3),
        ]

    def formula(self, place):
        rank, size = place.rank, self.pick("w", *place.sizes, *place.loops)
        choices = [
            ({"expr": f"tanh(prev) / sqrt({size})"}, rank),
            ({"expr": "gelu(prev) * (2 if flag else rate + 1) + min(w, k)"}, rank),
            ({"expr": "prev - prev.mean(dim=1, keepdim=True)"}, rank),
            ({"expr": "cat([prev, prev * prev], dim=-1)"}, rank),
            ({"expr": "prev + arange(prev.shape[-1]) / 10"}, rank),
            ({"expr": f"prev[:, :{size}]"}, rank),
            (
                {
                    "expr": self.pick(
                        "prev[:, -k:]", "prev[..., k - 1:]", "prev[:, k - 1:]"
                    )
                },
                rank,
            ),
            ({"permute": [0, *self.rng.sample(range(1, rank), rank - 1)]}, rank),
            ({"reshape": [self.pick(2, "k"), -1]}, 3),
        ]
        if rank > 2:
            choices += [
                ({"expr": self.pick("prev.amax(dim=1)", "prev[:, -1]")}, rank - 1)
            ]
        others = [name for name, each in place.results.items() if each == rank]
        if others and not place.chain:
            other = self.pick(*others)
            choices += 3 * [
                ({"add": [other, "prev"]}, rank),
                ({"concat": {"of": ["prev", other], "dim": self.pick(1, -1)}}, rank),
                ({"expr": f"prev * {other}"}, rank),
            ]
        linears = [k for k, (kind, *_) in place.modules.items() if kind == "linear"]
        if linears and not place.chain:
            weight = f"{self.pick(*linears)}.weight"
            choices += 3 * [
                ({"expr": f"prev @ {weight}"}, rank),
                ({"expr": f"prev + {weight}.mean()"}, rank),
            ]
        if place.tensor and not place.chain:
            choices += 3 * [({"expr": f"prev + {place.tensor}"}, rank)]
        return self.pick(*(c for c in choices if c[1] == rank or not place.keep))

    def repeat(self, place):
        if self.chance(0.3):
            hidden = self.pick(
                "ws", "ws", [4, "w"], "[w] * depth", "[4] + ws", "ws[1:]"
            )
            norm = {"norm": "layer_norm"} if self.chance(0.5) else {}
            return {"mlp": {"hidden": hidden, **norm}}, place.rank
        one, two = self.name(), self.name()
        loop, names = self.pick(
            ({"times": self.pick("depth", 2)}, []),
            (
                {
                    "for": one,
                    "in": self.pick("ws", "reversed(ws)", [2, 4], "range(1, k)"),
                },
                [one],
            ),
            ({"for": [one, two], "in": "enumerate(ws)"}, [two]),
            ({"for": [one, two], "in": "zip(ws, ws[1:])"}, [one, two]),
        )
        inner = self.inside(
            place, keep=True, flat=place.chain, loops=place.loops + names
        )
        return {
            "repeat": loop | {"layers": self.layers(inner, self.pick(1, 1, 2, 3))}
        }, place.rank

    def group(self, place):
        kind = self.pick("sequential", "sequential", "residual")
        keep = place.keep or kind == "residual"
        inner = self.inside(place, chain=True, flat=False, keep=keep)
        return {kind: self.layers(inner, self.pick(1, 2, 3))}, inner.rank

    def idiom(self, place):
        """Layers that are right together for some params only."""
        picks = [{"when": f"act == '{kind}'", kind: None} for kind in ("relu", "tanh")]
        optional = self.pick(
            {"when": self.condition(place), "layer_norm": None},
            {"repeat": {"times": "depth", "layers": [{"layer_norm": None}]}},
        )
        overwriting = [optional, {"relu": {"inplace": True}}, {"tanh": None}]
        zipped = {
            "for": ["each", "slope"],
            "in": "zip(ws, slopes)",
            "layers": [{"linear": "each"}, {"leaky_relu": "slope"}],
        }
        crop = {"expr": self.pick("prev[..., :k]", "prev[..., ::k]")}
        entry = self.pick(
            {"sequential": picks},
            {"residual": overwriting},
            {"repeat": zipped},
            {"residual": [crop]},
        )
        return entry, place.rank

    def empty_block(self, rank, depth, with_other):
        """A block that has no layers yet, and the place for them."""
        sizes = SIZES[rank]
        inner = Place(rank, sizes, depth, keep=True, results={"input": rank})
        block = {"params": draw_params(self.rng), "input": sizes}
        if with_other:
            other = [f"other_{size}" for size in sizes]
            block["inputs"] = {"input": block.pop("input"), "other": other}
            inner.results["other"] = rank
        return block, inner

    def block(self, place):
        known = dict(self.blocks)
        fitting = [k for k, (_, rank, _) in self.blocks.items() if rank == place.rank]
        if fitting and self.chance(0.5):
            name = self.pick(*fitting)
        else:
            block, inner = self.empty_block(
                place.rank, place.depth + 1, self.chance(0.25)
            )
            block["layers"] = self.layers(inner, self.pick(1, 2, 3))
            name = f"Part{len(self.blocks)}"
            self.blocks[name] = block, place.rank, inner.rank
        passed = {
            "w": self.width(place),
            "ws": "ws",
            "flag": "not flag",
            "kernel": "kernel",
            "k": "k",
            "act": self.pick("act", "act", "'none'"),
        }
        entry = {
            name: {key: value for key, value in passed.items() if self.chance(0.6)}
        }
        if "ws" in entry[name]:
            entry[name]["slopes"] = "slopes"
        if "inputs" in self.blocks[name][0]:
            others = [
                each for each, rank in place.results.items() if rank == place.rank
            ]
            if place.chain or not others:
                self.blocks = known
                return self.layer(place)
            entry["from"] = ["prev", self.pick(*others)]
        return entry, place.rank

    def use(self, place):
        name = self.pick(*place.modules)
        _, before, after, _ = place.modules[name]
        if before != place.rank or (place.keep and after != before):
            return self.layer(place)
        return {"use": name}, after


def draw_spec(seed):
    return Drawer(seed).spec()
