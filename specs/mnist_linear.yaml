name: MnistLinear
doc: A single linear layer, the baseline that a deeper network has to beat.
input: [1, 28, 28]
layers:
  - flatten
  - {name: linear, linear: 10}
expect: {parameters: 7850}
train:
  loss: cross_entropy
  optimizer: adam
  batch_size: 64
  epochs: 10
