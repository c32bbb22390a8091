name: Net
data: {target: price, time: sold}
params: {inputs: 1, width: 4}
variants:
  narrow: {width: 2}
input: [inputs]
layers:
  - linear: width
  - tanh
  - linear: 1
train: {epochs: 3, folds: 2, optimizer: {adam: 0.05}}
