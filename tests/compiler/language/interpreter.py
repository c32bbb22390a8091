"""Runs a spec straight on PyTorch, sharing no code with fcgen.

Each layer is constructed when a real tensor first reaches it. That is spec order, so
under one seed it gets the weights of the generated module.
"""

import math
import re

import torch
import torch.nn.functional as F
from torch import nn

from tests.compiler.language import interpreting_loops as loops
from tests.compiler.language.custom import Scale

BESIDE = {"name", "from", "when", "init", "frozen", "tie", "parametrize"}
MAIN = {
    "linear": "out_features",
    "dropout": "p",
    "leaky_relu": "negative_slope",
    "max_pool2d": "kernel_size",
    "avg_pool1d": "kernel_size",
    "adaptive_avg_pool2d": "output_size",
    "group_norm": "num_groups",
    "softmax": "dim",
    "lstm": "hidden_size",
    "gru": "hidden_size",
    "multihead_attention": "num_heads",
}
CLASSES = {name.lower(): value for name, value in vars(nn).items()}
FUNCTIONS = {
    "sqrt": math.sqrt,
    "tanh": torch.tanh,
    "gelu": F.gelu,
    "cat": torch.cat,
    "stack": torch.stack,
    "arange": torch.arange,
    "randn": torch.randn,
    "eye": torch.eye,
    "linspace": torch.linspace,
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    "reversed": lambda items: list(items)[::-1],
    "enumerate": lambda items: list(enumerate(items)),
}


def value(written, names):
    if isinstance(written, list):
        return [value(item, names) for item in written]
    if not isinstance(written, str) or written in ("same", "last", "sequence"):
        return written
    return eval(written, dict(FUNCTIONS), dict(names))


def split(entry):
    entry = {entry: None} if isinstance(entry, str) else entry
    (kind,) = entry.keys() - BESIDE
    return kind, entry[kind], entry


class TooLarge(Exception):
    """Nested repeats have doubled a size more often than a quick test can afford."""


class Outputs(dict):
    __getattr__ = dict.__getitem__


class Interpreter:
    """With `thorough`, it also runs what the params would skip."""

    def __init__(self, spec, thorough=False):
        self.spec, self.thorough = spec, thorough
        self.text = repr(spec)
        self.modules = {}
        self.frozen = set()

    def parameters(self, trainable=False):
        found = {p for module in self.modules.values() for p in module.parameters()}
        return sum(p.numel() for p in found - (self.frozen if trainable else set()))

    def block(self, block, params, inputs, path=()):
        declared = block.get("inputs") or {"input": block["input"]}
        names = block.get("params", {}) | params | {"batch": len(inputs[0])}
        if self.thorough and len(names["ws"]) < 2:
            names["ws"], names["slopes"] = [4, 6], [0, 1]
        for shape, tensor in zip(declared.values(), inputs, strict=True):
            shape = shape["shape"] if isinstance(shape, dict) else shape
            for size, actual in zip(shape, tensor.shape[1:], strict=True):
                if isinstance(size, str) and size.isidentifier():
                    names.setdefault(size, actual)
                if value(size, names) != actual:
                    raise ValueError("the input does not suit the block")
        results = dict(zip(declared, inputs, strict=True))
        for name, tensor in block.get("tensors", {}).items():
            results[name] = self.free_tensor(tensor, names | results, (*path, name))
        last = self.layers(block["layers"], inputs[0], names, results, {}, path)
        wanted = block.get("outputs")
        if isinstance(wanted, list):
            return Outputs((name, results[name]) for name in wanted)
        return results[wanted] if wanted else last

    def free_tensor(self, written, names, path):
        if "expr" in written:
            start = value(written["expr"], names).detach().clone()
        else:
            start = torch.full(value(written["shape"], names), written["init"])
        if written.get("buffer"):
            return start
        start = start.to(torch.get_default_dtype())
        return self.modules.setdefault(path, nn.ParameterList([start]))[0]

    def with_weights(self, formula, earlier):
        """The formula with a plain name for each `layer.weight`, and their values."""
        layers = re.findall(r"(\w+)\.weight", formula)
        weights = {f"{k}__weight": self.modules[earlier[k][3]].weight for k in layers}
        return formula.replace(".weight", "__weight"), weights

    def layers(self, entries, prev, names, results, earlier, path):
        for number, written in enumerate(entries):
            entry, here = split(written)[2], (*path, number)
            results["prev"] = prev
            sources = entry.get("from", "prev")
            sources = [sources] if isinstance(sources, str) else sources
            inputs = [value(each, results) for each in sources]
            prev = self.step(written, inputs, names, dict(results), earlier, here)
            if name := entry.get("name", "").replace(".", "_"):
                results[name] = prev
                earlier = earlier | {name: (written, names, earlier, here)}
        return prev

    def step(self, written, inputs, names, results, earlier, path):
        kind, options, entry = split(written)
        if "act ==" in entry.get("when", "") and names["act"] not in self.text:
            raise ValueError("the spec knows no such word")
        if not self.runs(entry, names):
            return loops.skipped(options, inputs[0])
        if inputs[0].numel() > 50_000 or max(inputs[0].shape, default=0) > 2_000:
            raise TooLarge
        before = set(self.modules)
        result = self.run(kind, options, entry, inputs, names, results, earlier, path)
        if isinstance(result, torch.Tensor) and not result.numel():
            raise ValueError("fcgen takes no empty tensor")
        if isinstance(result, torch.Tensor) and len(result) != len(inputs[0]):
            raise ValueError("the drawn specs keep one row a sample")
        if value(entry.get("frozen", False), names):
            for key in self.modules.keys() - before:
                self.frozen.update(self.modules[key].parameters())
        return result

    def run(self, kind, options, entry, inputs, names, results, earlier, path):
        x = inputs[0]

        def inner(entries, x, names=names, path=path):
            return self.layers(entries, x, names, results | {"input": x}, earlier, path)

        if kind in self.spec.get("blocks", {}):
            params = {k: value(v, names) for k, v in (options or {}).items()}
            return self.block(self.spec["blocks"][kind], params, inputs, path)
        match kind:
            case "sequential":
                return inner(options, x)
            case "residual":
                return add(x, inner(options, x))
            case "mlp":
                linear = {"linear": "mlp_width"}
                body = [linear, *filter(None, [options.get("norm")]), "relu"]
                options = {"for": "mlp_width", "in": options["hidden"], "layers": body}
                return self.run(
                    "repeat", options, {}, inputs, names, results, earlier, path
                )
            case "repeat":
                return self.repeat(options, inputs, names, results, earlier, path)
            case "parallel":
                passes = enumerate(self.passes(options, names))
                ends = [inner(options["layers"], x, n, (*path, i)) for i, n in passes]
                return loops.join(options, ends)
            case "add":
                return add(*(value(each, results) for each in options))
            case "concat":
                parts = value(options["of"], results)
                lists = (each if isinstance(each, list) else [each] for each in parts)
                return torch.cat([t for each in lists for t in each], options["dim"])
            case "expr":
                if "-k:" in options and names["k"] < 1:
                    raise ValueError("there are no last 0 items")
                formula, weights = self.with_weights(options, earlier)
                return value(formula, names | results | weights)
            case "permute":
                return x.permute(options)
            case "reshape":
                return x.reshape(len(x), *value(options, names))
            case "use":
                written, names, earlier, path = earlier[options]
                return self.step(written, inputs, names, results, earlier, path)
            case "module":
                return Scale(value(options["args"]["factor"], names))(x)
        if not isinstance(options, dict):
            options = {} if options is None else {MAIN[kind]: options}
        options = {
            k: value(v, names | results if k in MASKS else names)
            for k, v in options.items()
        }
        options.pop(
            "inplace", None
        )  # It may save memory, and must change nothing else.
        own = {
            key: options.pop(key)
            for key in (*MASKS, "causal", "returns")
            if key in options
        }
        if path not in self.modules:
            module = self.modules[path] = construct(kind, options, inputs).eval()
            if "tie" in entry:
                shared = self.modules[earlier[entry["tie"]][3]].weight
                if shared.shape != module.weight.shape:
                    raise ValueError("the tied weights differ in shape")
                module.weight = shared
            self.initialise(kind, module, entry, names)
            if "parametrize" in entry:
                getattr(nn.utils.parametrizations, entry["parametrize"])(
                    module.train()
                ).eval()
        return call(self.modules[path], inputs, **own)

    def passes(self, options, names):
        """The names that each pass of a loop sees."""
        items = value(options.get("in", f"range({options.get('times')})"), names)
        if value(options.get("times", 0), names) < 0:
            raise ValueError("a count cannot be negative")
        if "slopes" in options.get("in", ""):
            items = list(zip(names["ws"], names["slopes"], strict=True))
        if self.thorough and "times" in options:
            items = range(2)
        targets = options.get("for", "_")
        for item in items:
            is_row = isinstance(targets, list)
            bound = zip(targets, item, strict=True) if is_row else [(targets, item)]
            yield names | dict(bound)

    def repeat(self, options, inputs, names, results, earlier, path):
        layers, x = options["layers"], inputs[0]
        parts = {name.split(".")[-1]: [] for name in loops.collected_names(options)}
        for number, own in enumerate(self.passes(options, names)):
            here, seen = (*path, number), results | {"input": x}
            if len(inputs) > 1:
                given = self.step(layers[0], inputs, own, seen, earlier, here)
                inputs = list(given.values())
                continue
            x = self.layers(layers, x, own, seen, earlier, here)
            ran = [e for e in layers if self.runs(split(e)[2], own)]
            for name, result in loops.added_by_pass(options, ran, seen):
                parts[name].append(result)
        if len(inputs) > 1:
            outputs = self.spec["blocks"][split(layers[0])[0]]["outputs"]
            parts = dict(zip(outputs, inputs, strict=True))
        return loops.with_parts(x, **parts) if parts else x

    def runs(self, entry, names):
        return self.thorough or value(entry.get("when", True), names)

    def initialise(self, kind, module, entry, names):
        inits = self.spec.get("init", {}).get(kind, {}) | entry.get("init", {})
        for name, parameter in module.named_parameters():
            how = inits.get(name)
            if how is None or (name == "weight" and "tie" in entry):
                continue
            if isinstance(how, dict):
                nn.init.normal_(parameter, std=value(how["normal"]["std"], names))
            elif isinstance(how, str):
                getattr(nn.init, f"{how}_")(parameter)
            else:
                nn.init.constant_(parameter, how)


MASKS = ("padding_mask", "lengths")


def add(first, second):
    if first.shape != second.shape:
        raise ValueError("add takes one shape")
    return first + second


def construct(kind, options, inputs):
    x = inputs[0]
    channels, last = x.shape[1], x.shape[-1]
    if kind == "batch_norm":
        kind = f"batch_norm{max(x.dim() - 2, 1)}d"
    make = CLASSES[kind.replace("_", "")]
    if kind in ("lstm", "gru", "transformer_encoder_layer"):
        return make(last, batch_first=True, **options)
    if kind == "multihead_attention":
        size = inputs[-1].shape[-1]
        return make(last, kdim=size, vdim=size, batch_first=True, **options)
    if kind == "group_norm":
        return make(num_channels=channels, **options)
    if kind.startswith(("conv", "batch_norm")):
        return make(channels, **options)
    if kind in ("linear", "layer_norm", "rms_norm"):
        return make(options.pop("in_features", last), **options)
    return make(**options)


def call(module, inputs, padding_mask=None, lengths=None, causal=False, returns=None):
    x, memory = inputs[0], inputs[-1]
    if isinstance(module, nn.RNNBase):
        return recur(module, x, lengths, returns == "last")
    future = None
    if causal:
        if x.shape[1] != memory.shape[1]:
            raise ValueError("fcgen takes causal attention only at one length")
        assert x.shape[1] == memory.shape[1], "fcgen refuses this on purpose"
        future = torch.arange(memory.shape[1]) > torch.arange(x.shape[1])[:, None]
    if isinstance(module, nn.MultiheadAttention):
        return module(x, memory, memory, padding_mask, attn_mask=future)[0]
    if isinstance(module, nn.TransformerEncoderLayer):
        return module(x, future, padding_mask)
    return module(*inputs)


def recur(module, x, lengths, last):
    """One sample at a time, so that no packing is needed."""
    rows = []
    for number, sample in enumerate(x):
        length = len(sample) if lengths is None else int(lengths[number])
        steps = module(sample[None, :length])[0][0]
        size = module.hidden_size
        final = torch.cat([steps[-1, :size], steps[0, size:]])
        rows.append(final if last else F.pad(steps, (0, 0, 0, len(sample) - length)))
    return torch.stack(rows)
