name: TwoThreeTwo
doc: Two inputs, three hidden neurons and two outputs.
input: [2]
layers:
  - linear: 3
  - sigmoid
  - linear: 2
  - sigmoid
expect: {parameters: 17}
