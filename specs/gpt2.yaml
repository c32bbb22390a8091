name: GPT2
doc: GPT-2 (Radford et al., 2019). The defaults give the small model.
params:
  vocab_size: 50257
  context: 1024
  width: 768
  depth: 12
  heads: 12
  dropout: 0.1
inputs:
  tokens: {shape: [seq], dtype: int64}
blocks:
  Attention:
    doc: Causal multi-head self-attention.
    params: {heads: 12, dropout: 0.1}
    input: [seq, width]
    layers:
      - {name: c_attn, linear: 3 * width}
      - expr: prev.reshape(batch, seq, 3, heads, width // heads)
      - {name: qkv, permute: [2, 0, 3, 1, 4]}
      - expr: scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], dropout_p=dropout, is_causal=True)
      - expr: prev.transpose(1, 2).reshape(batch, seq, width)
      - {name: c_proj, linear: width}
      - {name: drop, dropout: dropout}
  MLP:
    params: {dropout: 0.1}
    input: [seq, width]
    layers:
      - {name: c_fc, linear: 4 * width}
      - {name: gelu, gelu: {approximate: tanh}}
      - {name: c_proj, linear: width}
      - {name: drop, dropout: dropout}
  Block:
    params: {heads: 12, dropout: 0.1}
    input: [seq, width]
    layers:
      - {name: ln_1, layer_norm: {}}
      - {name: attn, Attention: {heads: heads, dropout: dropout}}
      - add: [input, prev]
      - {name: ln_2, layer_norm: {}}
      - {name: mlp, MLP: {dropout: dropout}}
      - add: [add1, prev]
init:
  embedding: {weight: {normal: {std: 0.02}}}
  linear: {weight: {normal: {std: 0.02}}, bias: zeros}
layers:
  - {name: wte, embedding: {num_embeddings: vocab_size, embedding_dim: width}}
  - {name: positions, expr: arange(seq)}
  - {name: wpe, embedding: {num_embeddings: context, embedding_dim: width}}
  - expr: wte + wpe
  - {name: drop, dropout: dropout}
  - name: h
    repeat: {times: depth, layers: [Block: {heads: heads, dropout: dropout}]}
  - {name: ln_f, layer_norm: {}}
  - name: lm_head
    linear: {out_features: vocab_size, bias: false}
    tie: wte
expect: {parameters: 124439808}
variants:
  small: {width: 768, depth: 12, heads: 12}
  medium: {width: 1024, depth: 24, heads: 16, expect: {parameters: 354823168}}
  large: {width: 1280, depth: 36, heads: 20, expect: {parameters: 774030080}}
  xl: {width: 1600, depth: 48, heads: 25, expect: {parameters: 1557611200}}
