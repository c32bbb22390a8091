"""Go to definition and rename, over stdio. In a spec, § marks each use of one name."""

import re

import pytest

from tests.editor.client import Refused, extent, path_of

HEAD = "name: Net\ninput: [4]\n"
BLOCK = "input: [n], layers: [linear: 4]"
# The first § is where the name is given.
CASES = {
    "a param, and not the block's of that name": """
params: {§size: 4}
blocks: {Part: {params: {size: 2}, input: [n], layers: [linear: size]}}
layers:
  - Part: {size: §size}  # size
  - {doc: size 😀, expr: "prev.view(batch, §size) * §size / prev.size(1)"}
  - linear: &both "max(§size, 2)"
  - linear: *both
expect: {output: [§size]}
variants: {big: {§size: 8}}
""",
    "a param, and not a word in quotes": """
params: {§a: 4, mode: {default: c, one_of: [a, c, other]}}
layers: [linear: §a, {when: 'mode == ''a'' and §a > 1', relu: }]
""",
    "a block's param": """
params: {size: 4}
blocks: {Part: {params: {§size: 2}, input: [n], layers: [linear: §size]}}
layers: [Part: {§size: size}]
""",
    "a result, and not the keyword": """
layers:
  - {name: §dim, linear: 4}
  - {linear: 4, tie: §dim}
  - {from: §dim, use: §dim}
  - expr: >
      softmax(§dim, dim=1)
      + §dim.bias
  - concat: [§dim, prev]
outputs: {dim: §dim}
methods: {encode: {from: input, to: §dim}}
""",
    "a block's output": """
blocks:
  Two: {input: [n], layers: [{name: §mu, linear: 4}, {name: nu, tanh: }], outputs: [§mu, nu]}
layers: [{name: two, Two: }, {name: mu, expr: two.§mu + two.nu}, add: [mu, two.§mu]]
""",
    "a named output": """
blocks:
  Two: {input: [n], layers: [{name: a, linear: 4}, tanh], outputs: {§a: a, b: tanh1}}
layers: [{name: two, Two: }, expr: two.§a + two.b]
""",
    "a loop variable of a parallel": """
params: {i: 3}
layers:
  - parallel: {for: [§i, w], in: "enumerate([i, 3])", layers: [linear: w + §i]}
""",
    "a collected result": """
layers:
  - name: down
    repeat: {times: 2, layers: [{name: §skip, linear: 4}, relu], collect: §skip}
  - expr: down.§skip[0] + down.§skip[-1]
""",
    "a layer with state": """
layers:
  - {name: §core, lstm_cell: 4}
  - lstm_cell: {hidden_size: 4, state: [§core.h, §core.c]}
""",
    "a param that names a layer": """
params: {§act: {default: relu, one_of: [relu, tanh]}}
layers: [mlp: {hidden: [4], activation: §act}, layer: §act, add: [§act1, input]]
""",
    "a block, with its automatic names": f"""
blocks: {{§Part: {{{BLOCK}}}}}
params: {{kind: {{default: §Part, one_of: [§Part, relu]}}}}
layers: [§Part, layer: kind, §Part, add: [§part1, §part2]]
""",
    "a tensor": """
tensors: {§gain: {shape: [4], init: ones}, twice: {expr: 2 * §gain}}
layers: [expr: input * §gain + twice]
""",
}


def places(marked):
    return [each.start() - n for n, each in enumerate(re.finditer("§", marked))]


@pytest.mark.parametrize("case", CASES)
def test_a_name_is_found_and_renamed_from_each_use(editor, net, case):
    marked = HEAD + CASES[case]
    text, offsets = marked.replace("§", ""), places(marked)
    old = re.match(r"\w+", text[offsets[0] :])[0]
    new = "Other" if old[0].isupper() else "other"
    wanted = marked.replace(f"§{old}", new).replace(f"§{old.lower()}", new.lower())
    editor.write(net, text)
    for offset in offsets:
        if re.match(r"\w+", text[offset:])[0] == old:
            found = editor.at(net, offset, "definition")
            assert extent(text, found["range"]) == (offsets[0], offsets[0] + len(old))
            edit = editor.at(net, offset, "rename", newName=new)
            assert editor.edited(edit) == {net: wanted}


def test_an_optional_input(editor, net):
    marked = (
        "name: Net\ninputs: {x: [4], §more: {shape: [4], optional: true}}\n"
        "layers: [linear: 4, {when: §more is not None, expr: prev + §more}]\n"
    )
    editor.write(net, marked.replace("§", ""))
    edit = editor.at(net, places(marked)[1], "rename", newName="extra")
    assert editor.edited(edit) == {net: marked.replace("§more", "extra")}
    assert editor.messages == []


def test_a_rename_reaches_files_that_are_not_open_and_says_that_keys_move(editor, net):
    parts, other = net.with_name("parts.yaml"), net.parent.parent / "other.yaml"
    library = f"blocks: {{Part: {{{BLOCK}}}}}\n"
    user = HEAD + "include: %s\nlayers: [Part]\n"
    parts.write_text(library, encoding="utf-8-sig")
    other.write_text(user % "my specs/parts.yaml")
    net.with_name("unrelated.yaml").write_text(HEAD + library + "layers: [Part]\n")
    editor.write(net, text := user % "parts.yaml")
    assert path_of(editor.at(net, text.index("Part"), "definition")["uri"]) == parts
    edited = editor.edited(editor.at(net, text.index("Part"), "rename", newName="Head"))
    assert edited == {
        path: editor.text_of(path).replace("Part", "Head")
        for path in (net, parts, other)
    }
    [warning] = editor.messages
    assert "part1.linear1.weight to head1.linear1.weight" in warning


@pytest.mark.parametrize(
    ("marked", "new", "reason"),
    [
        ("layers: [{name: §a, linear: 4}, {name: b, relu: }]", "b", "given twice"),
        ("layers: [{name: §a, linear: 4}]", "forward", "would break"),
        ("layers: [{name: §a, linear: 4}]", "a: b", "not a name"),
        ("layers: [{name: §a, linear: 4}, lineer]", "b", "first fix"),
        ("layers: [linear: 4, add: [§linear1, input]]", "b", "fcgen gave"),
        # Each of these would be valid, and the first has the same shapes too.
        (
            "params: {§a: 4}\nlayers: [repeat: {for: b, in: [4], layers: [linear: a]}]",
            "b",
            "what the spec means",
        ),
        (
            "params: {§a: 4}\nlayers: [module: {class: m.M, args: {x: a, y: b}}]",
            "b",
            "what the spec means",
        ),
        (
            "layers: [{name: §a, linear: 4}]\ntrain: {param_groups: {a: {lr: 0.1}}}",
            "b",
            "what the spec means",
        ),
    ],
)
def test_a_rename_that_would_do_harm_is_refused(editor, net, marked, new, reason):
    editor.write(net, HEAD + marked.replace("§", ""))
    with pytest.raises(Refused, match=reason):
        editor.at(net, places(HEAD + marked)[0], "rename", newName=new)
