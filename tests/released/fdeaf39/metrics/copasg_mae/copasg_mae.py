"""The `evaluate` module copasg_mae. Its code, and its card (`.description`), come with copasg."""

import copasg_metrics.module


class CopasgMae(copasg_metrics.module.Module):
    metric = "mae"
