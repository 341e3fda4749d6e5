"""What a compile can be asked to do. Imports nothing heavy, so that the command line can be read first."""

from typing import Literal, NamedTuple


class Dumps(NamedTuple):
    """The passes around which to print the IR. "all" stands for each."""

    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    directory: str | None = None


class LinxOptions(NamedTuple):
    release: str | None = None
    """None takes the lock's default."""
    pes: int = 1
    marks_last_uses: bool = True
    draws_liveness: bool = False


class Options(NamedTuple):
    arch: str | None = None
    """None takes the module's `pto.target_arch`."""
    level: Literal["level1", "level2", "level3"] | None = "level2"
    """None is level3 if the input gives any address, and otherwise level2."""
    backend: Literal["emitc", "vpto", "linx"] | None = None
    """None takes the module's `pto.backend`."""
    insert_sync: bool = False
    sync_form: Literal["flags", "bufid", "barriers"] = "flags"
    event_ids: int = 8
    """How many ids the inserted flags may use between two pipes."""
    tune: bool = False
    """-O2, which needs flags to be inserted."""
    compact_memory: bool = False
    fixed_addresses: bool = False
    """Whether tiles that have addresses may stand among those to be planned."""
    infer_layout: bool = True
    op_fusion: bool = False
    expand: bool = True
    """Whether the VPTO back end's own passes run. Without them the IR keeps its tile ops."""
    emit_ir: bool = False
    emit_vpto: bool = False
    generic_ir: bool = False
    passes: str | None = None
    """A comma-separated list of passes to run in place of the usual ones."""
    dumps: Dumps = Dumps()
    linx: LinxOptions = LinxOptions()
