"""The flags that say how a kernel is compiled, which several commands take."""

from argparse import Namespace
from typing import TYPE_CHECKING, Literal

from ptoas.cli.syntax import Parser, refuse
from ptoas.options import Dumps, LinxOptions, Options

if TYPE_CHECKING:
    from ptoas.dialects.linx.releases import Release

_SYNC_SWITCHES: dict[str, tuple[Literal["flags", "bufid", "barriers"], str]] = {
    "enable-insert-sync": ("flags", "insert the flags and barriers that order the pipes"),
    "enable-graph-sync-solver": ("flags", "the same"),
    "enable-bufid_sync": ("bufid", "a5 only: order the pipes with get_buf and rls_buf"),
    "enable-inject-barrier-all-sync": ("barriers", "order the pipes with a full barrier before each op"),
}
_OPTIMISATIONS = (
    "keep the order of the ops and the given addresses (the default)",
    "the same",
    "with automatic sync: move tiles and reorder ops so that the pipes overlap more",
)


def add_target_flags(parser: Parser, level_help: str = "default: level3 if the input gives addresses") -> None:
    add = parser.add_argument
    add("--pto-arch", type=str.lower, choices=("a2", "a3", "a5"), help="the target (default: pto.target_arch, else a3)")
    add("--pto-level", type=str.lower, choices=("level1", "level2", "level3"), help=level_help)


def add_lowering_flags(parser: Parser) -> None:
    add, switch = parser.add_argument, parser.switch
    backend_help = "emitc writes C++; vpto, a5's instructions; linx, block assembly"
    add("--pto-backend", type=str.lower, choices=("emitc", "vpto", "linx"), help=backend_help)
    for name, (_, effect) in _SYNC_SWITCHES.items():
        switch(name, effect)
    for level, effect in enumerate(_OPTIMISATIONS):
        add(f"-O{level}", f"--O{level}", dest="optimisation", action="store_const", const=level, help=effect)
    ids_help = "with the solver's flag: the most event ids to use between two pipes"
    add("--graph-sync-solver-event-id-max", type=int, default=8, metavar="N", help=ids_help)
    planners = ("legacy", "modern", "compact")
    add("--plan-memory-impl", choices=planners, help="compact: the fewest bytes; otherwise the least waiting")
    switch("allow-fixed-addresses", "below level3, keep the addresses that the input gives and plan around them")
    switch("disable-infer-layout", "do not infer the layout of a view from its strides")
    switch("enable-op-fusion", "a5 only: make one loop of a chain of elementwise ops; in C++, mark last uses")
    add("--linx-isa", metavar="RELEASE", help="linx only: the ISA release (default: the lock's)")
    add("--linx-pes", type=int, choices=(1, 4), default=1, help="linx only: 4 splits each matmul's rows over the PEs")
    switch("linx-no-last-use", "linx only: keep every source, to see what the marks save")
    switch("dump-tile-liveness", "linx only: draw the tiles' live ranges on standard error")


def add_insight_flags(parser: Parser) -> None:
    add, switch = parser.add_argument, parser.switch
    switch("remarks", "say what the compiler had to choose, such as a full barrier")
    for when in ("before", "after"):
        add(
            f"--mlir-print-ir-{when}", action="append", default=[], metavar="PASS", help=f"dump the IR {when} this pass"
        )
        switch(f"mlir-print-ir-{when}-all", f"dump the IR {when} each pass")
    add("--mlir-print-ir-tree-dir", metavar="DIR", help="write the dumps as files here, not to standard error")
    switch("mlir-print-ir-module-scope", "dump the whole module, which is always done")
    switch("mlir-print-op-generic", "print IR in MLIR's generic form")


def add_compile_flags(parser: Parser) -> None:
    add_target_flags(parser)
    add_lowering_flags(parser)
    add_insight_flags(parser)


def basic_options(given: Namespace) -> Options:
    """From the target and insight flags."""

    def dumped(when: str) -> tuple[str, ...]:
        names = ",".join(getattr(given, f"mlir_print_ir_{when}")).split(",")
        return (*filter(None, names), *["all"] * getattr(given, f"mlir_print_ir_{when}_all"))

    dumps = Dumps(dumped("before"), dumped("after"), given.mlir_print_ir_tree_dir)
    return Options(arch=given.pto_arch, level=given.pto_level, generic_ir=given.mlir_print_op_generic, dumps=dumps)


def linx_release(name: str | None) -> "Release | None":
    if name is None:
        return None
    from ptoas.dialects.linx.releases import RELEASES

    if name not in RELEASES:
        refuse(f"--linx-isa takes one of {', '.join(RELEASES)}, not '{name}'")
    return RELEASES[name]


def compile_options(given: Namespace) -> Options:
    modes = [name for name in _SYNC_SWITCHES if getattr(given, name.replace("-", "_"))]
    if len(modes) > 1:
        refuse(f"--{modes[0]} and --{modes[1]} are mutually exclusive")
    if given.graph_sync_solver_event_id_max < 1:
        refuse("--graph-sync-solver-event-id-max must be at least 1")
    linx_release(given.linx_isa)
    linx = LinxOptions(given.linx_isa, given.linx_pes, not given.linx_no_last_use, given.dump_tile_liveness)
    options = basic_options(given)
    return options._replace(
        backend=given.pto_backend,
        insert_sync=bool(modes),
        sync_form=_SYNC_SWITCHES[modes[0]][0] if modes else "flags",
        event_ids=given.graph_sync_solver_event_id_max if given.enable_graph_sync_solver else options.event_ids,
        tune=given.optimisation == 2,
        compact_memory=given.plan_memory_impl == "compact",
        fixed_addresses=given.allow_fixed_addresses,
        infer_layout=not given.disable_infer_layout,
        op_fusion=given.enable_op_fusion,
        linx=linx,
    )
