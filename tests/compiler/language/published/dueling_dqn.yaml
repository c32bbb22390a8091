name: DuelingDQN
params: {actions: 18}
input: [4, 84, 84]
layers:
  - expr: input / 255
  - name: features
    repeat:
      for: [channels, kernel, stride]
      in: [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
      layers:
        - conv2d: {out_channels: channels, kernel_size: kernel, stride: stride}
        - relu
  - {name: flat, flatten: {}}
  - name: value
    sequential: [linear: 512, relu, linear: 1]
  - name: advantage
    from: flat
    sequential: [linear: 512, relu, linear: actions]
  - expr: value + advantage - advantage.mean(dim=1, keepdim=True)
expect: {output: [18], parameters: 3300019}
