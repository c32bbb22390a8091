name: Net
params: {classes: 10}
input: [1, height, width]
layers:
  - conv2d: {out_channels: 2, kernel_size: 3}
  - relu
  - adaptive_avg_pool2d: 1
  - flatten
  - linear: classes
train: {epochs: 6, batch_size: 8, optimizer: {adam: 0.05}}
