"""The back end's steps, in their order."""

import re

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.linx.releases import DEFAULT_RELEASE, HAND_DEPTH, HANDS, POOL_BYTES, RELEASES
from ptoas.dialects.linx.sizes import size_text
from ptoas.dialects.pto.base import functions
from ptoas.lowering.layouts import view_layouts
from ptoas.lowering.linx.allocation import Allocator, coalesce
from ptoas.lowering.linx.builder import Builder
from ptoas.lowering.linx.emission import Emitter
from ptoas.lowering.linx.functions import lower_function
from ptoas.lowering.linx.headers import FILLER, Target
from ptoas.lowering.linx.listing import Listing
from ptoas.lowering.linx.liveness import drawing, mark_last_uses
from ptoas.lowering.linx.naming import name_tiles
from ptoas.lowering.linx.program import Program
from ptoas.lowering.linx.replay import Overflow, replay
from ptoas.lowering.linx.templates import asked_last_uses

_ALL_FILLERS = len(HANDS) * HAND_DEPTH * FILLER.size
_ATTEMPTS = (
    (False, POOL_BYTES),
    (True, POOL_BYTES),
    (True, POOL_BYTES - _ALL_FILLERS),
    (True, POOL_BYTES * 3 // 4 - _ALL_FILLERS),
    (True, 0),
)
"""Whether unread tiles are freed, and the bytes for live ones. Less leaves room for fillers, and then for a copy."""


def compile_module(
    ctx: Context,
    module: ModuleOp,
    only: FuncOp | None,
    *,
    release: str | None,
    pes: int,
    marks_last_uses: bool,
    draws_liveness: bool,
) -> Listing:
    target, layouts = Target(RELEASES[release] if release else DEFAULT_RELEASE, pes), view_layouts(module)
    lines: list[tuple[str, Operation | None]] = [(f".isa {target.release.name}", None), (".text", None)]
    kernels, drawings = [only] if only else [each for each in functions(module) if not each.is_declaration], []
    for number, function in enumerate(kernels):
        if not re.fullmatch(r"[A-Za-z_][\w.$]*", name := function.sym_name.data, re.ASCII):
            raise op_error(function, "has a name that is no label in Linx assembly")
        program, drawn = _allocate(ctx, function, lower_function(function, target, layouts), draws=draws_liveness)
        if not (marks_last_uses and target.release.has_last_use):
            _keep_all(ctx, program)
        drawings.append(drawn)
        lines += (("", None), (f".globl {name}", function), (f"{name}:", function))
        lines += Emitter(program, function, f".L{number}_").lines()
    text, origins = "".join(f"{line}\n" for line, _ in lines), tuple(origin for _, origin in lines)
    return Listing(text, origins, module, target.release.name, "".join(drawings))


def _allocate(ctx: Context, function: FuncOp, lowered: Builder, *, draws: bool) -> tuple[Program, str]:
    """The cheapest attempt that the replay finds within the pools, and its drawing."""
    for releases, budget in _ATTEMPTS:
        program = Program(lowered.body, lowered.origins, lowered.target)
        coalesce(program)
        drawn = drawing(program, function.sym_name.data) if draws else ""
        allocator = Allocator(program, budget)
        allocator.run(releases=releases)
        name_tiles(program)
        mark_last_uses(program)
        for step in program.steps():
            if step.kind == "template":
                step.last_uses = frozenset(asked_last_uses(step))
        if (overflow := replay(program)) is None:
            for remark in dict.fromkeys(allocator.remarks):
                report(ctx, remark)
            return program, drawn
        if overflow.is_shared:
            break
    assert overflow
    raise op_error(overflow.step.origin, _needs(overflow))


def _keep_all(ctx: Context, program: Program) -> None:
    for step in program.steps():
        step.last_uses = frozenset()
    if overflow := replay(program):
        origin = overflow.step.origin
        report(
            ctx,
            about(origin, "warning", f"'{origin.name}' op {_needs(overflow)}, as no source is marked as a last use"),
        )


def _needs(overflow: Overflow) -> str:
    pool = "Shared" if overflow.is_shared else "Local"
    return f"may need {size_text(overflow.size)} of the {size_text(POOL_BYTES)} {pool} pool"
