name: Mistake
input: [8]
layers:
  - linear: 16
  - batch_norm2d
  - relu
