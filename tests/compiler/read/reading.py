from fcgen.compiler.diagnostics import Findings
from fcgen.compiler.read.lines import Source
from fcgen.compiler.read.reader import read_spec

HEAD = "name: Net\ninput: [4]\nlayers:\n"

# Every key and form of the language.
WHOLE = """\
name: Net
doc: Every key.
style: subclass
container: null
params:
  width: 8
  sizes: [4, [2]]
  mode: {default: zeros, doc: How to pad., one_of: [zeros, reflect]}
  deep: true
  rate: 0.5
  activation: {default: relu, one_of: [relu, tanh]}
inputs:
  image: [3, height, 8]
  tokens: {shape: seq, dtype: int64}
tensors:
  scale: {shape: [1, 4], init: {normal: {std: 0.1}}}
  table: {value: [[1, 2], [3, width]], buffer: true}
blocks:
  Embedding:
    doc: A block that takes a name of PyTorch's.
    params: {gain: 1.0, sparse: 2}
    input: 4
    layers: [relu]
    outputs: relu1
layers:
  - name: stem
    from: image
    conv2d: {out_channels: 4, kernel_size: [3, width], padding: same}
    init: {weight: {orthogonal: 1.41}, bias: 0}
    frozen: true
    ignore: [no-gradient]
  - {BatchNorm2d: {momentum: null}, when: deep}
  - Embedding: {gain: 2, sparse: 3}
  - Embedding
  - repeat: {for: [i, w], in: enumerate(sizes), layers: [{linear: w}]}
  - repeat: {times: 2, layers: [GELU]}
  - mlp: {hidden: [4], norm: layer_norm, activation: {leaky_relu: 0.2}, dropout: 0}
  - sequential: [tanh]
  - residual: [{linear: 4, tie: stem}]
  - add: [prev, stem]
  - concat: {of: [prev, stem], dim: 2}
  - expr: prev * scale
  - reshape: [-1, 2]
  - permute: [0, 2, 1]
  - use: stem
  - {layer: activation, doc: Chosen.}
  - module: {class: pkg.Swish, args: {a: [1, null], b: {c: d}}, output: [4]}
outputs: [stem, use1]
init: {Linear: {weight: xavier_uniform_, bias: 1 / fan_in}}
expect: {output: [[4], [2, 2]], parameters: 10, max_parameters: 20}
variants: {wide: {width: 16, sizes: [2], expect: {parameters: 5}}}
include: []
train:
  loss: mse
  optimizer: {sgd: {lr: 0.1, momentum: 0.9}}
  scheduler: {step: 3}
  batch_size: all
  stop: {patience: 2}
ignore: [unused]
"""


def read(source):
    findings = Findings()
    data = source.encode() if isinstance(source, str) else source
    spec = read_spec(data, "spec.yaml", findings)
    return spec, findings.in_order()


def clean(source):
    spec, found = read(source)
    assert found == []
    return spec


def marked(text, diagnostic):
    """What the diagnostic underlines on its first line."""
    line = Source(text.encode()).lines()[diagnostic.line - 1]
    end = diagnostic.end_column if diagnostic.end_line == diagnostic.line else 999
    return line[diagnostic.column - 1 : end - 1]
