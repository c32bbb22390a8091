name: Net
params: {features: 1}
input: [features]
layers: [linear: 1]
train: {epochs: 4, optimizer: {sgd: 0.05}}
