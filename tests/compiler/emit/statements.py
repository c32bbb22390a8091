"""Random statements of the kinds that fcgen writes, with names of any length."""

import random
from functools import reduce

from fcgen.compiler.emit.python import statements as s
from fcgen.compiler.emit.python.code import (
    UNUSED,
    FunctionCode,
    FunctionParameter,
    on_self,
)
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Comparison,
    Comprehension,
    Conditional,
    DictDisplay,
    Index,
    Keyword,
    ListDisplay,
    Logical,
    Name,
    Negate,
    Not,
    Slice,
    Starred,
    call,
)

BODY = [s.Return(0)]


class Statements:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.longest = 8

    def pick(self, *makers):
        return self.random.choice(makers)()

    def some(self, maker, least, most):
        return tuple(maker() for _ in range(self.random.randint(least, most)))

    def word(self):
        letters = "abcdé字" if self.random.random() < 0.03 else "abcd"
        length = self.random.randint(1, self.longest)
        return "".join(self.random.choices(letters, k=length))

    def name(self):
        return Name(self.word())

    def string(self):
        words = ["must", "be", "a, b", "(or", "[", "x = 1", "#", "if", self.word()]
        return " ".join(self.random.choices(words, k=3))

    def message(self):
        a, b = Name("a"), Name("b")
        words = ["must", "be", "got", "{", "it's", Binary("+", a, b), call("repr", a)]
        drawn = self.random.choices([*words, self.word()], k=self.random.randint(3, 40))
        return *(part for word in drawn for part in (word, " ")), self.name()

    def atom(self):
        return self.pick(
            self.name,
            self.name,
            self.name,
            lambda: on_self(self.word()),
            lambda: self.random.choice([1, 256, 0.5, 1e-05, True, Name("None")]),
        )

    def argument(self, depth):
        return self.pick(lambda: self.expression(depth), self.atom, self.string)

    def arguments(self, depth):
        plain = self.some(lambda: self.argument(depth), 0, 3)
        starred = [Starred(self.primary(depth))] * (self.random.random() < 0.1)
        values = enumerate(self.some(lambda: self.argument(depth), 0, 2))
        return *plain, *starred, *(Keyword(f"{self.word()}{i}", v) for i, v in values)

    def index(self, depth):
        return self.pick(
            lambda: self.expression(depth),
            lambda: self.random.choice([Slice(None, None, None), -1, ...]),
            lambda: Slice(None, self.name(), None),
            lambda: Slice(Binary("+", self.name(), 1), self.name(), None),
        )

    def trailed(self, of, depth):
        return self.pick(
            lambda: call(Attribute(of, self.word()), *self.arguments(depth)),
            lambda: call(Attribute(of, self.word()), *self.arguments(0)),
            lambda: Attribute(of, self.word()),
            lambda: Index(of, self.index(depth)),
            lambda: Index(of, self.some(lambda: self.index(depth), 2, 3)),
        )

    def call(self, depth):
        callees = ["nn.Sequential", f"nn.{self.word()}", self.word()]
        return call(self.random.choice(callees), *self.arguments(depth))

    def primary(self, depth):
        if not depth:
            return self.name()
        depth -= 1
        value = self.pick(
            self.name,
            lambda: self.call(depth),
            lambda: self.call(depth),
            lambda: call(
                Attribute(Binary("+", self.name(), self.operand(depth)), self.word())
            ),
        )
        for _ in range(self.random.randint(0, 2)):
            value = self.trailed(value, depth)
        return value

    def operand(self, depth):
        if not depth:
            return self.atom()

        def difference():
            return Binary("-", self.name(), self.operand(depth - 1))

        return self.pick(
            self.atom,
            lambda: self.primary(depth),
            lambda: self.primary(depth),
            lambda: Negate(self.primary(depth)),
            lambda: Binary("**", self.name(), 2),
            lambda: Binary("*", difference(), self.atom()),
            lambda: Binary("/", self.atom(), difference()),
        )

    def joined(self, kind, maker, operators, most):
        def join(left, right):
            return kind(self.random.choice(operators), left, right)

        return reduce(join, self.some(maker, 1, most))

    def arithmetic(self, depth):
        operators = ["+", "-", "*", "//", "@"]
        return self.joined(Binary, lambda: self.operand(depth), operators, 3)

    def condition(self, depth):
        def comparison():
            if self.random.random() < 0.1:
                return Not(self.primary(depth))
            operators = ["!=", "<", "not in"]
            return self.joined(Comparison, lambda: self.arithmetic(depth), operators, 2)

        return self.joined(Logical, comparison, ["and", "or"], 3)

    def collection(self, depth):
        def item():
            return self.argument(depth)

        def over(targets, is_lazy):
            return Comprehension(item(), targets, self.primary(depth), is_lazy)

        return self.pick(
            lambda: ListDisplay(self.some(item, 0, 5)),
            lambda: self.some(item, 1, 4),
            lambda: Binary("*", ListDisplay((item(),)), self.name()),
            lambda: DictDisplay(self.some(lambda: (self.string(), item()), 1, 3)),
            lambda: over((Name("i"), self.name()), is_lazy=False),
            lambda: call("nn.ModuleList", over(UNUSED, is_lazy=True)),
            lambda: call("nn.Sequential", Starred(over(UNUSED, is_lazy=True))),
        )

    def expression(self, depth):
        if not depth:
            return self.atom()
        return self.pick(
            lambda: self.call(depth - 1),
            lambda: self.primary(depth),
            lambda: self.arithmetic(depth),
            lambda: self.condition(depth - 1),
            lambda: self.collection(depth - 1),
            lambda: Conditional(
                self.condition(0), self.primary(depth), self.expression(depth - 1)
            ),
        )

    def annotation(self):
        tensor = Name("Tensor")
        return self.random.choice(
            [
                tensor,
                Name("nn.Module"),
                Index(Name("Sequence"), Name("int")),
                Index(Name("tuple"), (tensor,) * self.random.randint(2, 14)),
            ]
        )

    def choose_lengths(self):
        self.longest = self.random.choice([6, 12, 12, 25, 25, 50, 100])

    def function(self):
        self.choose_lengths()
        parameters = [FunctionParameter("self")] * self.random.randint(0, 1) + [
            FunctionParameter(
                f"{self.word()}{i}", self.annotation(), self.expression(1)
            )
            for i in range(self.random.randint(0, 4))
        ]
        return FunctionCode(self.word(), tuple(parameters), self.annotation(), BODY)

    def statement(self):
        self.choose_lengths()
        depth = self.random.choice([1, 1, 2, 2, 3])
        name, value = self.name, self.expression(depth)
        attribute, comment = on_self(self.word()), self.random.choice(["", "(b, c)"])
        layers = ListDisplay(self.some(lambda: self.call(0), 1, 4))
        return self.pick(
            lambda: s.Assign(name(), value, comment=comment),
            lambda: s.Assign(name(), value, Name("Tensor"), comment),
            lambda: s.Assign(attribute, value),
            lambda: s.Update(name(), "+", value),
            lambda: s.Assign(Attribute(Index(attribute, -1), "weight"), value),
            lambda: s.Assign(Index(name(), name()), value),
            lambda: s.Assign(attribute, value, self.annotation()),
            lambda: s.Declare(attribute, self.annotation()),
            lambda: s.Assign(self.some(name, 2, 4), value, comment=comment),
            lambda: s.Assign(name(), self.string(), comment=comment),
            lambda: s.Evaluate(self.primary(depth)),
            lambda: s.Evaluate(call(Attribute(attribute, "extend"), layers)),
            lambda: s.Return(value, comment),
            lambda: s.Return(self.some(self.atom, 2, 6)),
            lambda: s.Raise("ValueError", self.message()),
            lambda: s.Assert(self.condition(depth - 1)),
            lambda: s.If(self.condition(depth - 1), BODY, BODY),
            lambda: s.For(name(), self.primary(depth), BODY),
            lambda: s.For(self.some(name, 2, 3), self.primary(depth), BODY),
        )
