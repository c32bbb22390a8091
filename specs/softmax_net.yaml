name: SoftmaxNet
doc: One hidden layer, and five probabilities that sum to 1.
input: [5]
layers:
  - linear: 10
  - name: activation
    relu:
  - linear: 5
  - name: softmax
    softmax:
expect: {parameters: 115}
