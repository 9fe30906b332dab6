"""From a dataset's rows to the tensors that models are trained and scored on."""
