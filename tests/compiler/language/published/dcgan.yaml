name: Generator
style: sequential
container: main
params: {latent: 100, width: 64, colours: 3}
input: [latent]
init:
  conv_transpose2d: {weight: {normal: {std: 0.02}}}
  batch_norm: {weight: {normal: {mean: 1, std: 0.02}}, bias: zeros}
layers:
  - reshape: [latent, 1, 1]
  - repeat:
      for: scale
      in: [8, 4, 2, 1]
      layers:
        - conv_transpose2d:
            out_channels: width * scale
            kernel_size: 4
            stride: 1 if scale == 8 else 2
            padding: 0 if scale == 8 else 1
            bias: false
        - batch_norm
        - relu: {inplace: true}
  - conv_transpose2d: {out_channels: colours, kernel_size: 4, stride: 2, padding: 1, bias: false}
  - tanh
expect: {output: [3, 64, 64], parameters: 3576704}
