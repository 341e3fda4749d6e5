"""One core: four PEs that run the same words, a block at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.linx.instructions import ScalarOp, ScalarStart, TileStart
from ptoas.dialects.linx.operations import ARGUMENT_REGISTERS, tile_operations
from ptoas.dialects.linx.releases import PE_COUNT, POOL_BYTES
from ptoas.dialects.linx.sizes import size_text
from ptoas.dialects.pto.target import Space
from ptoas.linx.blocks import Block, checked_blocks
from ptoas.linx.program import Program
from ptoas.sim.linx import products, transfers, vectors
from ptoas.sim.linx.addresses import AddressSpace
from ptoas.sim.linx.headers import Header, Work
from ptoas.sim.linx.scalars import WORD, ProcessingElement, signed
from ptoas.sim.linx.tiles import ConsumedError, Entry, Pool, Tile
from ptoas.sim.memory import Memory, RunError

STACK_BYTES = 16 << 20
_CALLER_BYTES = 4096
"""Above the arguments on the stack."""
_CALLER = -2
"""The return address of the entry."""

Handler = Callable[[Work], Tile | None]
_TRANSFERS: dict[str, Handler] = {
    "TLOAD": transfers.load,
    "TSTORE": transfers.store,
    "TSTORE.SPART": transfers.store,
    "TMOV": transfers.move,
}
_UNITS: dict[str, Handler] = {"CUBE": products.multiply, "TEPL": vectors.compute}


class Usage(NamedTuple):
    tile_blocks: int = 0
    local_peak: int = 0
    """In bytes, of the PE that needed most."""
    shared_peak: int = 0

    def __str__(self) -> str:
        peaks = f"{size_text(self.local_peak)} Local, {size_text(self.shared_peak)} Shared"
        return f"simulated {self.tile_blocks:,} tile blocks; peak pool use: {peaks}, of {size_text(POOL_BYTES)} each"


class Machine:
    def __init__(self, program: Program, locate: Callable[[int, str], Diagnostic] | None = None) -> None:
        """`locate` makes the error for a message about the word at an address."""
        self._program, self._locate = program, locate or program.diagnostic
        self._blocks = checked_blocks(program, list(program.words()))
        self._headers = {address: Header(block) for address, block in self._blocks.items()}
        self.space, self.usage = AddressSpace(), Usage()
        self.stacks = [
            Memory(f"the stack of PE{number}", Space.GM, np.zeros(STACK_BYTES, np.uint8)) for number in range(PE_COUNT)
        ]
        self.pes: list[ProcessingElement] = []
        self._shared: dict[int, Entry] = {}
        self._shared_pool = Pool("Shared", "the core")

    def call(self, entry: int, arguments: Sequence[int], progress: Callable[[int], None] | None = None) -> None:
        """Runs from an address until each PE returns. Code with no functions may also just end."""
        self.pes = [self._started(number, entry, arguments) for number in range(PE_COUNT)]
        self._shared, self._shared_pool = {}, Pool("Shared", "the core")
        running, count = self.pes, self.usage.tile_blocks
        with np.errstate(all="ignore"):
            while running := [pe for pe in running if pe.address != _CALLER]:
                # Those that are furthest behind go first, so PEs that part at a branch meet again after it.
                address = min(pe.address for pe in running)
                block, present = self._blocks[address], [pe for pe in running if pe.address == address]
                if isinstance(block.start, TileStart):
                    self._run_tile_block(block, block.start, present)
                    count += 1
                    if progress:
                        progress(count)
                    for pe in present:
                        self._go(pe, block, block.end)
                else:
                    for pe in present:
                        self._go(pe, block, self._run_scalar_block(block, block.start, pe))
        local_peak = max(self.usage.local_peak, *(pe.hands.pool.peak for pe in self.pes))
        self.usage = Usage(count, local_peak, max(self.usage.shared_peak, self._shared_pool.peak))

    def _started(self, number: int, entry: int, arguments: Sequence[int]) -> ProcessingElement:
        pe = ProcessingElement(number, self.space)
        on_stack = arguments[len(ARGUMENT_REGISTERS) :]
        top = self.space.base_of(self.stacks[number]) + STACK_BYTES - _CALLER_BYTES
        pointer = (top - WORD.itemsize * len(on_stack)) & -16
        pe.registers.update(zip(ARGUMENT_REGISTERS, map(signed, arguments), strict=False), sp=pointer, ra=_CALLER)
        for slot, argument in enumerate(on_stack):
            pe.store(pointer + WORD.itemsize * slot, signed(argument))
        pe.address = entry
        return pe

    def _go(self, pe: ProcessingElement, block: Block, address: int) -> None:
        if address == len(self._program.code) and not self._program.functions:
            address = _CALLER
        elif address != _CALLER and address not in self._blocks:
            raise CompileError(self._locate(block.address, f"this block goes on to {address:#x}, where none starts"))
        pe.address = address

    def _run_scalar_block(self, block: Block, start: ScalarStart, pe: ProcessingElement) -> int:
        """Gives the address of the next block."""
        pe.condition, pe.target = False, None
        for address, _, op in block.words:
            assert isinstance(op, ScalarOp)
            try:
                pe.execute(op)
            except RunError as error:
                raise CompileError(self._locate(address, f"{op.mnemonic} {error}")) from None
        if start.exit == "RET":
            if pe.target is None:
                raise CompileError(self._locate(block.address, "a RET block needs a c.setc.tgt"))
            return pe.target
        if isinstance(start.target, int) and (start.exit == "DIRECT" or pe.condition):
            return block.address + start.target
        return block.end

    def _run_tile_block(self, block: Block, start: TileStart, present: list[ProcessingElement]) -> None:
        header = self._headers[block.address]
        if not (active := [pe for pe in present if header.mask[pe.number] == "1"]):
            return
        try:
            handler = _TRANSFERS.get(start.operation) or _UNITS.get(tile_operations()[start.operation].unit)
            if handler is None:
                raise RunError("is not supported by the simulator")
            if header.shared_sources and len(active) != header.mask.count("1"):
                raise RunError("reads a Shared tile, but not all the PEs of its mask have come this way")
            if header.shared_result is not None and header.mask.count("1") > 1:
                raise RunError(f"has the mask {header.mask}, but one PE alone writes a Shared tile")
            numbers = [each.number for _, each in header.shared_sources]
            shared = [self._shared_pool.tile_of(self._shared.get(number), f"S{number}") for number in numbers]
            for pe in active:
                self._run_on(pe, start, header, handler, shared)
        except MemoryError:
            message = f"{start.operation} needs more memory than the simulator can get"
            raise CompileError(self._locate(block.address, message)) from None
        except RunError as error:
            diagnostic = self._locate(block.address, f"{start.operation} {error}")
            if isinstance(error, ConsumedError):
                note = self._locate(error.last_use, "the last use is here")._replace(severity="note")
                diagnostic = diagnostic._replace(notes=(*diagnostic.notes, note))
            raise CompileError(diagnostic) from None
        for address, each in header.shared_sources:
            if not each.keeps:
                self._shared_pool.free(self._shared[each.number], address)

    def _run_on(
        self, pe: ProcessingElement, start: TileStart, header: Header, handler: Handler, shared: list[Tile]
    ) -> None:
        hands = pe.hands
        entries = {name: hands.entry(name) for _, name, _ in header.local_sources}
        local = [hands.pool.tile_of(entries[name], name) for _, name, _ in header.local_sources]
        result = handler(Work(start.operation, start.dtype, header, self._program.release, pe, local, shared))
        # The destination is charged before the sources are returned.
        if result and header.hand:
            hands.push(header.hand, result)
        elif result and header.shared_result is not None:
            if older := self._shared.get(header.shared_result):
                self._shared_pool.free(older)
            self._shared[header.shared_result] = self._shared_pool.charge(result)
        kept = {name for _, name, keeps in header.local_sources if keeps}
        for address, name, _ in header.local_sources:
            if name not in kept and (entry := entries[name]):
                hands.pool.free(entry, address)
