# The baseline that sees only the 2D boxes, for `accelerate launch -m copasg_models.train --config benchmarks/boxes.yaml`.
architecture: boxes
minutes: 6
batch_size: 8
weight_decay: 0.25
validations: 2
