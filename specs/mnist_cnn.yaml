name: MnistCNN
doc: Two convolutions and two linear layers that give the logits of ten digits.
input: [1, 28, 28]
layers:
  - conv2d: {out_channels: 32, kernel_size: 3}
  - relu
  - conv2d: {out_channels: 64, kernel_size: 3}
  - relu
  - max_pool2d: 2
  - dropout: 0.25
  - flatten
  - {name: fc1, linear: 128}
  - relu
  - dropout: 0.5
  - {name: fc2, linear: 10}
expect: {parameters: 1199882}
