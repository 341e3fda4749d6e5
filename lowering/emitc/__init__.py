"""The back end for PTO-ISA C++."""

from importlib import import_module
from pkgutil import iter_modules

# Each module registers the handlers of its ops.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
