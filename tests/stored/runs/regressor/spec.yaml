name: Net
params: {inputs: 1, outputs: 1, hidden: [8], slope: 0.01}
input: [inputs]
layers:
  - mlp: hidden
  - linear: 3
  - leaky_relu: {negative_slope: slope}
  - linear: outputs
train: {epochs: 6, batch_size: 8, optimizer: {adam: 0.05}}
