"""The operations desk: agents repair a firm's books from a venue's reports, or escalate."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
