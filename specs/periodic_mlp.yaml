name: PeriodicMLP
doc: |
  An MLP for tables that first embeds each number by waves of learned frequencies.

  After Gorishniy et al. (2022), on embeddings for numerical features.
params:
  in_size: 10
  frequencies: {default: 16, doc: Waves for each feature.}
  sigma: {default: 0.1, doc: "The spread of their first frequencies, which is worth tuning."}
  embedding_dim: 8
  hidden_sizes: [128, 128]
  out_size: 1
input: [in_size]
blocks:
  PeriodicEmbedding:
    doc: Sines and cosines of each feature, then a linear layer of its own.
    params: {k: 16, sigma: 0.1, dim: 8}
    input: [n]
    tensors:
      frequency: {expr: "randn(n, k) * sigma"}
      weight: {expr: "(2 * rand(n, 2 * k, dim) - 1) / sqrt(2 * k)"}
      bias: {shape: [n, dim]}
    layers:
      - {name: angles, expr: "2 * pi * frequency * input[..., None]"}
      - expr: cat([cos(angles), sin(angles)], dim=-1)
      - expr: relu(einsum('bni,nio->bno', prev, weight) + bias)
layers:
  - name: embed
    PeriodicEmbedding: {k: frequencies, sigma: sigma, dim: embedding_dim}
  - flatten
  - {name: hidden, mlp: hidden_sizes}
  - {name: head, linear: out_size}
