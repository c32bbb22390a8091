name: WhisperEncoder
doc: The audio encoder of Whisper (Radford et al., 2022). The defaults give tiny.
include: [blocks/transformer.yaml]
params: {mels: 80, context: 1500, width: 384, depth: 4, heads: 6}
input: [mels, 2 * context]
tensors:
  angles:
    expr: "arange(context)[:, None] / 10000 ** linspace(0, 1, width // 2)"
    buffer: true
    persistent: false
  positions:
    expr: "stack([sin(angles), cos(angles)], dim=1).reshape(context, width)"
    buffer: true
layers:
  - conv1d: {out_channels: width, kernel_size: 3, padding: 1}
  - gelu
  - conv1d: {out_channels: width, kernel_size: 3, stride: 2, padding: 1}
  - gelu
  - expr: prev.mT + positions
  - name: blocks
    repeat: {times: depth, layers: [EncoderBlock: {heads: heads, key_bias: false}]}
  - layer_norm
expect: {output: [1500, 384], parameters: 7632384}
