"""Run LLM trading agents from any framework on one deterministic market, and replay them offline.

The public names are listed in `__init__.pyi`, and each is imported when first used.
"""

import lazy_loader

from tradefloor.core.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
