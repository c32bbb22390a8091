"""Diagnostics, hints, hover, completion and quick fixes, over stdio."""

import subprocess
import sys
import time

import pytest

from tests.editor.client import EVERYWHERE, Editor, extent, offset_of
from tests.tools import ROOT

NET = """\
name: Net
params:
  width: {default: 8, doc: Units.}
input: [4]
blocks:
  Pair:
    params: {size: 2, mode: {default: a, one_of: [a, b]}}
    input: [n]
    layers:
      - {name: mu, linear: size}
      - {name: sigma, from: input, linear: size}
    outputs: [mu, sigma]
layers:
  - {name: first, linear: width}
  - sequential: [relu, linear: 3]
  - name: pair
    Pair: {size: 5}
  - expr: pair.mu * sigmoid(pair.sigma)
"""
LIBRARY = "blocks:\n  Head:\n    input: [n]\n    layers:\n      - linear: 2\n"
USER = "name: Net\ninclude: parts.yaml\ninput: [4]\nlayers: [Head]\n"


def marked(text, diagnostics):
    return [(d["code"], text[slice(*extent(text, d["range"]))]) for d in diagnostics]


def with_hints(editor, path):
    text = editor.texts[path]
    for hint in reversed(editor.hints(path)):
        at = offset_of(text, hint["position"])
        text = f"{text[:at]} <{hint['label']}>{text[at:]}"
    return [line.strip() for line in text.splitlines() if "<" in line]


@pytest.mark.parametrize("start", ["", "\ufeff", "# \u2028#\x85\r\n\r"])
def test_errors_and_lints_are_placed_in_utf16_units(editor, net, start):
    text = start + "{doc: 😀字😀, name: Net, input: [4], layers: [linear: wdith]}"
    assert marked(text, editor.check(net, text)) == [("unknown-name", "wdith")]
    text = text.replace("wdith", "2, Linear: 3")
    [found] = editor.check(net, text)
    assert marked(text, [found]) == [("stacked-linear", "Linear")]
    assert found["severity"] == 2 and "\nhelp: " in found["message"]


def test_a_variant_is_checked_once_the_typing_pauses(editor, net):
    assert not [
        d
        for d in editor.check(net, NET + "variants: {bad: {width: 0}}")
        if d["severity"] == 1
    ]
    editor.receive()
    assert any("in the variant bad" in d["message"] for d in editor.diagnostics[net])


def test_a_hover_before_the_pause_hides_no_error(editor, net):
    editor.check(net, NET + "variants: {bad: {width: 0}}")
    editor.at(net, 0, "hover")
    while not any("variant bad" in d["message"] for d in editor.diagnostics[net]):
        editor.receive()


def test_an_edit_elsewhere_leaves_a_variant_s_error_in_place(editor, net):
    editor.check(net, NET + "variants: {bad: {width: 0}}")
    editor.receive()
    editor.check(net.with_name("other.yaml"), NET)
    assert any("in the variant bad" in d["message"] for d in editor.diagnostics[net])


def test_a_request_may_be_cancelled_after_its_answer(editor, net):
    """The fixture fails if the server has logged anything."""
    editor.write(net, NET)
    hints = editor.hints(net)
    editor.tell("$/cancelRequest", id=editor.count)
    assert editor.hints(net) == hints


def test_includes_are_followed_saved_or_not(editor, net):
    parts = net.with_name("parts.yaml")
    assert marked(USER, editor.check(net, USER)) == [("bad-include", "parts.yaml")]
    wrong = LIBRARY.replace("linear: 2", "batch_norm2d")
    parts.write_text(wrong)
    editor.tell(
        "workspace/didChangeWatchedFiles", changes=[{"uri": parts.as_uri(), "type": 1}]
    )
    while not editor.diagnostics.get(parts):
        editor.receive()
    assert marked(wrong, editor.diagnostics[parts]) == [
        ("rank-mismatch", "batch_norm2d")
    ]
    assert editor.check(parts, LIBRARY) == editor.diagnostics[net] == []
    assert with_hints(editor, parts) == ["- linear: 2 <[2] 10 params>"]
    editor.write(parts, LIBRARY + "      - {name: a, lin")
    assert with_hints(editor, parts) == ["- linear: 2 <[2] 10 params>"]
    editor.close(parts)
    editor.check(net, USER)
    editor.close(net)
    while editor.diagnostics[parts]:
        editor.receive()


@pytest.mark.parametrize(
    ("name", "text", "is_spec"),
    [
        ("my specs/new.yaml", "", True),
        ("a.yaml", "# yaml-language-server: $schema=fcgen.schema.json\nna", True),
        ("a.yml", NET + "  - {lin", True),
        ("a.yaml", LIBRARY, True),
        ("a.yaml", "# yaml-language-server: $schema=none\n" + NET, True),
        ("a.yaml", "# yaml-language-server: $schema=none\nrules: {}\n", False),
        ("a.json", '{"name": "Net", "input": [4], "layers": ["relu"]}', True),
        ("my specs/fcgen.schema.json", "{}", False),
        ("my specs/a.yaml", "# yaml-language-server: $schema=openapi.json\n", False),
        ("my specs/.lint.yaml", "rules: {}\n", False),
        ("specs/openapi.yaml", "openapi: 3.1.0\n", False),
        ("action.yml", "name: A\ninputs: {layers: {}}\nruns: {}\n", False),
        ("serverless.yml", "name: a\nlayers: {tools: {path: tools}}\n", False),
        ("semaphore.yml", "blocks: [{name: layers}]\n", False),
    ],
)
def test_other_yaml_is_left_alone(editor, net, name, text, is_spec):
    path = net.parent.parent / name
    editor.write(path, text)
    editor.check(net, NET)
    assert (path in editor.diagnostics) == (editor.hints(path) is not None) == is_spec


HINTED = [
    "- {name: mu, linear: size} <[5] 20 params>",
    "- {name: sigma, from: input, linear: size} <[5] 20 params>",
    "- {name: first, linear: width} <[8] 40 params>",
    "- sequential: [relu <[8]>, linear: 3 <[3] 27 params>] <[3] 27 params>",
    "Pair: {size: 5} <[5], [5] 40 params>",
    "- expr: pair.mu * sigmoid(pair.sigma) <[5]>",
]


def test_each_layer_has_a_hint(editor, net):
    editor.write(net, NET)
    assert with_hints(editor, net) == HINTED
    editor.write(net, NET + "  - Pair\n")
    assert with_hints(editor, net)[0].endswith("<[5] 20 params (1st of 2)>")


@pytest.mark.parametrize(
    "line",
    ["- lin", "- conv1d: {", '- expr: "a', "- {name: [", "  whe", "- a: b: c", "-x"],
)
@pytest.mark.parametrize("rest", ["", "  - linear: 7\nexpect: {output: [7]}\n"])
def test_layers_before_a_half_typed_line_keep_their_hints(editor, net, line, rest):
    assert editor.check(net, f"{NET}  - name: last\n    tanh:\n  {line}\n{rest}")
    hinted = with_hints(editor, net)
    assert hinted[:6] == HINTED
    assert not any("linear: 7" in each for each in hinted)


def test_every_pass_of_a_repeat_counts(editor, net):
    text = """\
name: Net
input: [4]
layers:
  - repeat:
      times: 5
      layers: [repeat: {times: 3, layers: [{name: inner, linear: 2}]}]
"""
    editor.write(net, text)
    assert [each["label"] for each in editor.hints(net)] == [
        f"[2] {10 + 14 * 6} params",
        "[2] 10 params (1st of 15)",
        "[2] 22 params (1st of 5)",
    ]
    assert "and 13 more" in hover(editor, net, text, "linear")


def test_a_library_has_hints_while_its_user_is_half_typed(editor, net):
    parts = net.with_name("parts.yaml")
    editor.write(parts, LIBRARY)
    editor.check(net, USER + "expect: {")
    assert with_hints(editor, parts) == ["- linear: 2 <[2] 10 params>"]


def hover(editor, path, text, word):
    editor.write(path, text)
    return editor.at(path, text.index(word), "hover")["contents"]["value"]


def test_hover_on_a_layer(editor, net):
    said = hover(editor, net, NET, "linear: size")
    for fact in (
        "`[3]` → `[5]`",
        "20 params",
        "in_features=3",
        "`pair.mu.weight`, `pair.mu.bias`",
    ):
        assert fact in said
    assert said.endswith("```python\nself.mu = nn.Linear(n, size)\n```")
    assert "nn.Linear(width, 3)" in hover(editor, net, NET, "linear: 3")
    assert "torch.sigmoid(" in hover(editor, net, NET, "expr")
    assert "`[4]` → `[8]`" in hover(editor, net, NET + "  - {li", "linear: width")


@pytest.mark.parametrize(
    ("layer", "code"),
    [
        (
            "sequential: [linear: 200, linear: 300, linear: 400, linear: 500, |elu]",
            "nn.ELU()",
        ),
        ("|linear: width // 2", "self.linear2 = nn.Linear(5, width // 2)"),
        ("linear: 5\n  - {when: width > 2, |add: [prev, expr1]}", " + "),
        ("|repeat: {times: width, layers: [linear: 9]}", "nn.Sequential("),
    ],
)
def test_hover_finds_the_generated_line(editor, net, layer, code):
    text = f"{NET}  - {layer}\n"
    editor.write(net, text.replace("|", ""))
    said = editor.at(net, text.index("|"), "hover")["contents"]["value"]
    shown = said.partition("```python")[2]
    assert code in shown and "raise" not in shown and "def " not in shown


def test_hover_on_other_words(editor, net):
    text = NET + "  - dropout: {p: 0.1}\ntrain: {optimizer: {adam: {lr: 0.1}}}\n"
    assert hover(editor, net, text, "p: 0.1").endswith("Default: `0.5`.")
    assert hover(editor, net, text, "lr:").endswith("Default: `0.001`.")
    assert (
        hover(editor, net, text, "width}") == "**width**: param. Units. Default: `8`."
    )
    assert hover(editor, net, text, "sigmoid") == "`sigmoid(input)`"


@pytest.mark.parametrize(
    ("typed", "wanted", "unwanted"),
    [
        ("  - |", {"linear: ", "relu", "parallel: ", "Pair", "name: "}, {"width"}),
        ("  - {name: a, re|", {"relu: ", "from: "}, {"name: "}),
        ("  - name: a\n    |", {"linear: ", "when: "}, {"name: "}),
        ("  - linear: 2\n    |", {"name: "}, {"relu: ", "bias: "}),
        ("  - linear:\n      |", {"bias: ", "out_features: "}, {"name: "}),
        ("  - linear: {out_features: 2, |}", {"bias: "}, {"out_features: "}),
        ("  - linear: {b|: true}", {"bias"}, {"bias: "}),
        ("  - linear: 2 * w|", {"width", "max"}, {"first", "size", "sigmoid"}),
        ("  - gelu: {approximate: |", {"tanh", "none"}, {"max"}),
        ("  - Pair: {|}", {"size: ", "mode: "}, {"width: "}),
        ("  - Pair: {mode: |}", {"a", "b", "width"}, {"first"}),
        (
            "  - add: [prev, |\n  - {name: late, relu: }",
            {"first", "expr1", "input"},
            {"late", "mu", "width"},
        ),
        ('  - expr: "prev + |', {"first", "width", "softmax"}, {"linear1"}),
        ("  - expr: pair.|", {"mu", "sigma"}, {"first"}),
        ("  - expr: prev.mean(1).|", {"softmax"}, {"first", "arange"}),
        ("  - repeat: {for: w, in: [1], layers: [linear: |]}", {"w", "width"}, set()),
        ("  - {name: core, lstm: 2}\n  - use: core.|", {"h", "c"}, {"softmax"}),
        ("  - linear: 2\n    init: {weight: |", {"xavier_uniform"}, {"relu"}),
        ("|", {"train: ", "variants: ", "methods: "}, {"layers: "}),
        ("train:\n  optimizer: |", {"adamw"}, {"mse"}),
        ("variants: {big: {|", {"width: ", "expect: "}, {"size: "}),
        ("ignore: [|]", {"unused"}, set()),
        ("  - linear: 2  # w|", set(), {"width"}),
    ],
)
def test_completion_knows_the_place(editor, net, typed, wanted, unwanted):
    text = NET + typed
    editor.write(net, text.replace("|", ""))
    offers = {
        each["insertText"] for each in editor.at(net, text.index("|"), "completion")
    }
    assert wanted <= offers and not unwanted & offers


def test_a_library_s_unused_blocks_are_offered_above_a_half_typed_line(editor, net):
    net.with_name("parts.yaml").write_text(LIBRARY)
    text = USER.replace("[Head]", "[relu, He]") + "expect: {"
    editor.write(net, text)
    offers = editor.at(net, text.index("He]"), "completion")
    assert "Head" in [each["label"] for each in offers]


def test_quick_fixes(editor, net):
    def fixed(text):
        context = {"diagnostics": editor.check(net, text)}
        actions = editor.about(net, "codeAction", range=EVERYWHERE, context=context)
        return {each["title"]: editor.edited(each["edit"])[net] for each in actions}

    right = NET.replace("{name: first,", "{name: first, doc: 😀,")
    assert fixed(right.replace("r: width", "r: widht")) == {
        "Change widht to width": right
    }
    assert fixed(NET + "  - conv: 3\n") == {}


def test_what_an_editor_says_it_can_do_is_used(net):
    editor = Editor(
        general={"positionEncodings": ["utf-8"]},
        workspace={"didChangeWatchedFiles": {"dynamicRegistration": True}},
    )
    [watching] = editor.receive()["params"]["registrations"]
    assert watching["method"] == "workspace/didChangeWatchedFiles"
    text = "{doc: 😀, name: Net, input: [4], layers: [rleu]}"
    [found] = editor.check(net, text)
    assert found["range"]["start"]["character"] == text.encode().index(b"rleu")
    assert editor.capabilities["positionEncoding"] == "utf-8"
    sync = editor.capabilities["textDocumentSync"]
    assert (sync["openClose"], sync["change"]) == (True, 1)  # whole texts
    assert editor.quit() == 0


def test_all_hints_are_refreshed_only_where_files_bear_on_each_other(net):
    def is_silent():
        time.sleep(0.6)  # past the pause
        return editor.inbox.empty()

    def wait_for_refresh():
        while editor.receive()["method"] != "workspace/inlayHint/refresh":
            pass

    editor = Editor(workspace={"inlayHint": {"refreshSupport": True}})
    editor.check(net.with_name("parts.yaml"), LIBRARY)
    assert is_silent()
    editor.write(net, USER)
    wait_for_refresh()
    editor.close(net)  # The library's hints go with it.
    wait_for_refresh()
    editor.check(net, USER)
    editor.ask("shutdown")
    assert is_silent()
    assert editor.exit() == 0


def run_python(code):
    command = [sys.executable, "-c", f"import sys; from fcgen.cli import main; {code}"]
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, check=False
    )


def test_a_missing_extra_is_named_and_no_other_command_needs_it():
    done = run_python(
        "sys.modules['lsprotocol'] = sys.modules['pygls'] = None; "
        "print(main(['--help']), main(['validate', 'specs/xor.yaml']), main(['lsp']))"
    )
    assert done.stdout.endswith("0 0 2\n") and '"fcgen[lsp] @' in done.stderr


def test_torch_is_not_imported():
    """Not even for a hover, which compiles the spec and generates its code."""
    done = run_python(
        "from fcgen.editor.features import Draft, hover; "
        f"draft = Draft('net.yaml', {NET.encode()}, {{}}); "
        f"said = hover.hover(draft, [], {NET.index('linear')}); "
        "print('nn.Linear' in said, 'torch' in sys.modules)"
    )
    assert done.stdout == "True False\n"


def test_an_included_block_is_offered_before_its_first_use(editor, net):
    net.with_name("parts.yaml").write_text(LIBRARY)
    text = USER.replace("[Head]\n", "\n  - relu\n  - ")
    editor.write(net, text)
    offers = editor.at(net, len(text), "completion")
    assert "Head" in {each["label"] for each in offers}
