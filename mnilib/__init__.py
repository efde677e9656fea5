"""Transfer learning for models that interpolate their data.

The public names are listed in ``__init__.pyi``. Each is imported when it is first used, so that
fitting a model loads neither matplotlib nor the parts of scikit-learn that it does not need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
