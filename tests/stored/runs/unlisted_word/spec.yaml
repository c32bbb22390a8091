name: Net
params: {inputs: 1, outputs: 1, activation: relu}
input: [inputs]
layers:
  - linear: 4
  - {relu: {}, when: activation == 'relu'}
  - {tanh: {}, when: activation == 'tanh'}
  - linear: outputs
train: {epochs: 6, batch_size: 8, optimizer: {adam: 0.05}}
