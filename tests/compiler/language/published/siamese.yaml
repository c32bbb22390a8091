name: Siamese
doc: The one-shot network of Koch, Zemel and Salakhutdinov.
inputs: {left: [1, 105, 105], right: [1, 105, 105]}
layers:
  - name: encoder
    sequential:
      - repeat:
          for: [channels, kernel]
          in: [[64, 10], [128, 7], [128, 4]]
          layers:
            - conv2d: {out_channels: channels, kernel_size: kernel}
            - relu
            - max_pool2d: 2
      - conv2d: {out_channels: 256, kernel_size: 4}
      - relu
      - flatten
      - linear: 4096
      - sigmoid
  - {name: other, from: right, use: encoder}
  - expr: abs(encoder - other)
  - linear: 1
expect: {output: [1], parameters: 38951745}
