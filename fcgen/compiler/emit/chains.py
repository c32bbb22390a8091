"""Filling an nn.Sequential in as few statements as keep the order of construction."""

from itertools import groupby

from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import call, node

_MOST_WAITING = 16  # as each may hold a variable


class Chain:
    def __init__(self, block: Block, holder: Expr, class_name: str) -> None:
        self.block, self.holder, self.class_name = block, holder, class_name
        self.exists = False
        self.waiting: list[tuple[str, Expr]] = []
        self.waiting_draws = False

    def add(self, module: Expr, key: str, draws: bool) -> None:
        """`draws` says that evaluating `module` may take random numbers."""
        self.waiting.append((key, module))
        self.waiting_draws |= draws

    def as_call(self) -> Expr:
        """One call for the waiting modules, which must all have a key, or none."""
        if any(key for key, _ in self.waiting):
            named = (node("keyword", *each) for each in self.waiting)
            return call(self.class_name, call("OrderedDict", *named))
        return call(self.class_name, *(module for _, module in self.waiting))

    def flush_draws(self) -> None:
        """Call before constructing a module early, so that a seed gives the same weights."""
        if self.waiting_draws or len(self.waiting) > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        runs = [list(run) for _, run in groupby(self.waiting, lambda e: bool(e[0]))]
        if not self.exists:
            self.waiting = runs.pop(0) if runs else []
            self.block.add("{} = {}", self.holder, self.as_call())
        for run in runs:
            modules = [module for _, module in run]
            if run[0][0]:
                for key, module in run:
                    self.block.add("{}.add_module({}, {})", self.holder, key, module)
            elif len(run) == 1:
                self.block.add("{}.append({})", self.holder, modules[0])
            else:
                self.block.add("{}.extend({})", self.holder, node("list", *modules))
        self.exists, self.waiting, self.waiting_draws = True, [], False
