name: TCN
params: {in_channels: 1, widths: [25, 25, 25, 25], kernel: 7, dropout: 0.05, classes: 10}
input: [in_channels, steps]
blocks:
  TemporalBlock:
    params: {width: 25, kernel: 2, dilation: 1, dropout: 0.2}
    input: [channels, steps]
    layers:
      - name: net
        sequential:
          - repeat:
              times: 2
              layers:
                - zero_pad1d: [(kernel - 1) * dilation, 0]
                - conv1d: {out_channels: width, kernel_size: kernel, dilation: dilation}
                - relu
                - dropout: dropout
      - name: downsample
        from: input
        when: channels != width
        conv1d: {out_channels: width, kernel_size: 1}
      - add: [net, downsample]
      - relu
layers:
  - name: levels
    repeat:
      for: [level, width]
      in: enumerate(widths)
      layers:
        - TemporalBlock: {width: width, kernel: kernel, dilation: 2 ** level, dropout: dropout}
  - expr: "prev[..., -1]"
  - linear: classes
expect: {output: [10], parameters: 31310}
