name: MobileNetV2
params:
  # expansion, channels, blocks, stride
  stages:
    - [1, 16, 1, 1]
    - [6, 24, 2, 2]
    - [6, 32, 3, 2]
    - [6, 64, 4, 2]
    - [6, 96, 3, 1]
    - [6, 160, 3, 2]
    - [6, 320, 1, 1]
  classes: 1000
input: [3, height, width]
blocks:
  ConvNormAct:
    params: {planes: 32, kernel: 3, stride: 1, groups: 1}
    input: [channels, height, width]
    layers:
      - conv2d:
          out_channels: planes
          kernel_size: kernel
          stride: stride
          padding: kernel // 2
          groups: groups
          bias: false
      - batch_norm
      - relu6
  InvertedResidual:
    params: {planes: 16, stride: 1, expansion: 6}
    input: [channels, height, width]
    layers:
      - name: expand
        when: expansion != 1
        ConvNormAct: {planes: channels * expansion, kernel: 1, stride: 1}
      - name: depthwise
        ConvNormAct: {planes: channels * expansion, stride: stride, groups: channels * expansion}
      - conv2d: {out_channels: planes, kernel_size: 1, bias: false}
      - batch_norm
      - when: stride == 1 and channels == planes
        add: [prev, input]
layers:
  - name: stem
    ConvNormAct: {planes: 32, stride: 2}
  - name: features
    repeat:
      for: [t, c, n, s]
      in: stages
      layers:
        - repeat:
            for: i
            in: range(n)
            layers:
              - InvertedResidual: {planes: c, stride: s if i == 0 else 1, expansion: t}
  - ConvNormAct: {planes: 1280, kernel: 1}
  - adaptive_avg_pool2d: 1
  - flatten
  - dropout: 0.2
  - name: classifier
    linear: classes
expect: {output: [1000], parameters: 3504872}
