name: Autoencoder
doc: Squeezes a row of features through a narrow code, and rebuilds it.

# The constructor's arguments, with their defaults.
params:
  features: 784
  hidden_size: 128
  code_size: 16

# The shape of one sample. The batch dimension is implied.
input: [features]

# Each layer's input size is inferred from the layer before.
layers:
  # A named group is an attribute: model.encoder(x) gives the code.
  - name: encoder
    sequential:
      - linear: hidden_size
      - relu
      - linear: code_size
  - name: decoder
    sequential:
      - linear: hidden_size
      - relu
      - linear: features

# Validation fails if an edit breaks this claim.
expect:
  output: [features]

# The target is the input. Give `fcgen train` a file from numpy.savez(file, x=x, y=x),
# or call fcgen.fit(model, x, x, spec=<this file's path>).
train:
  loss: mse
  optimizer: {adam: {lr: 0.001}}
  epochs: 20
  batch_size: 64
