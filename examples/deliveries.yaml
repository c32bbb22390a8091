name: Deliveries
params: {in_size: 1, out_size: 3}  # fcgen train sets both from the data
input: [in_size]
layers:
  - mlp: {hidden: [64, 64], dropout: 0.1}
  - linear: out_size
train:
  optimizer: {adam: {lr: 3e-3}}
  epochs: 200
  stop: {patience: 20}
