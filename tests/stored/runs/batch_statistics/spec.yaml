name: Net
params: {inputs: 1, outputs: 1}
input: [inputs]
layers:
  - linear: 4
  - batch_norm: {track_running_stats: false}
  - relu
  - linear: outputs
train: {epochs: 6, batch_size: 8, optimizer: {adam: 0.05}}
