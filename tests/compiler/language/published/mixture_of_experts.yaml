name: MixtureOfExperts
doc: Each token gets the weighted sum of its top k experts (Shazeer et al., 2017).
params: {width: 32, hidden: 64, count: 8, k: 2}
input: [seq, width]
layers:
  - {name: gate, linear: {out_features: count, bias: false}}
  - {name: best, expr: "topk(gate, k).indices"}
  - {name: weights, expr: "gate.gather(-1, best).softmax(-1)"}
  - {name: chosen, expr: "one_hot(best, count).type_as(gate)"}
  - name: experts
    from: input
    parallel:
      times: count
      join: stack
      dim: 2
      layers: [sequential: [linear: hidden, gelu, linear: width]]
  - expr: einsum("bsk,bske,bsed->bsd", weights, chosen, experts)
