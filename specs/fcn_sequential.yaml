name: FCN
doc: Fully connected network that returns raw logits.
style: sequential
container: theNetwork
params:
  in_size: 10
  hidden_sizes: [256, 256]
  out_size: 5
input: [in_size]
layers:
  - mlp:
      hidden: hidden_sizes
      norm: batch_norm
      activation: {relu: {inplace: true}}
  - linear: out_size
