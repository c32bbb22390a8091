# Odd specs that must all run. `styles` and `sets` give more styles and arguments to try.

reshape by a param:
  styles: [sequential]
  sets: [{n: 8}]
  spec: |
    name: Net
    params: {n: 8}
    input: [2, 4]
    layers: [reshape: n]

reshape by arithmetic:
  styles: [sequential]
  spec: |
    name: Net
    params: {n: 4}
    input: [2, n]
    layers: [reshape: 2 * n]

params named like the code's variables:
  spec: |
    name: Net
    params: {x: 2, out: 3, h: 2, block: 1, model: 2, layer: 2, features: 3, size: 2, int: 2, float: 0.1, tuple: [1,2], list: [2,3], len: 2, str: zeros}
    input: [x]
    layers:
      - {linear: out}
      - relu
      - {mlp: list}
      - {linear: h+block+model+layer+features+size+int+len(tuple)+len}
      - {dropout: float}
      - {expr: prev * len(list) * int * x}

inputs named like the code's variables:
  spec: |
    name: Net
    inputs: {out: [4], x: [4], h: [4], block: [4], float: [4], int: [4], tuple: [3], batch: [4]}
    layers: [linear: 4, add: [prev, x, h, block, float, int], relu, concat: [prev, tuple, batch]]

layers named like the code's variables:
  spec: |
    name: Net
    input: [4]
    layers:
      - {name: x, linear: 4}
      - {name: out, relu: null}
      - {name: h, linear: 4}
      - {name: int, relu: null}
      - {name: tuple, linear: 4}
      - {name: l, relu: null}
      - {name: batch2, expr: x+out+h+int+tuple+l}
    outputs: [batch2, x, tuple, out]

a layer called batch:
  spec: |
    name: Net
    input: [4]
    layers: [{name: batch, linear: 4}, relu, add: [batch, prev]]

loop variables that hide other names:
  styles: [sequential]
  spec: |
    name: Net
    input: [4]
    params: {i: 3, ws: [2, 3]}
    layers:
      - {repeat: {for: i, in: ws, layers: [{linear: i}, relu, {repeat: {for: i, in: range(i), layers: [{linear: i+1}, relu]}}]}}
      - {repeat: {for: [x, range], in: enumerate(ws), layers: [{linear: range + x}, {expr: prev * range + x}]}}
      - {repeat: {for: ws, in: ws, layers: [{linear: ws}, tanh]}}

blocks named like helper classes:
  styles: [sequential]
  spec: |
    name: Net
    input: [4]
    blocks: {Residual: {input: [n], layers: [relu]}, Formula: {input: [n], layers: [tanh]}, Block: {input: [n], layers: [tanh]}, Linear: {input: [n], layers: [linear: n]}, I: {input: [n], layers: [tanh]}}
    layers:
      - Residual
      - Formula
      - Block
      - Linear
      - I
      - {sequential: [{residual: [{linear: 4}]}, {expr: prev * 2}]}
      - {repeat: {times: 2, layers: [{linear: 4}, relu]}}

a function called l:
  spec: |
    name: l
    style: sequential
    container: null
    input: [4]
    layers: [linear: 4]

when on every form:
  sets: [{f: false}]
  spec: |
    name: Net
    params: {f: true}
    input: [t, 4]
    blocks: {B: {input: [t, n], layers: [linear: n]}, C: {inputs: {a: [t, n], b: [t, n]}, layers: [add: [a, b]]}}
    layers:
    - {when: f, linear: 4, name: a}
    - {when: f, B: }
    - {when: f, C: , from: [prev, input]}
    - {when: f, mlp: [4, 4]}
    - {when: f, repeat: {times: 2, layers: [B]}}
    - {when: f, repeat: {times: 2, layers: [{C: , from: [prev, a], when: not f}]}}
    - {when: f, sequential: [relu]}
    - {when: f, residual: [linear: 4]}
    - {when: f, add: [a, prev]}
    - {when: f, concat: {of: [a, prev], dim: 2}}
    - {when: f, reshape: [t, -1]}
    - {when: f, permute: [0, 1, 2]}
    - {when: f, lstm: 4}
    - {when: f, use: a}
    - {when: f, multihead_attention: {num_heads: 2, causal: true}}
    - {when: f, module: {class: tests.compiler.language.custom.Scale, args: {factor: 2}}}
    - {when: f, expr: prev * 2}

when on every form in a chain:
  styles: [sequential]
  sets: [{f: 0}]
  spec: |
    name: Net
    params: {f: 1}
    input: [t, 4]
    blocks: {B: {input: [t, n], layers: [linear: n]}}
    layers:
    - {when: f, linear: 4, name: a, init: {bias: 1}}
    - {when: f, B: , frozen: f}
    - {when: f, mlp: [4, 4]}
    - {when: f, name: m, mlp: [4, 4]}
    - {when: f, repeat: {times: 2, layers: [B]}}
    - {when: f, residual: [linear: 4]}
    - {when: f, reshape: [t, -1]}
    - {when: f, permute: [0, 1, 2]}
    - {when: f, lstm: {hidden_size: 4, bidirectional: f > 0}}
    - {when: false, gru: 4}
    - {when: f, transformer_encoder_layer: {nhead: 2, causal: true, dim_feedforward: 4}}

use of groups, repeats and blocks:
  spec: |
    name: Net
    input: [4]
    params: {n: 2}
    blocks: {B: {input: [k], layers: [{name: a, linear: 4}, {name: b, relu: }], outputs: [a, b]}}
    layers:
      - {name: g, residual: [{linear: 4}]}
      - {use: g}
      - {name: m, mlp: [4]}
      - {use: m}
      - {name: r, repeat: {times: n, layers: [{add: [prev, g]}, {linear: 4}]}}
      - {use: r}
      - {name: b, B: null}
      - {name: c, use: b, from: b.a}
      - {add: [c.a, c.b]}
      - {repeat: {times: n, layers: [{use: m}, {repeat: {times: 2, layers: [{use: m}, relu]}}]}}

use of a residual inside a repeat:
  spec: |
    name: Net
    input: [4]
    layers: [{name: g, residual: [linear: 4]}, repeat: {times: 2, layers: [use: g]}]

ties in a chain:
  styles: [sequential]
  spec: |
    name: Net
    input: {shape: [t], dtype: int64}
    params: {n: 2, f: true}
    layers:
      - {name: e, embedding: {num_embeddings: 5, embedding_dim: 5}}
      - {linear: 5, tie: e}
      - relu
      - {sequential: [{linear: 5, tie: e}, relu, {repeat: {times: n, layers: [{linear: 5, tie: e, when: f}, relu]}}]}
      - {linear: 5, tie: linear1}

words passed to blocks:
  styles: [sequential]
  sets: [{m: circular, ms: [zeros], p: valid}]
  spec: |
    name: Net
    params: {m: reflect, ms: [reflect, zeros], p: same}
    input: [2, t]
    blocks: {B: {params: {mode: zeros, pad: same}, input: [c, t], layers: [conv1d: {out_channels: 2, kernel_size: 3, padding: pad, padding_mode: mode}, relu]}}
    layers:
      - {B: {mode: m, pad: p}}
      - {B: {mode: replicate}}
      - {repeat: {for: q, in: ms, layers: [{B: {mode: q}}]}}
      - {repeat: {for: q, in: '[''zeros'', ''reflect'']', layers: [{B: {mode: q}}, relu]}}
      - {B: {mode: '''zeros'' if p == ''same'' else m'}}

lists of other lengths:
  styles: [sequential]
  sets: [{ws: [], ds: []}, {ws: [3], ds: [0.5]}, {ds: [0.5, 0, 0, 0], ws: [3, 4, 5, 6]}]
  spec: |
    name: Net
    params: {ws: [4, 8], ds: [0, 0]}
    input: [4]
    blocks: {B: {params: {ws: [1]}, input: [n], layers: [mlp: "ws[::-1]"]}}
    layers:
      - {B: {ws: ws}}
      - {B: {ws: 'ws + [2]'}}
      - {B: {ws: []}}
      - {B: {ws: 'range(1,3)'}}
      - {B: {ws: reversed(ws)}}
      - {mlp: 'ws[1:]'}
      - {repeat: {for: [a, d], in: 'zip(ws, ds)', layers: [{linear: a}, {dropout: d}]}}
      - {repeat: {for: [a, b], in: 'zip(ws[:-1], ws[1:])', layers: [{linear: a+b}, relu]}}
      - {linear: sum(ws) + 1}
      - relu
      - {linear: 'max([1] + ws)'}

init in every spelling:
  styles: [sequential]
  sets: [{b: false, g: 2.5}]
  spec: |
    name: Net
    params: {b: true, g: 1, v: [1, 2]}
    input: [2, 4]
    init: {linear: {weight: kaiming_normal, bias: {uniform: {a: -1/sqrt(fan_in), b: 1/sqrt(fan_in)}}}, lstm: {weight_hh_l0: orthogonal, bias_ih_l0: zeros}, layer_norm: {weight: g}}
    layers:
    - linear: {out_features: 2, bias: b}
    - {linear: 2, init: {weight: {orthogonal: g}, bias: v}}
    - {linear: 2, init: {weight: eye, bias: {constant: {val: g}}}}
    - {linear: 2, init: {weight: {trunc_normal: {std: 0.02}}, bias: {constant: 3}}}
    - {linear: 2, init: {weight: {kaiming_uniform: {nonlinearity: relu, mode: fan_out}}, bias: [g, 2]}}
    - {linear: 2, init: {weight: {sparse: {sparsity: 0.5}}, bias: -g}}
    - {conv1d: {out_channels: 2, kernel_size: 1}, init: {weight: dirac, bias: ones}}
    - lstm: 2
    - layer_norm
    - {multihead_attention: 1, init: {in_proj_weight: xavier_normal, out_proj.weight: zeros}}
    - {prelu: , init: {weight: 0.1}}
    - {mlp: [3], init: {weight: xavier_uniform_}}

tensors in blocks:
  styles: [sequential]
  spec: |
    name: Net
    input: [t, 4]
    blocks: {S: {params: {e: 0.1}, input: [t, n], tensors: {g: {shape: [n], init: e}, k: {value: 2}, b: {shape: [], init: ones, buffer: true}, x: {shape: n, init: normal}, out: {value: [[1]], buffer: true}}, layers: [repeat: {times: 2, layers: [expr: prev * g + k + b + x + out]}]}}
    layers: [S, {S: {e: 1}, frozen: true}, repeat: {times: 2, layers: [S]}]

outputs that are inputs and tensors:
  spec: |
    name: Net
    inputs: {a: [4], b: [2]}
    tensors: {s: {shape: [2], init: zeros}}
    layers: [linear: 2]
    outputs: [a, linear1, b, s, linear1]

scalar and boolean inputs:
  spec: |
    name: Net
    inputs: {t: {shape: []}, m: {shape: [], dtype: bool}, k: {shape: [], dtype: int32}, z: {shape: [4], dtype: bool}}
    layers:
      - {name: e, from: k, embedding: {num_embeddings: 3, embedding_dim: 4}}
      - {expr: 'where(m[:, None] & z, e * t[:, None], 0)'}
      - {linear: 2}

text beyond ASCII:
  styles: [sequential]
  spec: |
    name: Réseau
    doc: "Größe ≥ 1 \u202e \0 网络 😀 \\N{x} \"\"\" \u2028 end\""
    params: {größe: 3, 宽度: [2, 3], σ: 0.1}
    input: [größe]
    blocks: {Ébloc: {input: [ñ], layers: [linear: ñ]}}
    layers:
      - {name: 层, mlp: 宽度}
      - Ébloc
      - {name: é, expr: prev * σ}
      - {name: ß, repeat: {times: 2, layers: [relu, tanh]}}

layer names that give no class name:
  styles: [sequential]
  spec: |
    name: Net
    input: [4]
    layers:
      - {name: none, expr: prev * 2}
      - {name: true_, expr: prev * 3}
      - {name: tensor, expr: prev * 4}
      - {name: f, expr: relu(prev)}
      - {name: value_error, expr: prev + 1}
      - {name: i, expr: prev + 2}
      - {name: exception, expr: prev + 3}
      - {name: blocks, repeat: {times: 2, layers: [relu, tanh]}}
      - {name: 层, expr: prev + 4}

free sizes through repeats and blocks:
  sets: [{n: 0}]
  spec: |
    name: Net
    params: {n: 2}
    input: [2, h, w]
    blocks: {D: {input: [c, h, w], layers: [max_pool2d: 2, expr: prev / (h * w)]}}
    layers:
      - {repeat: {times: n, layers: [D, {expr: prev * h}, {reshape: [2, -1, 1]}, {expr: 'prev.expand(-1, -1, -1, 2).repeat(1, 1, 2, 1)'}]}}
      - {expr: prev / w}

a float param given an integer:
  sets: [{s: 1}]
  spec: |
    name: Net
    params: {s: 0.5}
    inputs: {m: {shape: [4], dtype: bool}, k: {shape: [4], dtype: int64}}
    tensors: {a: {value: [s, s]}, b: {shape: [2], init: s}, c: {value: s}}
    layers:
      - {name: p, expr: 'where(m, s, 0)'}
      - {name: q, expr: k * s}
      - {name: r, expr: 'clamp(k, max=s)'}
      - {name: u, expr: k ** s}
    outputs: [p, q, r, u, a, b, c]

a block's float param given an integer:
  spec: |
    name: Net
    input: {shape: [4], dtype: int64}
    blocks: {B: {params: {s: 0.5}, input: {shape: [n], dtype: int64}, layers: [expr: prev * s]}}
    layers: [B: {s: 2}]

an integer param that scales indices:
  spec: |
    name: Net
    input: {shape: [4], dtype: int64}
    blocks: {B: {params: {s: 1}, input: {shape: [n], dtype: int64}, layers: [expr: prev * s, embedding: {num_embeddings: 9, embedding_dim: 2}]}}
    layers: [B: {s: 2}]

integers in a list of floats:
  spec: |
    name: Net
    params: {xs: [1, 0.5], r: [3, a]}
    input: {shape: [4], dtype: int64}
    layers: [expr: "prev * xs[0]"]

a choice between an integer and a float:
  sets: [{f: false}]
  spec: |
    name: Net
    params: {f: true}
    input: {shape: [4], dtype: int64}
    layers: [expr: prev * (2 if f else 0.5)]

a layer and a param of one name:
  spec: |
    name: Net
    params: {heads: 2, a: 3}
    input: [4]
    layers:
      - {name: heads, linear: 4}
      - {reshape: [heads, -1]}
      - {name: a, linear: a}
      - {add: [a, prev]}
      - {concat: [a, prev]}

use of layers with when:
  sets: [{f: false}, {g: 0}]
  spec: |
    name: Net
    params: {f: true, g: 1}
    input: [t, 4]
    layers:
      - {name: a, when: f, lstm: 4}
      - {use: a, when: f if g else not f}
      - {name: r, when: f, residual: [{linear: 4}]}
      - {repeat: {times: 2, layers: [{use: r, when: g}, {use: a}]}}
      - {use: a, when: g or not f}

a size that grows in a block's loop:
  sets: [{n: 0}, {n: -2}]
  spec: |
    name: Net
    params: {n: 2, g: 3}
    input: [4]
    blocks: {B: {params: {n: 1, g: 1}, input: [c], layers: [repeat: {for: i, in: range(n), layers: [linear: g, concat: [prev, input]]}]}}
    layers: [B: {n: n, g: g}, {when: g > 1, B: {n: n, g: g}}, linear: 2]

params that scale and also index:
  spec: |
    name: Net
    params: {k: 1, j: 2, r: 1, s: 1, m: 2}
    input: [8]
    layers:
      - {expr: 'prev[:, arange(4) * j] * j'}
      - {expr: 'roll(prev, r, 1) * r * s'}
      - {expr: 'prev[:, k, None] * k + prev.repeat(1, m).mean(1, keepdim=True) * m'}

a loop variable that scales integers and floats:
  spec: |
    name: Net
    input: {shape: [4], dtype: int64}
    params: {ks: [1, 2]}
    layers:
      - {repeat: {for: k, in: ks, layers: [{expr: prev * k}]}}
      - {embedding: {num_embeddings: 9, embedding_dim: 2}}
      - {repeat: {for: k, in: ks, layers: [{expr: prev * k}]}}

a param that scales and also indexes a list:
  spec: |
    name: Net
    input: [4]
    params: {k: 1, ws: [1, 2]}
    layers: [expr: "prev * k * ws[k] * sum(range(k + 1))"]

a param that scales and also slices a list:
  spec: |
    name: Net
    input: [4]
    params: {k: 1, ws: [1, 2]}
    layers: [linear: "len(ws[:k]) + len([1] * k)", expr: prev * k]

a param that scales and also picks a size:
  spec: |
    name: Net
    input: [4, 2]
    params: {k: 1}
    layers: [expr: "prev * k * prev.shape[k]"]
