"""Predicates, scene graphs and the dataset. Names load on first use, because importing `datasets` is slow."""

import lazy_loader

from copasg_datasets.drawing.notebooks import show_rows

show_rows()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
