name: DenseNet121
params: {growth: 32, depths: [6, 12, 24, 16], classes: 1000}
input: [3, 224, 224]
blocks:
  DenseLayer:
    params: {growth: 32}
    input: [channels, height, width]
    layers:
      - batch_norm
      - relu
      - conv2d: {out_channels: 4 * growth, kernel_size: 1, bias: false}
      - batch_norm
      - relu
      - conv2d: {out_channels: growth, kernel_size: 3, padding: 1, bias: false}
      - concat: [input, prev]
  Transition:
    input: [channels, height, width]
    layers:
      - batch_norm
      - relu
      - conv2d: {out_channels: channels // 2, kernel_size: 1, bias: false}
      - avg_pool2d: 2
layers:
  - conv2d: {out_channels: 64, kernel_size: 7, stride: 2, padding: 3, bias: false}
  - batch_norm
  - relu
  - max_pool2d: {kernel_size: 3, stride: 2, padding: 1}
  - name: stages
    repeat:
      for: [i, depth]
      in: enumerate(depths)
      layers:
        - name: dense
          repeat:
            times: depth
            layers:
              - DenseLayer: {growth: growth}
        - name: transition
          when: i < len(depths) - 1
          Transition: {}
  - batch_norm
  - relu
  - adaptive_avg_pool2d: 1
  - flatten
  - name: classifier
    linear: classes
expect: {output: [1000], parameters: 7978856}
