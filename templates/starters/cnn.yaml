name: CNN
doc: Classifies an image, and returns one raw logit a class.

# The constructor's arguments, with their defaults.
params:
  channels: 1
  stage_sizes: [32, 64]
  classes: 10

# One sample. The batch dimension is implied. Height and width are no params, so the
# class takes images of any size; write numbers here to fix them.
input: [channels, height, width]

# Each layer's input size is inferred. `fcgen summary` shows the shapes.
layers:
  # One stage for each size. A stage halves the image.
  - name: stages
    repeat:
      for: filters
      in: stage_sizes
      layers:
        - conv2d: {out_channels: filters, kernel_size: 3, padding: 1, bias: false}
        - batch_norm
        - relu
        - max_pool2d: 2
  # The same grid whatever the image and the number of stages.
  - adaptive_avg_pool2d: 7
  - flatten
  - dropout: 0.25
  # No softmax follows: cross_entropy takes logits.
  - name: head
    linear: classes

# For `fcgen train`, which sets channels and classes from the data.
train:
  loss: cross_entropy
  optimizer: {adam: {lr: 0.001}}
  epochs: 10
  batch_size: 64
