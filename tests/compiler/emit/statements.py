"""Random statements of the kinds that fcgen writes, with names of any length."""

import random


class Statements:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.longest = 8

    def pick(self, *makers):
        return self.random.choice(makers)()

    def some(self, maker, least, most):
        return [maker() for _ in range(self.random.randint(least, most))]

    def listed(self, maker, least, most):
        return ", ".join(self.some(maker, least, most))

    def name(self):
        letters = "abcdé字" if self.random.random() < 0.03 else "abcd"
        length = self.random.randint(1, self.longest)
        return "".join(self.random.choices(letters, k=length))

    def string(self):
        words = ["must", "be", "a, b", "(or", "[", "x = 1", "#", "if", self.name()]
        return '"' + " ".join(self.random.choices(words, k=3)) + '"'

    def message(self):
        words = ["must", "be", "got", "{{", "it's", "{a + b}", "{a!r}", self.name()]
        text = " ".join(self.random.choices(words, k=self.random.randint(3, 40)))
        return f'f"{text} {{{self.name()}}}"'

    def atom(self):
        return self.pick(
            self.name,
            self.name,
            self.name,
            lambda: f"self.{self.name()}",
            lambda: self.random.choice(["1", "256", "0.5", "1e-05", "True", "None"]),
        )

    def argument(self, depth):
        return self.pick(lambda: self.expression(depth), self.atom, self.string)

    def arguments(self, depth):
        plain = self.some(lambda: self.argument(depth), 0, 3)
        starred = [f"*{self.primary(depth)}"] * (self.random.random() < 0.1)
        named = self.some(lambda: f"{self.name()}{{}}={self.argument(depth)}", 0, 2)
        named = [text.replace("{}", str(i), 1) for i, text in enumerate(named)]
        named += [f"**{self.name()}"] * (self.random.random() < 0.05)
        return ", ".join(plain + starred + named)

    def index(self, depth):
        return self.pick(
            lambda: self.expression(depth),
            lambda: self.random.choice([":", "-1", "..."]),
            lambda: f":{self.name()}",
            lambda: f"{self.name()} + 1 : {self.name()}",
        )

    def trailer(self, depth):
        return self.pick(
            lambda: f".{self.name()}({self.arguments(depth)})",
            lambda: f".{self.name()}({self.arguments(0)})",
            lambda: f".{self.name()}",
            lambda: f"[{self.listed(lambda: self.index(depth), 1, 3)}]",
        )

    def call(self, depth):
        callees = ["nn.Sequential", f"nn.{self.name()}", self.name()]
        return f"{self.random.choice(callees)}({self.arguments(depth)})"

    def primary(self, depth):
        if not depth:
            return self.name()
        depth -= 1
        start = self.pick(
            self.name,
            lambda: self.call(depth),
            lambda: self.call(depth),
            lambda: f"({self.name()} + {self.operand(depth)}).{self.name()}()",
        )
        return start + "".join(self.some(lambda: self.trailer(depth), 0, 2))

    def operand(self, depth):
        if not depth:
            return self.atom()
        return self.pick(
            self.atom,
            lambda: self.primary(depth),
            lambda: self.primary(depth),
            lambda: f"-{self.primary(depth)}",
            lambda: f"{self.name()}**2",
            lambda: f"({self.name()} - {self.operand(depth - 1)}) * {self.atom()}",
            lambda: f"{self.atom()} / ({self.name()} - {self.operand(depth - 1)})",
        )

    def joined(self, maker, operators, most):
        first, *others = self.some(maker, 1, most)
        return first + "".join(f" {self.random.choice(operators)} {o}" for o in others)

    def arithmetic(self, depth):
        return self.joined(lambda: self.operand(depth), ["+", "-", "*", "//", "@"], 3)

    def condition(self, depth):
        def comparison():
            text = self.joined(lambda: self.arithmetic(depth), ["!=", "<", "not in"], 2)
            return text if self.random.random() < 0.9 else f"not {self.primary(depth)}"

        return self.joined(comparison, ["and", "or"], 3)

    def collection(self, depth):
        def item():
            return self.argument(depth)

        return self.pick(
            lambda: f"[{self.listed(item, 0, 5)}]",
            lambda: f"({self.listed(item, 2, 4)})",
            lambda: f"({item()},)",
            lambda: f"[{item()}] * {self.name()}",
            lambda: "{" + self.listed(lambda: f"{self.string()}: {item()}", 1, 3) + "}",
            lambda: f"[{item()} for i, {self.name()} in {self.primary(depth)}]",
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
            lambda: (
                f"{self.primary(depth)} if {self.condition(0)} "
                f"else {self.expression(depth - 1)}"
            ),
        )

    def annotation(self):
        many = ", ".join(["Tensor"] * self.random.randint(2, 14))
        kinds = ["Tensor", "nn.Module", "Sequence[int]", "Tensor | None"]
        return self.random.choice([*kinds, f"tuple[{many}]"])

    def parameters(self):
        def parameter():
            return f"{self.name()}{{}}: {self.annotation()} = {self.expression(1)}"

        listed = self.some(parameter, 0, 4)
        numbered = [text.replace("{}", str(i), 1) for i, text in enumerate(listed)]
        return ", ".join(["self"] * self.random.randint(0, 1) + numbered)

    def statement(self):
        self.longest = self.random.choice([6, 12, 12, 25, 25, 50, 100])
        depth = self.random.choice([1, 1, 2, 2, 3])
        name, value = self.name, self.expression(depth)
        return self.pick(
            lambda: f"{name()} = {value}",
            lambda: f"self.{name()} = {value}",
            lambda: f"{name()} += {value}",
            lambda: f"self.{name()}[-1].weight = {value}",
            lambda: f"{name()}[{name()}] = {value}",
            lambda: f"self.{name()}: {self.annotation()} = {value}",
            lambda: f"self.{name()}: {self.annotation()}",
            lambda: f"{self.listed(name, 2, 4)} = {value}",
            lambda: f"{name()} = {self.string()}",
            lambda: self.primary(depth),
            lambda: (
                f"self.{name()}.extend([{self.listed(lambda: self.call(0), 1, 4)}])"
            ),
            lambda: f"return {value}",
            lambda: f"return {self.listed(self.atom, 2, 6)}",
            lambda: f"raise ValueError({self.message()})",
            lambda: f"assert {self.condition(depth - 1)}",
            lambda: f"assert {self.condition(depth - 1)}, {self.message()}",
            lambda: f"from {name()}.{name()} import {self.listed(name, 1, 4)}",
            lambda: f"from {name()} import {name()} as {name()}",
            lambda: f"import {name()}.{name()}",
            lambda: f"def {name()}({self.parameters()}) -> {self.annotation()}:",
            lambda: f"class {name()}(nn.Module):",
            lambda: f"if {self.condition(depth - 1)}:",
            lambda: f"for {self.listed(name, 1, 3)} in {self.primary(depth)}:",
        )
