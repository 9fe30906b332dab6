architecture: onepass
minutes: 28
weight_decay: 0.25
validations: 4
