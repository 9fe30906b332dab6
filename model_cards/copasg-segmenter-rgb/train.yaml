architecture: segmenter
model: {feature_dropout: 0.15}
minutes: 26
clock: cpu
batch_size: 8
learning_rate: 0.003
weight_decay: 0.15
validations: 6
validation_views: 120
