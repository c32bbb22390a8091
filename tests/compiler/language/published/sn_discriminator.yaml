name: Discriminator
doc: The convolutional critic of SN-GAN, with a spectral norm on every weight.
params: {size: 32, widths: [64, 128, 256], top: 512}
input: [3, size, size]
layers:
  - name: stages
    repeat:
      for: width
      in: widths
      layers:
        - conv2d: {out_channels: width, kernel_size: 3, padding: 1}
          parametrize: spectral_norm
        - leaky_relu: 0.1
        - conv2d: {out_channels: width, kernel_size: 4, stride: 2, padding: 1}
          parametrize: spectral_norm
        - leaky_relu: 0.1
  - {conv2d: {out_channels: top, kernel_size: 3, padding: 1}, parametrize: spectral_norm}
  - leaky_relu: 0.1
  - flatten
  - {name: score, linear: 1, parametrize: spectral_norm}
