import ast
import inspect
import io
import random
import subprocess
import sys
import tokenize

import pytest

from fcgen.compiler.emit.python.code import on_self
from fcgen.compiler.emit.python.docstrings import comment_text, docstring
from fcgen.compiler.emit.python.layout import (
    show_class_header,
    show_import,
    show_signature,
    show_statements,
)
from fcgen.compiler.emit.python.statements import Assign, Raise
from fcgen.compiler.symbolic.nodes import Binary, Name, call
from tests.compiler.emit.statements import Statements

AWKWARD = [
    *'"""\'\\\\\n\n\n   \t\r\0\x0c\x1b\x85\xa0\u2028\u202e\ud800#{}:=',
    *['"""', "\r\n", "word", "two words", "é", "字", "\\N", "coding", "noqa", ">>> "],
]


def ruff(*arguments, source):
    command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "-"]
    done = subprocess.run(
        command, input=source, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[:4000]


def in_function(lines):
    return f"def f():\n    if a:\n        if a:\n{lines}\n"


def draw_source(seed):
    draw, sources = Statements(seed), []
    for _ in range(500):
        sources.append(in_function(show_statements([draw.statement()], 12)))
    for _ in range(40):
        signature = show_signature(draw.function(), 4)
        header = show_class_header(draw.word(), "nn.Module")
        sources.append(f"{header}\n{signature}\n        pass\n")
        module, name = f"{draw.word()}.{draw.word()}", f"{draw.word()} as a"
        sources.append(f"{show_import(module, name)}\n")
    return "\n\n".join(sources)


@pytest.mark.parametrize("seed", range(3))
def test_ruff_leaves_random_statements_alone_and_their_meaning_is_kept(
    seed, monkeypatch
):
    source = draw_source(seed)
    ruff("format", "--diff", source=source)
    assert source.count("fmt: skip") < 25
    monkeypatch.setattr("fcgen.compiler.emit.python.lines.LINE_LENGTH", 10**6)
    unbroken = draw_source(seed)
    assert unbroken.count("\n") < source.count("\n")
    assert ast.dump(ast.parse(source)) == ast.dump(ast.parse(unbroken))


def lines_of(statement, indent):
    return show_statements([statement], indent).splitlines()


def test_arguments_share_a_line_if_they_can():
    sizes = Name("in_channels"), Name("out_channels")
    conv = call("nn.Conv2d", *sizes, kernel_size=3, bias=False)
    assert lines_of(Assign(on_self("conv"), conv), 16) == [
        "                self.conv = nn.Conv2d(",
        "                    in_channels, out_channels, kernel_size=3, bias=False",
        "                )",
    ]


def test_layers_get_a_line_each():
    layers = (
        call("nn.Linear", Name("features"), Name("width")),
        call("nn.BatchNorm1d", Name("width")),
        call("nn.ReLU"),
    )
    made = Assign(on_self("hidden_layers"), call("nn.Sequential", *layers))
    assert lines_of(made, 0) == [
        "self.hidden_layers = nn.Sequential(",
        "    nn.Linear(features, width),",
        "    nn.BatchNorm1d(width),",
        "    nn.ReLU(),",
        ")",
    ]


def test_a_long_message_is_split_between_words():
    text = "the residual's branch must keep the width of its input, " * 2
    message = f"{text}got ", Binary("+", Name("a"), Name("b"))
    assert [line.strip() for line in lines_of(Raise("ValueError", message), 12)] == [
        "raise ValueError(",
        '"the residual\'s branch must keep the width of its input, the "',
        'f"residual\'s branch must keep the width of its input, got {a + b}"',
        ")",
    ]


def test_a_comment_never_forces_a_break():
    statement = Assign(Name("x"), call(on_self("a" * 60), Name("x")))
    line = f"        x = self.{'a' * 60}(x)"
    assert lines_of(statement._replace(comment="(b,)"), 8) == [f"{line}  # (b,)"]
    assert lines_of(statement._replace(comment="(batch,)"), 8) == [line]


def awkward_texts():
    draw = random.Random(0)
    return ["".join(draw.choices(AWKWARD, k=draw.randint(1, 9))) for _ in range(3000)]


def test_any_text_makes_one_docstring_that_ruff_accepts():
    classes = []
    for number, text in enumerate(filter(str.strip, awkward_texts())):
        classes.append(f"class C{number}:\n{docstring(text, 4)}\n")
        (statement,) = ast.parse(classes[-1]).body[0].body
        assert statement.value.value.split() == text.split()
    source = "\n\n".join(classes)
    ruff("format", "--diff", source=source)
    ruff("check", "--extend-select=E4,E7,E9,F,I,B,UP,RET", source=source)


def test_a_docstring_keeps_paragraphs_and_relative_indentation():
    text = 'Says "hi".\n\nExample:\n    C:\\new'
    function = ast.parse(f"def f():\n{docstring(text, 4)}").body[0]
    assert inspect.cleandoc(ast.get_docstring(function)) == text
    assert docstring(" \n", 4) == ""


def test_a_path_stays_in_its_comment():
    paths = [*awkward_texts(), "coding: utf-7", "a/coding=rot13.yaml", "# fmt: off"]
    for path in paths:
        line = f"# From {comment_text(path)}."
        assert line.isprintable()
        assert line.count("#") == 1
        readline = io.BytesIO(line.encode()).readline
        assert tokenize.detect_encoding(readline)[0] == "utf-8"
    assert len({comment_text(path) for path in paths}) == len(set(paths))
    assert comment_text("specs/modèle 1.yaml") == "specs/modèle 1.yaml"
