"""What each VPTO op does when it runs. It is imported only for a module that has one."""

from importlib import import_module
from pkgutil import iter_modules

from ptoas.sim.vpto.counting import count_instructions

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
count_instructions()
