name: WideAndDeep
doc: A linear model over crossed features beside a deep one over embedded categories.
params:
  crossed_size: 100
  fields: 8
  vocabulary: 1000
  embedding_size: 16
  hidden_sizes: [128, 64]
inputs:
  crossed: [crossed_size]
  categories: {shape: [fields], dtype: int64}
layers:
  - {name: wide, from: crossed, linear: 1}
  - name: embedding
    from: categories
    embedding: {num_embeddings: vocabulary, embedding_dim: embedding_size}
  - flatten
  - {name: hidden, mlp: hidden_sizes}
  - {name: deep, linear: {out_features: 1, bias: false}}
  - add: [wide, deep]
