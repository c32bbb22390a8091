name: DDPM
doc: The U-Net that predicts the noise in an image at a step (Ho et al., 2020).
params:
  base: 128
  multipliers: {default: [1, 2, 2, 2], doc: Each level has this many times base channels.}
  blocks: {default: 2, doc: Residual blocks in each level on the way down.}
  attend: {default: [1], doc: The levels that have attention.}
  dropout: 0.1
inputs:
  image: [3, height, width]
  step: {shape: [], dtype: int64}
blocks:
  Attention:
    doc: Self-attention among all the pixels, with one head.
    input: [channels, height, width]
    layers:
      - group_norm: {num_groups: 32, eps: 1e-6}
      - expr: prev.flatten(2).mT
      - {name: attention, multihead_attention: 1}
      - expr: input + prev.mT.reshape(input.shape)
  Downsample:
    input: [channels, height, width]
    layers: [conv2d: {out_channels: channels, kernel_size: 3, stride: 2, padding: 1}]
  Upsample:
    input: [channels, height, width]
    layers:
      - upsample: {scale_factor: 2}
      - conv2d: {out_channels: channels, kernel_size: 3, padding: 1}
  ResBlock:
    doc: Two convolutions that know the step, and perhaps attention.
    params: {out_channels: 128, attends: false, dropout: 0.1}
    inputs: {x: [channels, height, width], time: [features]}
    layers:
      - {name: shift, from: time, linear: out_channels}
      - {from: x, group_norm: {num_groups: 32, eps: 1e-6}}
      - silu
      - conv2d: {out_channels: out_channels, kernel_size: 3, padding: 1}
      - expr: "prev + shift[:, :, None, None]"
      - group_norm: {num_groups: 32, eps: 1e-6}
      - silu
      - dropout: dropout
      - conv2d: {out_channels: out_channels, kernel_size: 3, padding: 1}
      - name: shortcut
        from: x
        when: channels != out_channels
        conv2d: {out_channels: out_channels, kernel_size: 1}
      - add: [shortcut, conv2]
      - {name: attention, when: attends, Attention: }
layers:
  - expr: "step[:, None] * exp(-log(10000) * arange(base // 2) / (base // 2 - 1))"
  - expr: "cat([sin(prev), cos(prev)], dim=1)"
  - {name: time, sequential: [linear: 4 * base, silu, linear: 4 * base, silu]}
  - {name: stem, from: image, conv2d: {out_channels: base, kernel_size: 3, padding: 1}}
  - name: down
    repeat:
      for: [level, times]
      in: enumerate(multipliers)
      collect: [skip, stage.skip]  # One list: what enters each level, and each block's result.
      layers:
        - {name: downsample, when: level > 0, Downsample: }
        - {name: skip, expr: prev}
        - name: stage
          repeat:
            times: blocks
            collect: skip
            layers:
              - name: skip
                from: [prev, time]
                ResBlock: {out_channels: base * times, attends: level in attend, dropout: dropout}
  - name: middle1
    from: [prev, time]
    ResBlock: {out_channels: "base * multipliers[-1]", attends: true, dropout: dropout}
  - name: middle2
    from: [prev, time]
    ResBlock: {out_channels: "base * multipliers[-1]", dropout: dropout}
  - name: up
    repeat:
      for: i  # One pass for each skip, from the last. A level has blocks + 1 of them.
      in: reversed(range(len(multipliers) * (blocks + 1)))
      layers:
        - expr: "cat([prev, down.skip[i]], dim=1)"
        - from: [prev, time]
          ResBlock:
            out_channels: base * multipliers[i // (blocks + 1)]
            attends: i // (blocks + 1) in attend
            dropout: dropout
        - {name: upsample, when: i > 0 and i % (blocks + 1) == 0, Upsample: }
  - group_norm: {num_groups: 32, eps: 1e-6}
  - silu
  - {name: head, conv2d: {out_channels: 3, kernel_size: 3, padding: 1}}
expect: {parameters: 35746307}
