name: DLRM
doc: Click logits from the dot products of embeddings (Naumov et al., 2019).
params:
  sizes: {default: [1000, 50, 300, 7], doc: The number of codes in each column.}
  dim: 16
  bottom: [64, 32]
  top: [64, 32]
inputs:
  numbers: [13]
  codes: {shape: [len(sizes)], dtype: int64}
tensors:
  pairs:
    expr: tril_indices(len(sizes) + 1, len(sizes) + 1, -1)
    buffer: true
    persistent: false
layers:
  - {name: dense, mlp: "[*bottom, dim]"}
  - name: tables
    from: codes
    parallel:
      for: [i, rows]
      in: enumerate(sizes)
      join: stack
      layers:
        - expr: "input[:, i]"
        - embedding: {num_embeddings: rows, embedding_dim: dim}
  - {name: features, expr: "cat([dense[:, None], tables], dim=1)"}
  - expr: "(features @ features.mT)[:, pairs[0], pairs[1]]"
  - concat: [dense, prev]
  - {name: hidden, mlp: top}
  - {name: head, linear: 1}
