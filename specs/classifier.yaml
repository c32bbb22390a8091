name: Classifier
doc: Two hidden layers that turn ten features into the logits of two classes.
input: [10]
layers:
  - linear: 128
  - relu
  - linear: 64
  - relu
  - linear: 2
expect: {parameters: 9794}
