"""Streaming video analytics: teach it your own classes, then label cameras and archives."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported when it is first used.
# A subscriber or a capture process should not have to import numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
