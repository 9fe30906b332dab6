"""What needs both a model and geometry. Names load on first use, because torch and Open3D import slowly."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
