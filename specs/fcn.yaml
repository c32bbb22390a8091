name: FCN
doc: Fully connected network that returns raw logits.
params:
  in_size: 10
  hidden_sizes: [256, 256]
  out_size: 5
input: [in_size]
layers:
  - name: hidden
    repeat:
      for: width
      in: hidden_sizes
      layers:
        - linear: width
        - batch_norm
        - relu
  - name: head
    linear: out_size
