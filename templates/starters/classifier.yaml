name: Classifier
doc: Classifies a row of features, and returns one raw logit a class.

# The constructor's arguments, with their defaults.
params:
  in_features: 20
  hidden_sizes: [128, 64]
  classes: 3
  dropout: 0.1

# The shape of one sample. The batch dimension is implied.
input: [in_features]

# Each layer's input size is inferred from the layer before.
layers:
  # For each hidden size: linear, activation, dropout.
  - name: hidden
    mlp: {hidden: hidden_sizes, activation: relu, dropout: dropout}
  # No softmax follows: cross_entropy takes logits.
  - name: head
    linear: classes

# For `fcgen train`, which sets in_features and classes from the data.
train:
  loss: cross_entropy
  optimizer: {adam: {lr: 0.001}}
  epochs: 100
  batch_size: 32
  stop: {patience: 10}
