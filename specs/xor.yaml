name: XOR
doc: The smallest network that can learn exclusive or.
params:
  hidden_size: 2
input: [2]
layers:
  - {name: hidden_layer, linear: hidden_size}
  - sigmoid
  - {name: output_layer, linear: 1}
  - sigmoid
train:
  loss: mse
  optimizer: {sgd: {lr: 0.1}}
  batch_size: all
  epochs: 1000000
  stop: {loss_below: 1e-4}
  seed: 3  # some seeds, such as 5, stall at a loss of 0.125
