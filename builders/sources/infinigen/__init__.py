"""Real Infinigen Indoors as a source of scenes. It runs in an environment of its own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
