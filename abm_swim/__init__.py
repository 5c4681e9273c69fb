"""Microswimmers that learn to navigate: readable Mesa agents at compiled speed."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
