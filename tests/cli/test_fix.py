"""`validate --fix`, and the summary of a spec with a mistake."""

import json
import pickle
import random
import re

import pytest

import fcgen
from tests.tools import ROOT

RIGHT = """\
# lineer, widht: comments stay as they are
name: Net
params:
  width: 8   # 字
  mode: {default: fast, one_of: [fast, slow]}
input: {shape: [2, 9, 9], dtype: float32}
blocks:
  Head:
    params: {planes: 4}
    input: [n]
    layers: [linear: planes]
layers:
  - name: stem
    conv2d: {out_channels: "min(width, 4)", kernel_size: [3, 3], padding: same}
    init: {weight: xavier_uniform}
  - batch_norm2d
  - {from: stem, when: mode == 'fast', expr: sigmoid(prev) * bn1}
  - flatten
  - linear: width * width
  - linear: 16
  - Head: {planes: 2}
ignore: [unused]
train: {optimizer: {adam: {lr: 0.1}}, epochs: 3}
variants: {careful: {mode: slow}}
"""
SLIPS = [
    ("- linear: width", "- lineer: width"),
    ("width * width", "widht * widht"),
    ("kernel_size", "kernel-size"),
    ("[3, 3]", "(3, 3)"),
    ('"min(width, 4)"', "min(width, 4)"),
    ("same", "saem"),
    ("linear: 16", "linear:16"),
    ("linear: 16", "linear: 16.0"),
    ("epochs: 3", "epochs: '3'"),
    ("name: Net", "Name: Net"),
    ("from: stem", "from: stme"),
    ("sigmoid(", "sigmod("),
    ("- Head:", "- Haed:"),
    ("planes: 2", "plnaes: 2"),
    ("default: fast", "default: fsat"),
    ("float32", "torch.float32"),
    ("xavier_uniform", "xavier_unifrom"),
    ("{weight:", "{wieght:"),
    ("[unused]", "[unsued]"),
    ("lr:", "learning_rate:"),
    ("adam", "adma"),
    ("mode: slow", "mode: solw"),
]


@pytest.mark.parametrize(("right", "wrong"), SLIPS)
def test_a_slip_is_put_right(run, net, right, wrong):
    net.write_text(RIGHT.replace(right, wrong), encoding="utf-8")
    assert run("validate").status == 1
    outcome = run("validate", "--fix")
    assert net.read_text(encoding="utf-8") == RIGHT
    assert (outcome.status, outcome.err.count("Fixed specs/net.yaml:")) == (0, 1)


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        ("doc: Wide (1,000 units)", 'doc: "Wide (1,000 units)"'),
        (r"doc: it's (a,\n)", r"doc: 'it''s (a,\n)'"),
        ("doc: sizes (a, b: 2)", 'doc: "sizes (a, b: 2)"'),
        ('doc: sum("a,b", x)', """doc: 'sum("a,b", x)'"""),
        ("from: (input,\n    input)", "from: [input,\n    input]"),
    ],
)
def test_a_value_that_was_cut_at_commas_keeps_its_text(run, net, written, fixed):
    text = "name: Net\ninput: [4]\nlayers:\n  - {%s, linear: 2}\n"
    net.write_text(text % written)
    run("validate", "--fix")
    assert net.read_text() == text % fixed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le"])
def test_many_slips_are_put_right_in_a_file_as_it_was_saved(run, net, encoding):
    def saved(text):
        return ("\ufeff" + text.partition("\n")[2].replace("\n", "\r\n")).encode(
            encoding
        )

    text = RIGHT
    for right, wrong in dict(SLIPS).items():
        text = text.replace(right, wrong)
    net.write_bytes(saved(text))
    assert run("validate", "--fix").status == 0
    assert net.read_bytes() == saved(RIGHT)


@pytest.mark.parametrize(
    "layers",
    [
        "[conv: 3]",  # of how many axes?
        "[conv4d: 3]",
        "[linear: 2, {from: linear2, relu: }]",
        "[{name: enc_a, linear: 2}, {from: enc_b, relu: }]",
        "[{name: left, linear: 2}, {name: lift, linear: 2}, {from: loft, relu: }]",
        "[linear: {out_features: 2, out_featuers: 3}]",  # It would be there twice.
        "[linear: &n 2.0, linear: *n]",
        '["linear:2"]',
        "[expr: erfc(prev)]",  # Each of these means something of its own in torch.
        "[expr: sinc(prev)]",
        "[expr: glu(prev)]",
        "[expr: rrelu(prev)]",
        "[expr: prev.fill(1)]",
        "[tan]",
        "[linear: width]\nparams: {widths: 2}",
        "[mlp: {sizes: [4, 8, 2]}]",
        "[relu]\noutput: [4]",  # It is no `outputs`, but a claim.
    ],
)
def test_a_guess_is_left_to_the_author(run, net, layers):
    text = f"name: Net\ninput: [4]\nlayers: {layers}\n"
    net.write_text(text)
    assert run("validate", "--fix").status == 1
    assert net.read_text() == text


def test_a_valid_spec_is_never_changed(run, net):
    """Whatever letter is dropped from a spec, even if that leaves it with a lint."""
    rng, valid = random.Random(0), 0
    text = (ROOT / "specs/vae.yaml").read_text()
    for letter in rng.sample(list(re.finditer(r"\w", text)), 40):
        damaged = text[: letter.start()] + text[letter.end() :]
        net.write_text(damaged)
        was_valid = run("validate").status == 0
        valid += was_valid
        run("validate", "--fix", "--strict")
        assert not was_valid or net.read_text() == damaged
    assert valid > 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"name": "site", "description": "A site"}'),
        ("action.yml", "name: A\ndescription: B\ninputs: {a: {description: C}}\n"),
    ],
)
def test_other_yaml_and_json_are_never_changed(run, net, name, text):
    other = net.with_name(name)
    other.write_text(text)
    assert "Fixed" not in run("validate", "--fix", ".").err
    assert other.read_text() == text


def test_a_library_is_fixed_only_if_it_is_checked(run, net):
    library = net.with_name("parts.yaml")
    library.write_text("blocks: {Head: {input: [n], layers: [lineer: 2]}}\n")
    net.write_text("name: Net\ninclude: parts.yaml\ninput: [4]\nlayers: [Head]\n")
    assert run("validate", "--fix", net).status == 1
    assert run("validate", "--fix").status == 0


def test_a_diagnostic_with_a_cure_is_still_plain_data(run, net):
    net.write_text(net.read_text().replace("relu", "rleu"))
    [record] = json.loads(run("validate", "--format", "json").out)
    assert (record["help"], len(record)) == ("did you mean relu?", 10)
    [found] = pickle.loads(pickle.dumps(fcgen.validate(net)))
    assert (found.cure.old, found.cure.new) == ("rleu", "relu")


@pytest.mark.parametrize(
    "line", ["conv2d: {out_channels: 1, kernel_size: 1}", "{name: a, lin", 'expr: "x']
)
def test_the_summary_goes_as_far_as_the_mistake(run, net, line):
    net.write_text(net.read_text().replace("relu", line))
    status, out, err = run("summary", net)
    rows = [row.split() for row in out.splitlines() if row.startswith(("inp", "lin"))]
    assert rows == [["input", "input", "[4]"], ["linear1", "linear", "[8]", "40", "32"]]
    assert status == 1 and "stops at a mistake" in out and "error[" in err
    assert run("summary", net, "--format", "json").out == ""


def test_a_block_with_a_mistake_shows_its_layers_and_no_count_of_its_own(run, net):
    net.write_text(
        "name: Net\ninput: [4]\nlayers: [Part]\nblocks:\n"
        "  Part: {input: [n], layers: [linear: 3, batch_norm: {eps: -1}, linear: 1]}\n"
    )
    out = run("summary", net).out
    assert [row.split()[0] for row in out.splitlines() if "[" in row] == [
        "input",
        "part1.linear1",
    ]
