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
