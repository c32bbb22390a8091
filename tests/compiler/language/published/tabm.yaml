name: TabM
doc: An ensemble of k MLPs that share their matrices, with a prediction from each.
params: {in_size: 10, width: 64, depth: 3, k: 32, dropout: 0.1, out_size: 1}
input: [in_size]
blocks:
  EnsembleLayer:
    params: {width: 64, dropout: 0.1, is_first: false}
    input: [k, n]
    tensors:
      r: {expr: "sign(randn(k, n)) if is_first else ones(k, n)"}
      s: {shape: [k, width], init: ones}
      bias: {shape: [k, width]}
    layers:
      - expr: input * r
      - {name: shared, linear: {out_features: width, bias: false}}
      - expr: relu(prev * s + bias)
      - dropout: dropout
tensors:
  heads: {expr: "(2 * rand(k, width, out_size) - 1) / sqrt(width)"}
  head_bias: {shape: [k, out_size]}
layers:
  - expr: input[:, None].expand(-1, k, -1)
  - name: backbone
    repeat:
      for: i
      in: range(depth)
      layers: [EnsembleLayer: {width: width, dropout: dropout, is_first: i == 0}]
  - expr: einsum('bki,kio->bko', prev, heads) + head_bias
