"""A mistake hides no other, and causes no other."""

import pytest

from tests.tools import compile_text

HEAD = """\
name: Net
params: {width: 4, sizes: [4, 8], wide: false}
input: [4]
blocks: {Cell: {params: {size: 2, rate: 0.5}, input: [n], layers: [linear: size, dropout: rate]}}
layers:
  - {name: proj, linear: widht}
  - relu
"""


@pytest.mark.parametrize(
    ("layer", "typos"),
    [
        ("expr: prev + porj", ["porj"]),
        ("expr: tanhh(prev)", ["tanhh"]),
        ("expr: prev.maen(dim=1)", ["maen"]),
        ("reshape: [wdith, -1]", ["wdith"]),
        ("{linear: 2, init: {weight: {normal: {std: 1 / fan_inn}}}}", ["fan_inn"]),
        ("{linear: 2, init: {weight: xavier_unifrom}}", ["xavier_unifrom"]),
        ("module: {class: a.B, output: [wdith]}", ["wdith"]),
        ("{when: wied, frozen: wdie, linear: wdith}", ["wied", "wdie", "wdith"]),
        ("Cell: {sise: 3, rate: rtae}", ["sise", "rtae"]),
        ("repeat: {for: n, in: sizse, layers: [linear: n, linear: wdith]}", ["sizse", "wdith"]),
        ("repeat: {for: mode, in: modse, layers: [{when: mode == 'a', relu: }]}", ["modse"]),
        ("expr: torch.tanh(prev + proj) / math.sqrt(prev.size(1) * pi) if training else prev.T", []),
        ("{linear: 2, init: {weight: {kaiming_normal: {mode: fan_out}}, bias: 1 / (fan_in - 1)}}", []),
        ("add: [prev, proj]", []),
    ],
)  # fmt: skip
def test_each_typo_after_a_first_is_reported_once(layer, typos):
    found = compile_text(f"{HEAD}  - {layer}").diagnostics
    assert len(found) == 1 + len(typos), found
    for typo, diagnostic in zip(["widht", *typos], found, strict=True):
        assert typo in diagnostic.message
