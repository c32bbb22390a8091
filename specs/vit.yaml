name: ViT
doc: Vision transformer (Dosovitskiy et al., 2020). The defaults give ViT-Ti/16.
include: [blocks/transformer.yaml]
params: {image_size: 224, patch: 16, width: 192, depth: 12, heads: 3, classes: 1000}
input: [3, image_size, image_size]
tensors:
  class_token: {shape: [1, 1, width]}
  positions:
    shape: [(image_size // patch) ** 2 + 1, width]
    init: {normal: {std: 0.02}}
layers:
  - name: patches
    conv2d: {out_channels: width, kernel_size: patch, stride: patch}
  - expr: prev.flatten(2).mT
  - expr: "cat([class_token.expand(batch, -1, -1), prev], dim=1) + positions"
  - name: blocks
    repeat: {times: depth, layers: [EncoderBlock: {heads: heads, eps: 1.0e-6}]}
  - layer_norm: {eps: 1.0e-6}
  - expr: "prev[:, 0]"
  - {name: head, linear: classes}
expect: {output: [1000], parameters: 5717416}
