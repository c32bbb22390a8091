name: MnistMLP
doc: Two hidden layers that turn a grey image into the logits of ten classes.
input: [1, 28, 28]
layers:
  - flatten
  - {name: linear_1, linear: 64}
  - relu
  - {name: linear_2, linear: 64}
  - relu
  - {name: linear_final, linear: 10}
expect: {parameters: 55050}
train:
  loss: cross_entropy
  optimizer: adam
  batch_size: 64
  epochs: 10
