name: Llama
doc: A decoder with the sizes of TinyLlama 1.1B.
params: {vocab: 32000, dim: 2048, depth: 22, heads: 32, kv_heads: 4, hidden: 5632}
input: {shape: [seq], dtype: int64}
blocks:
  Rotary:
    params: {base: 10000.0}
    input: [heads, seq, size]
    layers:
      - name: angles
        expr: "arange(seq)[:, None] / base ** (arange(0, size, 2) / size)"
      - name: first
        expr: "input[..., :size // 2]"
      - name: second
        expr: "input[..., size // 2:]"
      - expr: "cat([first * cos(angles) - second * sin(angles), second * cos(angles) + first * sin(angles)], dim=-1)"
  Attention:
    params: {heads: 32, kv_heads: 4}
    input: [seq, dim]
    layers:
      - {name: wq, linear: {out_features: dim, bias: false}}
      - reshape: [seq, heads, dim // heads]
      - permute: [0, 2, 1, 3]
      - {name: q, Rotary: {}}
      - {name: wk, from: input, linear: {out_features: kv_heads * (dim // heads), bias: false}}
      - reshape: [seq, kv_heads, -1]
      - permute: [0, 2, 1, 3]
      - {name: k, Rotary: {}}
      - {name: wv, from: input, linear: {out_features: kv_heads * (dim // heads), bias: false}}
      - {name: v, expr: "prev.unflatten(-1, (kv_heads, -1)).transpose(1, 2)"}
      - expr: scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
      - expr: prev.transpose(1, 2).flatten(2)
      - {name: wo, linear: {out_features: dim, bias: false}}
  SwiGLU:
    params: {hidden: 5632}
    input: [seq, dim]
    layers:
      - {name: gate, linear: {out_features: hidden, bias: false}}
      - {name: up, from: input, linear: {out_features: hidden, bias: false}}
      - expr: silu(gate) * up
      - {name: down, linear: {out_features: dim, bias: false}}
layers:
  - name: embed
    embedding: {num_embeddings: vocab, embedding_dim: dim}
  - name: decoder
    repeat:
      times: depth
      layers:
        - rms_norm: {eps: 1e-5}
        - {name: attention, Attention: {heads: heads, kv_heads: kv_heads}}
        - {name: attended, add: [input, prev]}
        - rms_norm: {eps: 1e-5}
        - {name: feed_forward, SwiGLU: {hidden: hidden}}
        - add: [attended, prev]
  - rms_norm: {eps: 1e-5}
  - name: head
    linear: {out_features: vocab, bias: false}
expect: {parameters: 1100048384}
