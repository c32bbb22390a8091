name: PPOAgent
doc: Gaussian policy and value function for continuous control.
params:
  observations: 17
  actions: 6
input: [observations]
blocks:
  Tower:
    doc: Two tanh layers and an output layer, all orthogonal at the start.
    params: {out_features: 1, out_gain: 1.0}
    input: [in_features]
    layers:
      - linear: 64
      - tanh
      - linear: 64
      - tanh
      - linear: out_features
        init: {weight: {orthogonal: {gain: out_gain}}}
init:
  linear: {weight: {orthogonal: {gain: sqrt(2)}}, bias: zeros}
tensors:
  log_std: {shape: [1, actions], init: zeros}
layers:
  - {name: value, Tower: {}}
  - name: mean
    from: input
    Tower: {out_features: actions, out_gain: 0.01}
  - name: std
    expr: exp(log_std).expand_as(mean)
outputs: [mean, std, value]
expect: {parameters: 11085}
