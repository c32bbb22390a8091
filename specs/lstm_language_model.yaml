name: LSTMLanguageModel
doc: Gives the logits of the next word at each position. Its two word tables are one.
params:
  vocab_size: 33278
  width: 200
  num_layers: 2
  dropout: 0.2
inputs:
  tokens: {shape: [seq], dtype: int64}
layers:
  - name: encoder
    embedding: {num_embeddings: vocab_size, embedding_dim: width}
    init: {weight: {uniform: {a: -0.1, b: 0.1}}}
  - dropout: dropout
  - name: rnn
    lstm: {hidden_size: width, num_layers: num_layers, dropout: dropout}
  - dropout: dropout
  - name: decoder
    linear: vocab_size
    tie: encoder
    init: {bias: zeros}
expect: {parameters: 7332078}
