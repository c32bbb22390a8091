"""Tensor formulas: from a parsed `expr` to its result's type and its code."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fcgen.compiler.catalog.functions import FUNCTIONS, INSTEAD, SYNONYMS
from fcgen.compiler.catalog.functions.applying import apply
from fcgen.compiler.catalog.functions.arguments import Context, display
from fcgen.compiler.catalog.functions.branches import Branch, either
from fcgen.compiler.catalog.functions.function import samples_mix
from fcgen.compiler.catalog.functions.indexing import index, numbers_samples
from fcgen.compiler.catalog.functions.operands import (
    TRAINING,
    TRAINING_CODE,
    Application,
    Operand,
    Pieces,
    Scalar,
    Tensor,
    Tensors,
    method,
)
from fcgen.compiler.catalog.functions.operators import OPERATORS, SUM_OF_RESULTS
from fcgen.compiler.catalog.functions.scalars import combine, compute, only_scalars
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve import lists
from fcgen.compiler.symbolic import Expr, Value, functions, show
from fcgen.compiler.symbolic.algebra import bad_expression, truth
from fcgen.compiler.symbolic.evaluation import evaluate
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Comparison,
    Conditional,
    FunctionCall,
    Index,
    Keyword,
    Logical,
    Name,
    Slice,
    Starred,
    StarredIfList,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import is_list
from fcgen.text import suggest

_MODULES = ("torch", "F", "math")
_FUNCTIONS = (*FUNCTIONS, *SYNONYMS, *functions.FUNCTIONS)
_CONSTANTS = {"pi": functions.PI, "inf": math.inf}


class Formula(NamedTuple):
    """In `code`, the names `$0`, `$1`... are the site's inputs, `$device` is their
    device and `$dtype` the model's float dtype."""

    type: TensorType
    code: Value
    made_by: Application | int


def resolve_formula(
    parsed: Value,
    site: Site,
    tensors: Mapping[str, int],
    names: Mapping[str, Value],
    context: Context,
    collected: Mapping[str, lists.ResultList] = {},
) -> Formula:
    """`tensors` gives the place in `site.inputs` of each name that is a tensor."""
    result = _Reader(site, tensors, names, context, collected).read(parsed)
    if isinstance(result, Tensor):
        return Formula(result.type, result.code, result.made_by)
    help = "read an input or an earlier layer, such as prev"
    if isinstance(result, Pieces):
        help = _how_to_pick(result)
    elif isinstance(result, Tensors):
        help = "pick one by its place, or join them with cat or stack"
    raise bad_expression(f"{site.kind} must give a tensor, not {result}", help)


def _how_to_pick(pieces: Pieces) -> str:
    if pieces.names:
        return "add " + " or ".join(f".{name}" for name in pieces.names)
    return "take one piece, as in chunk(x, 2, dim=-1)[0]"


def check_spelling(
    parsed: Value, tensors: Collection[str], names: Collection[str]
) -> None:
    """Find an unknown name or function in a formula whose inputs are not known."""
    known = {*tensors, *names, *_MODULES, *_CONSTANTS, "training"}
    for part in walk(parsed):
        match part:
            case Name(id) if id not in known:
                raise _unknown_name(id, [*tensors, *names])
            case FunctionCall(str(id)) if id not in (*_FUNCTIONS, SUM_OF_RESULTS.name):
                raise _unknown_function(id)
            case FunctionCall(Attribute(_, id)) if id not in (*_FUNCTIONS, "size"):
                raise _unknown_function(id)


def _unknown_name(id: str, known: list[str]) -> Problem:
    help = suggest(id, [*known, "training"], "names")
    if id in ("np", "numpy", "tf", "nn", "self"):
        help = f"drop `{id}.`: functions and layers go by their bare names"
    elif not help.startswith("did you mean"):
        help = "write prev for the result before, or name an input, layer or param"
    return Problem("unknown-name", f"nothing here is called {id}", help)


def _unknown_function(id: str) -> Problem:
    help = INSTEAD.get(id) or suggest(id, _FUNCTIONS, "functions")
    return Problem("unknown-name", f"there is no tensor function {id}", help)


class _Reader(NamedTuple):
    site: Site
    tensors: Mapping[str, int]
    names: Mapping[str, Value]
    context: Context
    collected: Mapping[str, lists.ResultList]
    is_item: bool = False  # of a list, where an `or` gives more than its truth

    def read(self, tree: Value, as_index: bool = False) -> Operand:
        if type(tree) is tuple:
            return self._list(tree)
        if not isinstance(tree, Expr) or tree.type is not object:  # a value already
            return Scalar(tree, tree, tree)
        result = self._node(tree)
        if numbers_samples(result) and not as_index:
            samples_mix(self.site, "arange numbers the samples")
        if isinstance(result, Scalar):
            return result._replace(written=tree)
        if isinstance(result, Tensor) and result.written is None:
            return result._replace(written=tree)
        return result

    def _result_list(self, tree: Value) -> lists.ResultList | None:
        """The list that a repeat has collected, or a slice of it, if the tree is one."""
        match tree:
            case Name(id):
                return self.collected.get(id)
            case Index(of, Slice() as at) if whole := self._result_list(of):
                return whole.sliced(lists.check_place(self.read(at)))
        return None

    def _node(self, tree: Expr) -> Operand:
        if self.is_item and not isinstance(tree, Logical | Conditional):
            return self._replace(is_item=False)._node(tree)
        if self.collected and (results := self._result_list(tree)):
            return results.whole()
        match tree:
            case Index(of, at) if results := self._result_list(of):
                return results.item(lists.check_place(self.read(at)))
            case FunctionCall("len", (of,)) if results := self._result_list(of):
                return results.length()
            case Starred(of) if results := self._result_list(of):
                return results.whole()
            case Name(id):
                return self._name(id)
            case Attribute(of, id):
                return self._attribute(of, id)
            case FunctionCall(str(id), arguments):
                return self._call(id, None, arguments)
            case FunctionCall(Attribute(of, id), arguments):
                return self._call(id, None if self._is_module(of) else of, arguments)
            case Index(of, at):
                return self._index(of, at)
            case Conditional(test, then, otherwise):
                return self._choice(test, then, otherwise)
            case Starred(of):
                (items,) = only_scalars("*", [self.read(of)])
                if not is_list(type_of(items.value)):
                    raise bad_expression(f"* needs a list, got {items}", "drop the *")
                return items
            case Logical(op, first, second):
                (left,) = only_scalars(op, [self.read(first)])
                if truth(left.value) is (op == "or"):
                    return self._chosen(left, second)
                (right,) = only_scalars(op, [self.read(second)])
                if self.is_item:  # Refuses `flag or 4`, which has no one type.
                    branches = (left, right) if op == "or" else (right, left)
                    combine(Conditional, [left, *branches])
                return self._chosen(combine(partial(Logical, op), [left, right]), first)
            case Binary(op, first, second):
                return self._operator(op, partial(Binary, op), (first, second))
            case Comparison(op, first, second):
                return self._operator(op, partial(Comparison, op), (first, second))
        return self._operator(tree.label, type(tree), tree.fields)

    def _operator(
        self, op: str, make: Callable[..., Expr], trees: Sequence[Value]
    ) -> Operand:
        operands = [self.read(each) for each in trees]
        if op in OPERATORS and not all(isinstance(each, Scalar) for each in operands):
            title = "-" if op == "neg" else op
            return apply(
                OPERATORS[op], self.site, self.context, operands, {}, name=title
            )
        return combine(make, only_scalars(op, operands))

    def _name(self, id: str) -> Operand:
        if id in self.tensors:
            place, labels = self.tensors[id], self.site.labels
            label = labels[place] if place < len(labels) else id
            return Tensor(self.site.inputs[place], Name(f"${place}"), label, place)
        if id in self.names or id in _CONSTANTS:
            value = self.names[id] if id in self.names else _CONSTANTS[id]
            return Scalar(value, value)
        if id == "training":
            return Scalar(TRAINING, TRAINING_CODE)
        raise _unknown_name(id, [*self.tensors, *self.names])

    def _is_module(self, tree: Value) -> bool:
        id = tree.id if isinstance(tree, Name) else None
        return id in _MODULES and id not in self.tensors and id not in self.names

    def _list(self, trees: tuple[Value, ...]) -> Operand:
        trees = tuple(map(self._one_or_many, trees))
        item_reader = self._replace(is_item=True)
        items = [item_reader.read(each) for each in trees]
        tensors = [
            each
            for each, tree in zip(items, trees, strict=True)
            if isinstance(each, Tensor)
            or (isinstance(each, Tensors) and isinstance(tree, Starred))
        ]
        if tensors and len(tensors) == len(items):
            return lists.spread(tensors)
        return display(only_scalars("a list", items), trees)

    def _one_or_many(self, tree: Value) -> Value:
        """Only its type shows whether `reshape: n` gives one size or a list of them."""
        if not isinstance(tree, StarredIfList):
            return tree
        (sizes,) = only_scalars("reshape", [self.read(tree.value)])
        return Starred(tree.value) if is_list(type_of(sizes.value)) else tree.value

    def _attribute(self, of: Value, id: str) -> Operand:
        if self._is_module(of) and id in _CONSTANTS:
            return Scalar(_CONSTANTS[id], _CONSTANTS[id])
        x = self.read(of, as_index=id == "shape")
        if isinstance(x, Tensor) and id == "shape":
            return Scalar(x.shape, Attribute(x.code, id))
        if isinstance(x, Tensor) and id in ("T", "mT"):
            if x.rank < 2 or (id == "T" and x.rank > 2):
                message = f".{id} needs a matrix, got {x}"
                raise Problem("rank-mismatch", message, "use transpose or permute")
            shape = (*x.shape[:-2], x.shape[-1], x.shape[-2])
            swap = Application("transpose", {"input": x, "dim0": -2, "dim1": -1}, (x,))
            type_ = x.type._replace(shape=shape)
            return Tensor(type_, Attribute(x.code, id), made_by=swap)
        if isinstance(x, Pieces) and id in x.names:
            type_ = x.pick(x.names.index(id))
            return Tensor(type_, Attribute(x.code, id), made_by=x.made_by)
        help = "a tensor has .shape, .T and .mT"
        if isinstance(x, Pieces):
            help = _how_to_pick(x)
        elif id in FUNCTIONS:
            help = f"call it: .{id}(...)"
        raise Problem("unknown-name", f"{x} has no attribute {id}", help)

    def _call(self, id: str, receiver: Value, trees: Sequence[Value]) -> Operand:
        """`receiver` is what stands before the dot of a method, or else None."""
        as_method = receiver is not None
        positional = [self.read(receiver)] if as_method else []
        keywords: dict[str, Operand] = {}
        for tree in trees:
            if not isinstance(tree, Keyword):
                positional.append(self.read(tree))
            elif tree.id in keywords:
                raise Problem("bad-argument", f"{id} got {tree.id} twice", "drop one")
            else:
                keywords[tree.id] = self.read(tree.value)
        if as_method and not isinstance(positional[0], Tensor):
            message = f"only a tensor has methods, not {positional[0]}"
            raise bad_expression(message, f"write {id}(...)")
        scalars = [each for each in positional if isinstance(each, Scalar)]
        if len(scalars) == len(positional) and not keywords:
            if (result := compute(id, scalars)) is not None:
                return result
        elif as_method and id == "size":
            return self._size(positional, keywords)
        if id == SUM_OF_RESULTS.name:
            summed = tuple(each for each in positional if isinstance(each, Tensor))
            function, positional = SUM_OF_RESULTS, [Tensors(summed, None)]
        elif found := FUNCTIONS.get(SYNONYMS.get(id, id)):
            function = found
        else:
            raise _unknown_function(id)
        if id == "where" and as_method and len(positional) > 1:
            positional[:2] = positional[1], positional[0]  # as in Tensor.where
        shorthand = self.site.kind != "expr" and id in ("$add", "cat", "stack")
        given = (*positional, *keywords.values())
        listed = next((e.listed for e in given if isinstance(e, Tensors)), None)
        applied = apply(
            function,
            self.site,
            self.context,
            [lists.as_argument(each, function.name) for each in positional],
            {k: lists.as_argument(each, function.name) for k, each in keywords.items()},
            name=self.site.kind if shorthand else id,
            as_method=as_method,
        )
        return applied if listed is None else lists.joined(applied, listed)

    def _size(self, positional: list[Operand], keywords: dict[str, Operand]) -> Scalar:
        x, *dims = [*positional, *keywords.values()]
        assert isinstance(x, Tensor)
        shape = Scalar(x.shape, Attribute(x.code, "shape"))
        if len(dims) > 1 or keywords.keys() - {"dim"}:
            raise Problem("bad-argument", "size takes one dim", "write x.size(1)")
        if not dims:
            return shape
        size = combine(Index, [shape, *only_scalars("size", dims)])
        if type_of(size.value) is not int:
            raise Problem("bad-argument", "size takes an integer", "write x.size(1)")
        return Scalar(size.value, method(x.code, "size", dims[0].code))

    def _index(self, of: Value, at: Value) -> Operand:
        whole = self.read(of)
        if isinstance(whole, Tensor):
            trees = at if type(at) is tuple else (at,)
            if any(isinstance(each, Starred) for each in trees):
                raise bad_expression("an index cannot hold *", "write each index out")
            return index(self.site, whole, [self.read(t, as_index=True) for t in trees])
        place = self.read(at)
        if not isinstance(whole, Pieces):
            return combine(Index, only_scalars("indexing", [whole, place]))
        if whole.names:
            raise Problem("bad-argument", f"{whole} go by name", _how_to_pick(whole))
        if not isinstance(place, Scalar) or type(place.value) is not int:
            message = f"a piece is picked by a constant integer, not by {show(at)}"
            raise Problem("bad-argument", message, "write [0], [1] and so on")
        code = Index(whole.code, place.code)
        return Tensor(whole.pick(place.value), code, made_by=whole.made_by)

    def _choice(self, test: Value, then: Value, otherwise: Value) -> Operand:
        (condition,) = only_scalars("if", [self._replace(is_item=False).read(test)])
        if type(decided := truth(condition.value)) is bool:
            taken, other = (then, otherwise) if decided else (otherwise, then)
            return self._chosen(self.read(taken), other)
        return either(self.site, condition, self._branch(then), self._branch(otherwise))

    def _branch(self, tree: Value) -> Branch:
        site = Site(self.site.kind, self.site.inputs, {}, self.site.labels)
        return Branch(self._replace(site=site).read(tree), site)

    def _chosen(self, chosen: Operand, other: Value) -> Operand:
        """`2 if k else 0.5` is a float either way, as it is in the generated code."""
        if isinstance(chosen, Scalar) and type(chosen.value) is int:
            with suppress(Problem):
                if type_of(evaluate(other, self.names)) is float:
                    return Scalar(float(chosen.value), float(chosen.value))
        return chosen
