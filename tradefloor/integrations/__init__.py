"""Adapters that run agents from any framework, recording and replaying their model calls."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
