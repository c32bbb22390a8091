import ast
import inspect
import io
import random
import subprocess
import sys
import tokenize

import pytest

from fcgen.compiler.emit.docstrings import comment_text, docstring
from fcgen.compiler.emit.layout import wrap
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


def in_function(lines, indent):
    nesting = "".join(f"{' ' * depth}if a:\n" for depth in range(4, indent, 4))
    header = lines.lstrip().startswith(("def ", "class ", "if ", "for "))
    body = f"{' ' * indent}    pass\n" if header else ""
    return f"def f():\n{nesting}{lines}\n{body}"


@pytest.mark.parametrize("seed", range(3))
def test_ruff_leaves_random_statements_alone_and_their_meaning_is_kept(seed):
    statements = Statements(seed)
    functions = []
    for _ in range(600):
        statement = statements.statement()
        indent = 4 if statement.startswith(("def", "class")) else 12
        comment = statements.random.choice(["", "(batch, width)"])
        function = in_function(wrap(statement, indent, comment), indent)
        flat = in_function(" " * indent + statement, indent)
        assert ast.dump(ast.parse(function)) == ast.dump(ast.parse(flat))
        functions.append(function)
    source = "\n\n".join(functions)
    ruff("format", "--diff", source=source)
    assert source.count("fmt: skip") < len(functions) / 20


def test_arguments_share_a_line_if_they_can():
    call = "self.conv = nn.Conv2d(in_channels, out_channels, kernel_size=3, bias=False)"
    assert wrap(call, 16).splitlines() == [
        "                self.conv = nn.Conv2d(",
        "                    in_channels, out_channels, kernel_size=3, bias=False",
        "                )",
    ]


def test_layers_get_a_line_each():
    layers = "nn.Linear(features, width), nn.BatchNorm1d(width), nn.ReLU()"
    assert wrap(f"self.hidden_layers = nn.Sequential({layers})", 0).splitlines() == [
        "self.hidden_layers = nn.Sequential(",
        "    nn.Linear(features, width),",
        "    nn.BatchNorm1d(width),",
        "    nn.ReLU(),",
        ")",
    ]
    assert wrap(f"self.the_hidden_layers.extend([{layers}])", 0).splitlines() == [
        "self.the_hidden_layers.extend(",
        "    [",
        "        nn.Linear(features, width),",
        "        nn.BatchNorm1d(width),",
        "        nn.ReLU(),",
        "    ]",
        ")",
    ]


def test_a_long_message_is_split_between_words():
    text = "the residual's branch must keep the width of its input, " * 2
    lines = wrap(f'raise ValueError(f"{text}got {{a + b}}")', 12).splitlines()
    assert [line.strip() for line in lines] == [
        "raise ValueError(",
        '"the residual\'s branch must keep the width of its input, the "',
        'f"residual\'s branch must keep the width of its input, got {a + b}"',
        ")",
    ]


def test_a_comment_never_forces_a_break():
    statement = f"x = self.{'a' * 60}(x)"
    assert wrap(statement, 8, "(b,)") == f"        {statement}  # (b,)"
    assert wrap(statement, 8, "(batch,)") == f"        {statement}"


@pytest.mark.parametrize("length", [70, 100])
def test_a_pragma_stays_on_the_line_it_speaks_of(length):
    line = wrap(f"x = self.{'a' * length}(x)", 4, "type: ignore[operator]")
    assert "(x)  # type: ignore[operator]" in line
    ruff("format", "--diff", source=in_function(line, 4))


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
