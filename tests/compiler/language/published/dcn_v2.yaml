name: DCN
doc: A cross network beside a deep one (Wang et al., 2021).
params: {sizes: [1000, 50, 300, 7], crosses: 3, hidden: [64, 32]}
inputs:
  numbers: [13]
  codes: {shape: [len(sizes)], dtype: int64}
blocks:
  Cross:
    inputs: {x: [width], x0: [width]}
    layers: [linear: width, expr: x0 * prev + x]
layers:
  - name: tables
    from: codes
    parallel:
      for: [i, rows]
      in: enumerate(sizes)
      layers:
        - expr: "input[:, i]"
        - embedding: {num_embeddings: rows, embedding_dim: int(6 * rows ** 0.25)}
  - {name: x0, concat: [tables, numbers]}
  - {name: cross, repeat: {times: crosses, layers: [{from: [prev, x0], Cross: }]}}
  - {name: deep, from: x0, mlp: hidden}
  - concat: [cross, deep]
  - {name: head, linear: 1}
