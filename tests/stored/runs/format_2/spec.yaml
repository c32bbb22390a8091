name: Net
data: {target: grade}
params: {inputs: 1, counts: [2], outputs: 2}
inputs:
  numbers: [inputs]
  codes: {shape: [len(counts)], dtype: int64}
layers:
  - expr: "codes[:, 0]"
  - {name: shop, embedding: {num_embeddings: "counts[0]", embedding_dim: 2}}
  - expr: "cat([numbers, shop], dim=1)"
  - linear: outputs
train: {epochs: 3, folds: 2, optimizer: {adam: 0.05}}
