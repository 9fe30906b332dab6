"""Scores for predicted scene graphs. Names load on first use, because importing `datasets` is slow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
