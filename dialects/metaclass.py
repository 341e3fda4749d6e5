"""A quicker `isinstance` for xDSL's classes."""

from abc import ABCMeta


class NoVirtualSubclasses(ABCMeta):
    """An ABC answers "no" to `isinstance` only after asking each of its subclasses, and we have hundreds."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__
