"""Upstream's flags that select nothing here. Each is either ignored or refused, but never unknown."""

IGNORED_SWITCHES = (
    "dump-vfsim-unroll-test",
    "dump-vpto-ir",
    "emit-addptr-trace",
    "enable-bisheng-vec-misched",
    "enable-bufid-sync-debug",
    "enable-shape-inference",
    "enable-tile-op-expand",
    "enable-unroll-after-loop-fusion",
    "enable-vexpdif-fusion",
    "enable-vfsim-costmodel-optimization",
    "enable-vpto-soft-postupdate",
    "mlir-disable-threading",
    "plan-memory-order-by-size",
    "simt-fastmath",
    "vmi-prefer-lane-stride-narrowing",
    "vpto-disable-align-chain-verification",
    "vpto-print-ir",
)
"""They tune or trace stages that do not run, so they cannot change the output."""

IGNORED_VALUES: dict[str, tuple[str, ...]] = {
    "bisheng-vf-auto-sync": (),
    "cann-output-version": (),
    "pto-insert-sync-debug": (),
    "vpto-fix-vfsimt-size": (),
    "vpto-lowering-strategy": ("post-update", "no-post-update"),
    "vpto-scheduler": ("off", "analyze", "on"),
}
"""The same for flags with a value, and their choices if they have any."""

_SEE_DUMPS = "use --mlir-print-ir-after-all to see the IR"

REFUSED_SWITCHES = {
    "emit-vpto-llvm-ir": "use --emit-vpto, whose text upstream's ptoas can take on",
    "pto-print-seam-ir": _SEE_DUMPS,
}
"""They ask for what this compiler lacks, unless switched off. Each has its advice."""

REFUSED_VALUES = {"pto-seam-ir-file": _SEE_DUMPS}

NAMES = (*IGNORED_SWITCHES, *IGNORED_VALUES, *REFUSED_SWITCHES, *REFUSED_VALUES)
