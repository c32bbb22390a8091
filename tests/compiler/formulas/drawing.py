"""Random formulas, spelt so that PyTorch can also run them as they stand."""

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import BATCH
from tests.compiler.formulas.harness import free, param

PARAMS = {name: param(name) for name in "pq"}
FREE = {name: free(name) for name in "st"}

_MATHS = str.split("""exp expm1 sqrt rsqrt reciprocal tan tanh sigmoid log log1p log2 log10 erf sin
cos sinh cosh asin acos atan atanh abs square sign floor ceil round relu isnan""")
_ACTIVATIONS = str.split("""relu6 selu silu mish softsign logsigmoid hardsigmoid hardswish elu gelu
leaky_relu softplus hardtanh""")
_OPERATORS = str.split("+ + - * * / // % ** == != < <= > >=")
_CONVERSIONS = str.split("float float long int bool detach contiguous clone")


def draw_inputs(rng):
    p, q, s, t = *PARAMS.values(), *FREE.values()
    sizes = rng.sample([1, 2, 3, 4, 6, p, q, p, 2 * p, p + q, s, t, s + 2, p * q], 3)
    base = [rng.choice(sizes) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3]))]
    inputs = {}
    for name in "abc":
        shape = [BATCH] + [n if rng.random() < 0.8 else rng.choice(sizes) for n in base]
        if name == "c" and rng.random() < 0.6:
            shape = shape[rng.randint(1, len(shape)) :]
        dtype = rng.choice(["float32"] * 9 + ["int64", "int64", "int32", "bool"])
        inputs[name] = TensorType(tuple(shape), dtype)
    return inputs


def draw_step(rng, ranks):
    """A formula that applies one function to those in `ranks`, favouring the last."""
    pick, chance = rng.choice, rng.random
    x = list(ranks)[-1] if chance() < 0.7 else pick(list(ranks))
    y, z = (pick([x, *ranks]) for _ in range(2))
    rank = ranks[x]

    def dim(extra=0):
        if chance() < 0.04 or not rank + extra:
            return pick([rank + extra, -rank - extra - 1])
        axis = rng.randrange(rank + extra > 1 and chance() < 0.8, rank + extra)
        return pick([axis, axis - rank - extra])

    def size():
        return pick(["1", "2", "2", "3", "p", "q", "s", "p + 1", f"{y}.shape[-1]"])

    def number():
        return pick(["2", "0.5", "-1", "1", "3.0", "p", "s", f"{y}.size({dim()})"])

    def dims():
        return pick([f"{dim()}", f"{dim()}", f"({dim()}, {dim()})"])

    def keep():
        return pick(["", ", keepdim=True"])

    def end():
        return pick(["", "", "1", "-1", "2", "-2", "9", "-9", size(), f"-({size()})"])

    def place():
        step = pick(["", "", "", ":2", ":p"])
        usual = [":", ":", ":", f"{end()}:{end()}{step}", f"{end()}:{end()}", "None"]
        picked = ["[0, -1]", f"({y} > 0.3).long() - 1", "torch.arange(batch)"]
        return pick([*usual, *usual, "...", "0", "-1", "1", "p - 1", *picked])

    def shape():
        sizes = [f"{x}.shape[{i}]" for i in range(rank)]
        at = rng.randint(chance() < 0.8, max(rank, 1))
        sizes[at : at + pick([0, 1, 1, 2])] = pick([["-1"], [size(), "-1"], [size()]])
        if chance() < 0.15:
            rng.shuffle(sizes)
        return ", ".join(sizes)

    def several(draw, count):
        return ", ".join(str(draw()) for _ in range(count))

    def amount():
        return pick(["0", "0", "1", "2", "-1", "p", "q - 2"])

    def order():
        return rng.sample(range(rank), rank)

    def mode(*words):
        return pick(["", f', mode="{pick(words)}"'])

    def einsum():
        operands = [x, y, z][: pick([2, 2, 2, 3])]
        terms = [
            "b" * bool(ranks[each]) + "ijklmn"[: max(ranks[each] - 1, 0)]
            for each in operands
        ]
        if chance() < 0.5:
            terms[1] = terms[1][:-1] + pick("oiA") * bool(terms[1])
        if chance() < 0.2:
            terms[0] = "".join(rng.sample(terms[0], rank))
        if chance() < 0.3:
            terms = ["..." + each[pick([1, 1, 2]) :] for each in terms]
        kept = [each for each in sorted({*"".join(terms)} - {"."}) if chance() < 0.8]
        kept += ["..."] * ("." in terms[0] and chance() < 0.9)
        result = "->" + "".join(rng.sample(kept, len(kept))) if chance() < 0.85 else ""
        return f'torch.einsum("{", ".join(terms)}{result}", {", ".join(operands)})'

    def linear():
        weight = pick([y, f"torch.eye({size()}, {x}.shape[-1])"])
        return f"F.linear({x}, {weight}{pick(['', f', {z}', f', ({weight}).sum(1)'])})"

    def ordered():
        k = pick(["1", size()])
        call = pick(
            [f"topk({k}, {dim()})", f"topk({k}, largest=False)", f"sort({dim()})"]
        )
        return f"{x}.{call}.{pick(['values', 'indices'])}"

    def scatter():
        axis = dim()
        index = pick([f"{y}.argsort({axis})", f"{y}.argmax({axis}, keepdim=True)"])
        source = pick([z, number(), "value=2", f"{y}.amax({axis}, keepdim=True)"])
        return f"{x}.scatter({axis}, {index}, {source})"

    modes = ("nearest", "linear", "bilinear", "bicubic", "area", "nearest-exact")
    causal = ["", ", is_causal=True", f", attn_mask={x} @ {y}.mT > -9", f", {z}"]
    forms = [
        lambda: pick([f"{x}.{pick(_MATHS)}()", f"torch.{pick(_MATHS)}({x})"]),
        lambda: f"F.{pick(_ACTIVATIONS)}({x})",
        lambda: f"{x}.{pick(_CONVERSIONS)}()",
        *[lambda: f"{x} {pick(_OPERATORS)} {y}"] * 4,
        lambda: f"{x} {pick(_OPERATORS)} ({number()})",
        lambda: f"({number()}) {pick(_OPERATORS)} {x}",
        lambda: pick([f"-{x}", f"~{x}", f"({x} > 0) {pick('&|')} ({y} < 1)"]),
        lambda: f"torch.{pick(['maximum', 'minimum', 'atan2', 'pow'])}({x}, {y})",
        lambda: f"{x}.clamp({pick(['min', 'max'])}={pick([number(), y])})",
        lambda: f"torch.clip({x}, {pick([number(), y])}, {pick([number(), z])})",
        lambda: f"torch.where({x} > 0, {pick([y, number()])}, {pick([z, number()])})",
        lambda: f"{x}.masked_fill({y} > 0, {pick([number(), '-inf'])})",
        lambda: f"{x}.{pick(['sum', 'mean', 'amax', 'amin'])}({dims()}{keep()})",
        lambda: (
            f"torch.{pick(['std', 'var', 'any', 'all'])}({x}, dim={dims()}{keep()})"
        ),
        lambda: f"{x}.{pick(['logsumexp', 'norm'])}(dim={dims()}{keep()})",
        lambda: f"{x}.{pick(['argmax', 'argmin', 'prod'])}({dim()}{keep()})",
        lambda: f"{x}.{pick(['sum', 'mean', 'std', 'amax', 'any', 'norm'])}()",
        lambda: f"{x}.{pick(['softmax', 'log_softmax', 'cumsum', 'cumprod'])}({dim()})",
        lambda: f"F.normalize({x}{pick(['', f', dim={dim()}'])})",
        *[lambda: f"{x}.reshape({shape()})"] * 2,
        lambda: f"{x}.flatten({several(dim, pick([0, 1, 1, 2]))})",
        lambda: f"{x}.unflatten({dim()}, ({size()}, {pick([size(), -1, -1])}))",
        lambda: pick([f"{x}.transpose({dim()}, {dim()})", f"{x}.mT"]),
        lambda: f"{x}.permute({order()})",
        lambda: pick([f"{x}.squeeze({dim()})", f"{x}.unsqueeze({dim(1)})"]),
        lambda: f"{x}.expand([{several(lambda: pick([-1, -1, size()]), rank)}])",
        lambda: pick([f"{x}.expand(batch, *{x}.shape)", f"{x}.expand_as({y})"]),
        lambda: f"{x}.repeat([{several(lambda: pick([1, 1, size()]), rank)}])",
        lambda: f"{x}.repeat_interleave({size()}, dim={dim()})",
        lambda: pick([f"{x}.flip({dims()})", f"{x}.roll({amount()}, {dim()})"]),
        lambda: f"{x}.{pick(['tril', 'triu'])}({amount()})",
        lambda: f"torch.cat([{x}, {y}], dim={dim()})",
        lambda: f"torch.stack(({x}, {y}), {dim(1)})",
        *[lambda: f"{x}[{several(place, rng.randint(1, rank + 1))}]"] * 5,
        lambda: f"{x}[..., {end()}:{end()}]",
        lambda: f"{x}.gather({dim()}, torch.zeros_like({y}).long())",
        lambda: (
            f"{x}.{pick(['chunk', 'split'])}({size()}, {dim()})[{pick([0, 1, -1])}]"
        ),
        lambda: f"{x}.split([1, {x}.shape[-1] - 1], -1)[{pick([0, 1, 2])}]",
        lambda: f"{x}.unbind({dim()})[{pick([0, 1, -1])}]",
        lambda: pick([f"{x} @ {y}.mT", f"{x} @ {y}", f"torch.matmul({x}.mT, {y})"]),
        lambda: f"F.scaled_dot_product_attention({x}, {y}, {y}{pick(causal)})",
        lambda: f"F.scaled_dot_product_attention({x}, {y}, {z}, enable_gqa=True)",
        lambda: (
            f"F.pad({x}, [{several(amount, pick([2, 2, 4]))}]"
            f"{mode('reflect', 'replicate', 'circular')})"
        ),
        lambda: f"F.interpolate({x}, {pick([size(), f'{y}.shape[2:]'])}{mode(*modes)})",
        lambda: (
            f"F.interpolate({x}, scale_factor={pick([2, 0.5, 1.5, 0.7, 'p'])}"
            f"{mode(*modes)})"
        ),
        lambda: f"torch.arange({several(size, pick([1, 1, 2, 3]))})",
        lambda: (
            f"torch.{pick(['zeros', 'ones', 'rand'])}({pick(['batch', 2])}, {size()})"
        ),
        lambda: f"torch.{pick(['zeros', 'ones', 'rand', 'randn'])}_like({x})",
        lambda: f"torch.full_like({x}, {number()})",
        *[einsum] * 4,
        *[linear, ordered, scatter] * 2,
        lambda: f"torch.argsort({x}, {dim()}, descending={pick([True, 'p > 1'])})",
        lambda: (
            f"F.one_hot({pick([f'{x}.argmax({dim()})', f'({x} > 0).long()'])}, {size()} + 1)"
        ),
        lambda: f"torch.nan_to_num({x}{pick(['', ', 2', ', posinf=1.5, neginf=-p'])})",
        lambda: f"{x}.type_as({y})",
        lambda: f"torch.linspace({number()}, {number()}, {pick([size(), 'batch'])})",
        lambda: f"torch.eye({pick([size(), 'batch'])}{pick(['', f', {size()}'])})",
        lambda: f"torch.full({pick([f'[batch, {size()}]', f'{x}.shape'])}, {number()})",
        lambda: (
            f"torch.{pick(['tril', 'triu'])}_indices({size()}, {size()}, {amount()})"
        ),
        lambda: f"{x} if {pick(['training', 'p > 1', 'not training'])} else {y}",
    ]
    return f"({pick(forms)()})"
