name: UNet
doc: U-Net (Ronneberger et al., 2015) that gives the logits of each pixel's class.
params:
  in_channels: 3
  num_classes: 2
  base: 64
input: [in_channels, height, width]
blocks:
  DoubleConv:
    doc: Twice a 3x3 convolution, a batch norm and a ReLU.
    params: {out_channels: 64}
    input: [in_channels, height, width]
    layers:
      - conv2d: &conv {out_channels: out_channels, kernel_size: 3, padding: 1, bias: false}
      - batch_norm2d
      - relu: {inplace: true}
      - conv2d: *conv
      - batch_norm2d
      - relu: {inplace: true}
  Down:
    doc: Halves the picture and doubles the channels.
    input: [channels, height, width]
    layers:
      - {name: pool, max_pool2d: 2}
      - {name: conv, DoubleConv: {out_channels: 2 * channels}}
  Up:
    doc: Doubles the picture, pads it to the size of the skip, and joins the two.
    inputs:
      x: [channels, low_height, low_width]
      skip: [skip_channels, height, width]
    layers:
      - name: up
        conv_transpose2d: {out_channels: skip_channels, kernel_size: 2, stride: 2}
      - expr: pad(prev, [0, width - prev.shape[3], 0, height - prev.shape[2]])
      - concat: [skip, prev]
      - {name: conv, DoubleConv: {out_channels: skip_channels}}
layers:
  - {name: stem, DoubleConv: {out_channels: base}}
  - Down
  - Down
  - Down
  - Down
  - {from: [prev, down3], Up: {}}
  - {from: [prev, down2], Up: {}}
  - {from: [prev, down1], Up: {}}
  - {from: [prev, stem], Up: {}}
  - name: head
    conv2d: {out_channels: num_classes, kernel_size: 1}
expect: {parameters: 31037698, output: [num_classes, height, width]}
