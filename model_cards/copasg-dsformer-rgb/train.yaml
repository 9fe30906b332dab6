architecture: dsformer
model: {width: 64, heads: 2, token_grid: [12, 16], pair_tokens: 14, training_pairs: 32, role_gain: 8.0, balance: 0.5}
minutes: 12
clock: cpu
batch_size: 8
learning_rate: 0.012
weight_decay: 0.25
validations: 1
validation_views: 60
