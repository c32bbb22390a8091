name: Autoencoder
doc: Squeezes its input through a narrow code, then mirrors the way back.
params:
  features: 784
  hidden_sizes: [256, 64]
  code_size: 16
input: [features]
layers:
  - name: encoder
    sequential:
      - mlp: hidden_sizes
      - linear: code_size
  - name: decoder
    sequential:
      - mlp: reversed(hidden_sizes)
      - linear: features
      - sigmoid
