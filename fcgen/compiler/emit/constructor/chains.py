"""Filling an nn.Sequential in as few statements as keep the order of construction."""

from itertools import groupby
from typing import NamedTuple

from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.python.code import SELF
from fcgen.compiler.emit.python.statements import Assign
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Keyword, ListDisplay, call

_MOST_WAITING = 16  # as each may hold a variable


class _Item(NamedTuple):
    key: str  # empty where it goes by its position
    module: Value


class Chain:
    """Modules wait here until a statement has to come between them."""

    def __init__(self, builder: Builder, holder: Expr | None, class_name: str) -> None:
        self.builder, self.holder, self.class_name = builder, holder, class_name
        self.exists = holder is SELF
        self.waiting: list[_Item] = []
        self.waiting_draws = False

    def add(self, module: Value, key: str = "", draws: bool = False) -> None:
        """`draws` says that evaluating `module` may take random numbers."""
        self.waiting.append(_Item(key, module))
        self.waiting_draws |= draws

    def as_call(self) -> Expr:
        """One call for the waiting modules, which must all have a key, or none."""
        if any(item.key for item in self.waiting):
            named = (Keyword(*item) for item in self.waiting)
            return call(self.class_name, call("OrderedDict", *named))
        return call(self.class_name, *(item.module for item in self.waiting))

    def flush_draws(self) -> None:
        """Call before constructing a module early, so that a seed gives the same weights."""
        if self.waiting_draws or len(self.waiting) > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        builder, holder = self.builder, self.holder
        runs = [list(run) for _, run in groupby(self.waiting, lambda e: bool(e.key))]
        if not self.exists:
            self.waiting = runs.pop(0) if runs else []
            builder.add(Assign(holder, self.as_call()))
        for run in runs:
            if run[0].key:
                for key, module in run:
                    builder.call_method(holder, "add_module", key, module)
            elif len(run) == 1:
                builder.call_method(holder, "append", run[0].module)
            else:
                modules = ListDisplay(tuple(item.module for item in run))
                builder.call_method(holder, "extend", modules)
        self.exists, self.waiting, self.waiting_draws = True, [], False
