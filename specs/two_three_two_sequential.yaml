name: two_three_two
doc: Two inputs, three hidden neurons and two outputs.
style: sequential
container: null
input: [2]
layers:
  - linear: 3
  - sigmoid
  - linear: 2
  - sigmoid
expect: {parameters: 17}
