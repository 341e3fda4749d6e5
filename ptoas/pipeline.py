"""One compile: parse, verify, run the passes, emit."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import CompileError, Diagnostic, op_error
from ptoas.dialects.pto.allocations import AllocOp, TAssignOp
from ptoas.dialects.pto.base import TARGET_ARCH, functions
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import A5_DEVICES, Arch
from ptoas.dialects.verify import verify_module
from ptoas.lowering.layouts import InferLayout
from ptoas.lowering.memory.addresses import CheckAddresses
from ptoas.lowering.memory.bounds import CheckBounds
from ptoas.lowering.memory.fillpad import InferFillPad
from ptoas.lowering.memory.overlaps import CheckOverlaps
from ptoas.lowering.modules import FlattenModules, asked_backend
from ptoas.lowering.normalise import Normalise
from ptoas.lowering.proof.prove import ProveSync
from ptoas.lowering.queues import LowerQueues
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.structure import StructureControlFlow, require_structured
from ptoas.lowering.sync.inserter import SyncInserter
from ptoas.lowering.sync.tail import HonourTailHint
from ptoas.options import LinxOptions, Options
from ptoas.text.parser import parse_module
from ptoas.text.printer import print_module
from ptoas.text.source import Source

if TYPE_CHECKING:
    from ptoas.lowering.linx.listing import Listing

_ARCH_OR_COMMENT = re.compile(r'//[^\n]*|"?pto\.(target_arch|device-spec)"?\s*=\s*"([^"\n]*)"')

_NO_OBJECT = (
    "the VPTO back end cannot write a device object, which takes the vendor's closed compiler; "
    "add --emit-vpto, and give that text to upstream's ptoas"
)

_NOT_LINX = "the --linx flags and --dump-tile-liveness require --pto-backend=linx"
_NO_PIPES = "Linx has no pipes to check or to follow; `ptoas run` is what runs its words"

DumpSink = Callable[[str, str], None]
"""Takes a dump's file name and its text."""


class Output(NamedTuple):
    content: str | bytes
    suffix: str
    """The usual one for its file."""


class Compilation:
    def __init__(self, source: Source, options: Options, dump: DumpSink | None = None) -> None:
        self.source, self._options, self._dump_sink = source, options, dump
        # The parser needs the arch, so it is read from the raw text.
        self._ctx = PTOContext(Arch.named(options.arch or _arch_in(source.text)))
        self.diagnostics = self._ctx.diagnostics
        """Warnings and remarks, which a failed run has too."""
        self.backend: str | None = options.backend
        """The back end that the options name or, once it is lowered, the module."""
        self._plans_every_tile = False

    def read(self) -> ModuleOp:
        return parse_module(self._ctx, self.source)

    def verified(self) -> ModuleOp:
        """The IR before the first pass. Raises `CompileError`."""
        module = self.read()
        module.attributes[TARGET_ARCH] = StringAttr(self._ctx.arch.value)
        self.diagnostics += verify_module(module)
        return module

    def lower(self, *, is_proved: bool = True) -> ModuleOp:
        """The IR after the last pass, or before the proof for a caller that makes its own. Raises `CompileError`."""
        options, module = self._options, self.verified()
        self.backend = options.backend or (asked_backend(module) if options.passes is None else None)
        if options.linx != LinxOptions() and self.backend != "linx":
            raise CompileError(Diagnostic("error", _NOT_LINX))
        self._warn_of_unknown_dumps()
        automatic: tuple[str, ...] = ()
        for number, each in enumerate(self._passes(module, is_proved)):
            if isinstance(each, SyncInserter):
                automatic += tuple(it.sym_name.data for it in functions(module) if not is_synchronised_by_hand(it))
            self._apply(ProveSync(automatic) if isinstance(each, ProveSync) else each, number, module)
        return module

    def linx_listing(self, module: ModuleOp, only: FuncOp | None = None) -> "Listing":
        """Of what `lower` gave, or of one of its functions. Raises `CompileError`."""
        from ptoas.lowering.linx.compile import compile_module

        listing = compile_module(self._ctx, module, only, **self._options.linx._asdict())
        if listing.liveness and self._dump_sink:
            self._dump_sink("tile-liveness.txt", listing.liveness)
        return listing

    def run(self) -> str:
        """The output text. Raises `CompileError`."""
        content, _ = self.output()
        assert isinstance(content, str)
        return content

    def output(self, *, prefers_object: bool = False) -> Output:
        """An object if that is preferred and the back end makes one, and otherwise text. Raises `CompileError`."""
        module = self.lower()
        if self._options.emit_vpto:
            return Output(self._vpto_text(module), ".vpto")
        if self._options.emit_ir:
            return Output(print_module(module, generic=self._options.generic_ir), ".pto")
        if self.backend == "linx":
            return self._linx_output(module, prefers_object)
        return Output(self._cpp_text(module), ".cpp")

    def _linx_output(self, module: ModuleOp, as_object: bool) -> Output:
        from ptoas.linx.compiled import assembled
        from ptoas.linx.elf import write_object

        listing = self.linx_listing(module)
        program = assembled(listing)  # For text too, since nothing else checks inline assembly.
        return Output(write_object(program), ".o") if as_object else Output(listing.text, ".s")

    def _vpto_text(self, module: ModuleOp) -> str:
        from ptoas.lowering.vpto.container import as_container

        if self.backend != "vpto":
            raise CompileError(Diagnostic("error", "--emit-vpto requires --pto-backend=vpto"))
        if assembly := next((op for op in module.walk() if op.dialect_name() == "linx"), None):
            raise op_error(assembly, "is not supported by the VPTO back end")
        return print_module(as_container(module), generic=self._options.generic_ir)

    def _cpp_text(self, module: ModuleOp) -> str:
        from ptoas.lowering.emitc.functions import emit_cpp

        options = self._options
        if self.backend == "vpto":
            raise CompileError(Diagnostic("error", _NO_OBJECT))
        if instruction := self._ctx.first_vpto_op(module):
            raise op_error(instruction, "is VPTO, which has no C++; compile with --pto-backend=vpto --emit-vpto")
        return emit_cpp(self._ctx, module, marks_last_uses=options.op_fusion, is_planned=self._plans_every_tile)

    def _apply(self, each: ModulePass, number: int, module: ModuleOp) -> None:
        options, stem = self._options, f"{number:02}_{each.name}"
        self._dump(module, stem, "Before", options.dumps.before)
        if options.passes is not None and not isinstance(each, FlattenModules | StructureControlFlow):
            require_structured(module)
        each.apply(self._ctx, module)
        self._dump(module, stem, "After", options.dumps.after)

    def _passes(self, module: ModuleOp, is_proved: bool) -> list[ModulePass]:
        options = self._options
        if options.passes is not None:
            from ptoas.passes import named_passes

            return [each for each in named_passes(options.passes) if is_proved or not isinstance(each, ProveSync)]
        self._check_arch()
        if self.backend == "linx":
            if not is_proved:
                raise CompileError(Diagnostic("error", _NO_PIPES))
            # Tiles have no addresses there, and blocks commit in order: there is nothing to plan or to synchronise.
            return [FlattenModules(self.backend), StructureControlFlow(), Simplify()]
        passes = list(self._passes_before_proof(module))
        if is_proved and options.insert_sync:
            passes.append(ProveSync())
        if is_proved and self.backend == "vpto" and options.expand:
            from ptoas.lowering.vpto.passes import usual_passes

            passes += usual_passes(options.op_fusion)
        return passes

    def _check_arch(self) -> None:
        options = self._options
        for wanted, flag in (
            (self.backend == "vpto", "the VPTO back end"),
            (options.op_fusion, "--enable-op-fusion"),
            (options.insert_sync and options.sync_form == "bufid", "--enable-bufid_sync"),
        ):
            if wanted and self._ctx.arch is not Arch.A5:
                raise CompileError(Diagnostic("error", f"{flag} requires --pto-arch=a5"))

    def _passes_before_proof(self, module: ModuleOp) -> Iterator[ModulePass]:
        options = self._options
        yield from (FlattenModules(options.backend), StructureControlFlow())
        if self._ctx.has_vpto:
            from ptoas.lowering.vpto.passes import FOR_HAND_WRITTEN

            yield from (each() for each in FOR_HAND_WRITTEN)
        level = options.level or ("level3" if not options.fixed_addresses and _gives_addresses(module) else "level2")
        is_planned = level != "level3"
        self._plans_every_tile = is_planned and not options.fixed_addresses
        given: Literal["some", "none"] = "some" if options.fixed_addresses else "none"
        yield CheckAddresses(given if is_planned else "all", options.insert_sync)
        yield from (Simplify(), CheckBounds())
        if options.infer_layout:
            yield InferLayout()
        yield Normalise()
        if is_planned:
            from ptoas.lowering.memory.plan import PlanMemory

            yield PlanMemory(options.compact_memory, options.insert_sync)
        yield LowerQueues()
        if not is_planned:
            from ptoas.lowering.memory.scratch import PlaceScratch

            yield PlaceScratch(options.insert_sync)
        yield CheckOverlaps()
        if options.tune:
            if not options.insert_sync or options.sync_form != "flags":
                raise CompileError(Diagnostic("error", "-O2 requires --enable-insert-sync"))
            from ptoas.lowering.schedule.tune import Tune

            yield Tune(options.event_ids)
        yield InferFillPad(for_library=self.backend != "vpto")
        if options.insert_sync:
            yield from (_sync_inserter(options), HonourTailHint())

    def _warn_of_unknown_dumps(self) -> None:
        for name in dict.fromkeys(self._options.dumps.before + self._options.dumps.after):
            from ptoas.passes import no_such_pass, pass_named

            if name != "all" and pass_named(name) is None:
                self.diagnostics.append(Diagnostic("warning", f"nothing to dump: {no_such_pass(name)}"))

    def _dump(self, module: ModuleOp, stem: str, when: str, wanted: tuple[str, ...]) -> None:
        name = stem.partition("_")[2]
        if (dump := self._dump_sink) and ("all" in wanted or name in wanted):
            text = print_module(module, generic=self._options.generic_ir)
            dump(f"{stem}{'.before' * (when == 'Before')}.mlir", f"// -----// IR Dump {when} {name} //----- //\n{text}")


def _sync_inserter(options: Options) -> SyncInserter:
    if options.sync_form == "bufid":
        from ptoas.lowering.sync.bufid import InsertBufIdSync

        return InsertBufIdSync()
    if options.sync_form == "barriers":
        from ptoas.lowering.sync.barriers import InsertBarriers

        return InsertBarriers()
    from ptoas.lowering.sync.insert import InsertSync

    return InsertSync(options.event_ids)


def _gives_addresses(module: ModuleOp) -> bool:
    return any(
        (isinstance(op, AllocOp) and op.addr)
        or (isinstance(op, ReserveBufferOp) and op.base)
        or isinstance(op, TAssignOp)
        for op in module.walk()
    )


def _arch_in(text: str) -> str:
    """The first `pto.target_arch` or, lacking one, the arch of the device that `pto.device-spec` names."""
    is_a5_device = False
    for key, value in (match.groups() for match in _ARCH_OR_COMMENT.finditer(text)):
        if key == "target_arch":
            return value
        is_a5_device |= key is not None and value.startswith(A5_DEVICES)
    return Arch.A5 if is_a5_device else Arch.A3
