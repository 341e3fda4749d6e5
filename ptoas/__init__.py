"""A compiler for PTO, the tile-level MLIR dialect for Ascend NPU kernels."""

TYPE_CHECKING = False  # A cached compile has no time to import `typing`.
if TYPE_CHECKING:
    from ptoas.api import Diagnostic, KernelError, KernelWarning, NotDecidedError, check, compile, parse, run

__all__ = ["Diagnostic", "KernelError", "KernelWarning", "NotDecidedError", "check", "compile", "parse", "run"]


def __getattr__(name: str) -> object:
    """The API imports xDSL, which the command often does without."""
    if name not in __all__:
        raise AttributeError(f"module 'ptoas' has no attribute '{name}'")
    from ptoas import api

    return getattr(api, name)
