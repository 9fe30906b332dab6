architecture: onepass
model: {modality: depth, backbone_layers: [12], patch_width: 64, hide_intrinsics: 0.25}
processor: {grid: [12, 16], outline_points: 24}
minutes: 22
weight_decay: 0.25
validations: 3
