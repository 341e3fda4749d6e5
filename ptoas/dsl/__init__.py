"""Kernels written in Python: `from ptoas.dsl import pto`. docs/dsl.md is the manual."""

from ptoas.dsl import pto, scalar

__all__ = ["pto", "scalar"]
