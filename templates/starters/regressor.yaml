name: Regressor
doc: Predicts a number from a row of features.

# The constructor's arguments, with their defaults.
params:
  in_features: 10
  hidden_sizes: [64, 64]

# The shape of one sample. The batch dimension is implied.
input: [in_features]

# Each layer's input size is inferred from the layer before.
layers:
  # For each hidden size: linear, activation.
  - name: hidden
    mlp: {hidden: hidden_sizes, activation: relu}
  # No activation follows, so the prediction can be any number.
  - name: head
    linear: 1

# For `fcgen train`, which sets in_features from the data.
train:
  loss: mse
  optimizer: {adam: {lr: 0.001}}
  epochs: 200
  batch_size: 32
  stop: {patience: 20}
