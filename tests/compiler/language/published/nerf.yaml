name: NeRF
params: {width: 256, depth: 8, skip: 5}
inputs: {position: [3], direction: [3]}
blocks:
  Encoding:
    params: {bands: 10}
    input: [size]
    layers:
      - expr: "input[:, None] * 2.0 ** arange(bands)[:, None]"
      - expr: "cat([input, cat([sin(prev), cos(prev)], dim=-1).flatten(1)], dim=1)"
layers:
  - {name: encoded, Encoding: {bands: 10}}
  - name: trunk
    repeat:
      for: i
      in: range(depth)
      layers:
        - {concat: [encoded, prev], when: i == skip}
        - linear: width
        - relu
  - linear: 1
  - {name: density, relu: {}}
  - {name: feature, from: trunk, linear: width}
  - {name: view, from: direction, Encoding: {bands: 4}}
  - concat: [feature, view]
  - linear: width // 2
  - relu
  - linear: 3
  - {name: colour, sigmoid: {}}
outputs: [colour, density]
expect: {output: [[3], [1]], parameters: 595844}
