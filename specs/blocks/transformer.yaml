doc: The pre-norm encoder block of ViT and Whisper.
blocks:
  Attention:
    doc: Multi-head self-attention.
    params: {heads: 6, key_bias: true}
    input: [seq, width]
    layers:
      - {name: query, linear: width}
      - {name: q, expr: "prev.unflatten(2, (heads, -1)).transpose(1, 2)"}
      - {name: key, from: input, linear: {out_features: width, bias: key_bias}}
      - {name: k, expr: "prev.unflatten(2, (heads, -1)).transpose(1, 2)"}
      - {name: value, from: input, linear: width}
      - {name: v, expr: "prev.unflatten(2, (heads, -1)).transpose(1, 2)"}
      - expr: scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
      - {name: proj, linear: width}
  EncoderBlock:
    doc: Attention and then an MLP, each after a norm and with a residual connection.
    params: {heads: 6, key_bias: true, eps: 1.0e-5}
    input: [seq, width]
    layers:
      - layer_norm: {eps: eps}
      - {name: attn, Attention: {heads: heads, key_bias: key_bias}}
      - add: [input, prev]
      - layer_norm: {eps: eps}
      - {name: mlp, sequential: [linear: 4 * width, gelu, linear: width]}
      - add: [add1, prev]
