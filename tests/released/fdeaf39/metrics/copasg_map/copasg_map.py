"""The `evaluate` module copasg_map. Its code, and its card (`.description`), come with copasg."""

import copasg_metrics.module


class CopasgMap(copasg_metrics.module.Module):
    metric = "map"
