"""Resolving a formula, and running its text or its code in PyTorch."""

import math
import re

import torch
import torch.nn.functional as F

from fcgen.compiler.catalog.functions.arguments import Context
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.resolve.formulas import resolve_formula
from fcgen.compiler.symbolic import BATCH, show
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Role, Symbol
from fcgen.compiler.symbolic.parser import parse


def free(name):
    return Symbol(name, Role.FREE)


def param(name, type=int):
    return Symbol(name, Role.PARAM, type)


def resolve(formula, tensors, names=None, kind="expr", expand=None):
    site = Site(kind, tuple(tensors.values()), {}, tuple(tensors))
    places = {name: i for i, name in enumerate(tensors)}
    parsed = parse(formula) if isinstance(formula, str) else formula
    names = {"batch": BATCH, **(names or {})}
    return resolve_formula(parsed, site, places, names, Context(expand)), site


def source(code, tensors):
    """The code as Python that reads the tensors by name, and `device` and `dtype`."""
    names = list(tensors)
    return re.sub(
        r"\$(\w+)", lambda m: names[int(m[1])] if m[1].isdigit() else m[1], show(code)
    )


def run_code(text, values, training=False, dtype=torch.float32):
    model = type("Model", (), {"training": training})
    known = {"torch": torch, "F": F, "math": math, "self": model}
    return eval(text, {**known, "device": "cpu", "dtype": dtype, **values})


def run_as_written(text, values, training=False):
    """PyTorch's own reading of a formula, with no part of fcgen."""
    known = {"torch": torch, "F": F, "inf": math.inf, "training": training}
    return eval(text, {**known, **values})


def sample(type_, sizes, generator):
    shape = substitute(type_.shape, sizes)
    if type_.is_float:
        return torch.rand(shape, generator=generator) * 2 - 0.7
    values = torch.randint(0, 2, shape, generator=generator)
    return (values if type_.dtype == "bool" else values + 1).to(
        getattr(torch, type_.dtype)
    )
