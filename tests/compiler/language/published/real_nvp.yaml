name: RealNVP
doc: A flow of affine couplings, and its log-determinant (Dinh et al., 2017).
params: {features: 6, hidden: 64, depth: 4}
inputs: {x: [features]}
blocks:
  Coupling:
    params: {hidden: 64}
    inputs: {x: [n], before: []}
    layers:
      - {name: kept, expr: "x[:, :n // 2]"}
      - {name: net, mlp: [hidden, hidden]}
      - {name: shift, linear: n - n // 2}
      - {name: scale, from: net, sequential: [linear: n - n // 2, tanh]}
      - {name: z, expr: "cat([x[:, n // 2:] * exp(scale) + shift, kept], dim=1)"}
      - {name: log_det, expr: before + scale.sum(dim=1)}
    outputs: [z, log_det]
layers:
  - {name: log_det, expr: zeros(batch)}
  - name: flow
    from: [x, log_det]
    repeat: {times: depth, layers: [Coupling: {hidden: hidden}]}
outputs: [flow.z, flow.log_det]
