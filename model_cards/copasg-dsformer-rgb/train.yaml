architecture: dsformer
model: {width: 64, heads: 2, token_grid: [9, 12], role_gain: 16.0}
minutes: 14
batch_size: 8
partial_masks: 0
validations: 2
validation_views: 20
