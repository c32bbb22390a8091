name: ResNet18
doc: ResNet-18 (He et al., 2015), with the checkpoint keys of torchvision and timm.
params:
  num_classes: 1000
input: [3, height, width]
blocks:
  BasicBlock:
    doc: Two 3x3 convolutions and a shortcut around them.
    params: {planes: 64, stride: 1}
    input: [channels, height, width]
    layers:
      - conv2d: {out_channels: planes, kernel_size: 3, stride: stride, padding: 1, bias: false}
      - batch_norm2d
      - relu: {inplace: true}
      - conv2d: {out_channels: planes, kernel_size: 3, padding: 1, bias: false}
      - batch_norm2d
      - name: downsample
        from: input
        when: stride != 1 or channels != planes
        sequential:
          - conv2d: {out_channels: planes, kernel_size: 1, stride: stride, bias: false}
          - batch_norm2d
      - add: [bn2, downsample]
      - relu: {inplace: true}
init:
  conv2d:
    weight: {kaiming_normal: {mode: fan_out, nonlinearity: relu}}
layers:
  - conv2d: {out_channels: 64, kernel_size: 7, stride: 2, padding: 3, bias: false}
  - batch_norm2d
  - relu: {inplace: true}
  - {name: maxpool, max_pool2d: {kernel_size: 3, stride: 2, padding: 1}}
  - name: layer1
    sequential: [BasicBlock, BasicBlock]
  - name: layer2
    sequential: [BasicBlock: {planes: 128, stride: 2}, BasicBlock: {planes: 128}]
  - name: layer3
    sequential: [BasicBlock: {planes: 256, stride: 2}, BasicBlock: {planes: 256}]
  - name: layer4
    sequential: [BasicBlock: {planes: 512, stride: 2}, BasicBlock: {planes: 512}]
  - {name: avgpool, adaptive_avg_pool2d: 1}
  - flatten
  - {name: fc, linear: num_classes}
expect: {parameters: 11689512}
