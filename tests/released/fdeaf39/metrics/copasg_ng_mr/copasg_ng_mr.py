"""The `evaluate` module copasg_ng_mr. Its code, and its card (`.description`), come with copasg."""

import copasg_metrics.module


class CopasgNgMr(copasg_metrics.module.Module):
    metric = "ng_mr"
