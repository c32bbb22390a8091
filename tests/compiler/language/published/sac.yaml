name: SAC
doc: Squashed Gaussian actor and twin critics (Haarnoja et al., 2018).
params:
  observations: 17
  actions: 6
  hidden: [256, 256]
  critics: 2
  activation: {default: relu, one_of: [relu, tanh, silu]}
inputs: {state: [observations], action: [actions]}
layers:
  - {name: trunk, mlp: {hidden: hidden, activation: activation}}
  - {name: mean, linear: actions}
  - {name: log_std, from: trunk, linear: actions}
  - {name: spread, expr: "prev.clamp(-20, 2)"}
  - {name: noise, expr: randn_like(mean)}
  - {name: sample, expr: tanh(mean + exp(spread) * noise)}
  - name: log_prob
    expr: (-noise ** 2 / 2 - spread - log(2 * pi) / 2 - log(1 - sample ** 2 + 1e-6)).sum(1)
  - concat: [state, action]
  - name: critics
    parallel:
      times: critics
      layers: [mlp: {hidden: hidden, activation: activation}, linear: 1]
outputs: {sample: sample, log_prob: log_prob, q: critics}
methods:
  act: {from: state, to: [sample, log_prob]}
  judge: {from: [state, action], to: critics}
