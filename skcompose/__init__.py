"""Who speaks, when, over what noise and at what SNR, learnt from seconds of your own audio."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use (see __init__.pyi), so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
