"""A layer that was written as in Python, `nn.Linear(2, 3)`, as a spec would say it."""

import ast

from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.options import INFERRED, REQUIRED


def as_yaml(kind: Kind, call: str) -> str | None:
    """None unless the call gives the class what it needs. Nothing is evaluated."""
    given = _arguments(kind, call)
    if given is None:
        return None
    inferred = {option.name for option in kind.options if option.default is INFERRED}
    values = {name: _yaml(tree) for name, tree in given.items() if name not in inferred}
    if not values:
        return kind.name
    if list(values) == [kind.main]:
        return f"{kind.name}: {values.popitem()[1]}"
    pairs = ", ".join(f"{name}: {value}" for name, value in values.items())
    return f"{kind.name}: {{{pairs}}}"


def _arguments(kind: Kind, text: str) -> dict[str, ast.expr] | None:
    try:
        call = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        return None
    if not isinstance(call, ast.Call):
        return None
    named = {each.arg or "**": each.value for each in call.keywords}
    named.pop("batch_first", None)  # The batch always comes first.
    options = [option for option in kind.options if not option.own]
    required = {option.name for option in options if option.default is REQUIRED}
    # As in Linear(3), the sizes that a spec infers may have been left out already.
    for order in (options, [each for each in options if each.default is not INFERRED]):
        names = [option.name for option in order]
        given = dict(zip(names, call.args, strict=False)) | named
        if len(call.args) <= len(names) and required <= given.keys() <= set(names):
            return given
    return None


def _yaml(tree: ast.expr) -> str:
    match tree:
        case ast.Tuple(items) | ast.List(items):
            return f"[{', '.join(map(_yaml, items))}]"
        case ast.Constant(None):
            return "null"
        case ast.Constant(bool(value)):
            return str(value).lower()
    return ast.unparse(tree).removeprefix("self.")
