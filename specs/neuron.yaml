name: Neuron
doc: One neuron with set weights, small enough to follow by hand.
input: [3]
layers:
  - name: linear
    linear: 1
    init: {weight: [[0.5, 0.5, 0.5]], bias: 0.5}
  - name: activation
    sigmoid:
