name: VAE
doc: Variational autoencoder (Kingma and Welling, 2014).
params:
  features: 784
  hidden: 400
  latent: 20
input: [features]
layers:
  - name: encoder
    sequential: [linear: hidden, relu]
  - {name: mu, from: encoder, linear: latent}
  - {name: log_var, from: encoder, linear: latent}
  - name: z
    expr: mu + randn_like(mu) * exp(0.5 * log_var) if training else mu
  - name: decoder
    sequential: [linear: hidden, relu, linear: features, sigmoid]
outputs: {recon: decoder, mu: mu, log_var: log_var}
methods:
  encode: {from: input, to: [mu, log_var], doc: The Gaussian over each sample's code.}
  decode: {from: z, to: decoder, doc: The sample that each code stands for.}
expect: {parameters: 652824}
