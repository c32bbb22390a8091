name: VisionTransformer
doc: ViT-Base/16, from "An Image Is Worth 16x16 Words".
params: {image_size: 224, patch: 16, width: 768, depth: 12, heads: 12, classes: 1000}
input: [3, image_size, image_size]
tensors:
  class_token: {shape: [1, 1, width], init: zeros}
  positions:
    shape: [1, (image_size // patch) ** 2 + 1, width]
    init: {normal: {std: 0.02}}
layers:
  - name: patches
    conv2d: {out_channels: width, kernel_size: patch, stride: patch}
  - expr: prev.flatten(2).mT
  - expr: "cat([class_token.expand(batch, -1, -1), prev], dim=1) + positions"
  - name: encoder
    repeat:
      times: depth
      layers:
        - transformer_encoder_layer:
            nhead: heads
            dim_feedforward: 4 * width
            dropout: 0
            activation: gelu
            layer_norm_eps: 1e-6
            norm_first: true
  - layer_norm: {eps: 1e-6}
  - expr: "prev[:, 0]"
  - name: head
    linear: classes
expect: {output: [1000], parameters: 86567656}
