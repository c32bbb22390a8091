name: RecurrentAgent
doc: Actor and critic on an LSTM, which forgets its state where an episode has ended.
params: {observations: 8, actions: 4, hidden: 64}
inputs:
  x: [observations]
  done: {shape: [], dtype: bool}
  h: [hidden]
  c: [hidden]
  allowed: {shape: [actions], dtype: bool, optional: true}
layers:
  - {name: kept_h, expr: "h * ~done[:, None]"}
  - {name: kept_c, expr: "c * ~done[:, None]"}
  - {name: encoder, from: x, sequential: [linear: hidden, tanh]}
  - {name: core, lstm_cell: {hidden_size: hidden, state: [kept_h, kept_c]}}
  - {name: critic, linear: 1}
  - {name: actor, from: core, linear: actions}
  - {name: logits, when: allowed is not None, expr: "prev.masked_fill(~allowed, -1e4)"}
outputs: {logits: logits, value: critic, h: core.h, c: core.c}
