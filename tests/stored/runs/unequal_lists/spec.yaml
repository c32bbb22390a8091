name: Net
params: {inputs: 1, outputs: 1, widths: [4, 3], rates: [0.1, 0.2]}
input: [inputs]
layers:
  - repeat: {for: [width, rate], in: 'zip(widths, rates)', layers: [linear: width, tanh, dropout: rate]}
  - linear: outputs
train: {epochs: 6, batch_size: 8, optimizer: {adam: 0.05}}
