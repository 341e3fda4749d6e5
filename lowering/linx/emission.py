"""Writes an allocated function as block assembly."""

import re
from collections.abc import Iterator

from xdsl.ir import Operation

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.linx.operations import ARGUMENT_REGISTERS, THREAD_ID
from ptoas.dialects.linx.releases import HANDS
from ptoas.dialects.linx.sizes import size_text
from ptoas.dialects.pto.target import round_up
from ptoas.lowering.linx.builder import signed
from ptoas.lowering.linx.program import BasicBlock, Program, Register, Scalar, Slot, Step
from ptoas.lowering.linx.registers import CALLEE_SAVED, SCRATCH, allocate_registers
from ptoas.lowering.linx.templates import expand_template, source_names

_IMMEDIATES = 1 << 12
_FRAME_ALIGNMENT = 128
_WORD = 8

Line = tuple[str, Operation]


class Emitter:
    """The frame holds, from sp up: the caller's sp, saved registers, spilled scalars, and tiles."""

    def __init__(self, program: Program, function: Operation, label_stem: str) -> None:
        self._program, self._origin, self._stem = program, function, label_stem
        self._homes = allocate_registers(program)
        used = set(self._homes.values())
        self._saved = [name for name in CALLEE_SAVED if name in used]
        words = len(self._saved) + max((home + 1 for home in used if isinstance(home, int)), default=0)
        self._has_frame = bool(words or program.tile_area)
        self._tile_area = round_up((1 + words) * _WORD, _FRAME_ALIGNMENT)
        self._lines: list[Line] = []
        self._in_scalar_block = False
        self._free: Iterator[str] = iter(SCRATCH)

    def lines(self) -> list[Line]:
        self._prologue()
        blocks = self._program.blocks
        for block in blocks:
            if block.number:
                self._lines.append((f"{self._label(block)}:", block.steps[0].origin))
                self._in_scalar_block = False
            for step in block.steps:
                self._origin, self._free = step.origin, iter(SCRATCH)
                self._step(step, block)
        named = {text.rpartition(" ")[2] + ":" for text, _ in self._lines if text.startswith("  BSTART.STD")}
        return [line for line in self._lines if not line[0].startswith(self._stem) or line[0] in named]

    def _label(self, block: BasicBlock) -> str:
        return f"{self._stem}{block.number}"

    def _start(self, text: str, *, is_scalar: bool = False) -> None:
        self._lines.append((f"  {text}", self._origin))
        self._in_scalar_block = is_scalar

    def _word(self, text: str) -> None:
        self._lines.append((f"    {text}", self._origin))

    def _scalar(self, text: str) -> None:
        if not self._in_scalar_block:
            self._start("C.BSTART.STD FALL", is_scalar=True)
        self._word(text)

    def _pe_index(self, register: str) -> None:
        self._start("BSTART.SYS FALL")
        self._word(f"ssrget {THREAD_ID:#x}, ->{register}")

    def _prologue(self) -> None:
        caller_sp = "sp"
        if self._has_frame:
            caller_sp, size = "x3", self._tile_area + self._program.tile_area
            self._constant(size, "x0")
            # All PEs run the scalar code, whatever the mask. They may start with one sp, and each needs a frame.
            self._pe_index("x1")
            self._scalar("addi x1, 1, ->x1")
            self._scalar("mul x0, x1, ->x0")
            self._scalar("addi sp, 0, ->x3")
            self._scalar("sub sp, x0, ->sp")
            for word, name in enumerate(("x3", *self._saved)):
                self._scalar(f"sdi {name}, [sp, {word}]")
        for word, parameter in enumerate(self._program.parameters[len(ARGUMENT_REGISTERS) :]):
            if parameter in self._homes:
                self._scalar(f"ldi [{caller_sp}, {word}], ->{self._target(parameter)}")
                self._keep(parameter)

    def _epilogue(self) -> None:
        self._start("C.BSTART.STD RET", is_scalar=True)
        for word, name in reversed(list(enumerate(("sp", *self._saved)))) if self._has_frame else ():
            self._scalar(f"ldi [sp, {word}], ->{name}")
        self._scalar("c.setc.tgt ra")
        self._start("C.BSTOP")

    def _constant(self, value: int, register: str) -> None:
        value = signed(value)
        high, low = divmod(value, _IMMEDIATES)
        if abs(value) < _IMMEDIATES:
            self._scalar(f"{'subi' if value < 0 else 'addi'} zero, {abs(value)}, ->{register}")
            return
        if value == signed(value, 32):
            self._scalar(f"lui {high}, ->{register}")
        else:
            self._constant(high, register)
            self._scalar(f"slli {register}, 12, ->{register}")
        if low:
            self._scalar(f"addi {register}, {low}, ->{register}")

    def _read(self, scalar: Scalar, into: str | None = None) -> str:
        """The register that holds it, by way of `into` or a scratch register if it has none."""
        home = self._homes[scalar] if isinstance(scalar, Register) else "zero" if scalar == 0 else None
        if isinstance(home, str):
            return home
        register = into or next(self._free, None)
        if register is None:
            raise op_error(self._origin, f"has more than {len(SCRATCH)} scalars that are constant or spilled")
        if home is not None:
            self._scalar(f"ldi [sp, {1 + len(self._saved) + home}], ->{register}")
        elif isinstance(scalar, Slot):
            self._constant(self._tile_area + scalar.offset, register)
            self._scalar(f"add sp, {register}, ->{register}")
        elif isinstance(scalar, int):
            self._constant(scalar, register)
        return register

    def _target(self, result: Register) -> str:
        return home if isinstance(home := self._homes[result], str) else SCRATCH[0]

    def _keep(self, result: Register) -> None:
        if isinstance(home := self._homes[result], int):
            self._scalar(f"sdi {SCRATCH[0]}, [sp, {1 + len(self._saved) + home}]")

    def _step(self, step: Step, block: BasicBlock) -> None:
        if isinstance(step.result, Register):
            self._compute(step, self._target(step.result))
            self._keep(step.result)
        elif step.kind == "tile":
            self._tile_block(step)
        elif step.kind == "template":
            text = expand_template(step, [self._read(each) for each in step.scalars], self._program.target.release)
            for line in filter(None, map(str.strip, text.split("\n"))):
                (self._start if re.match(r"(C\.)?BSTART", line) else self._word)(line)
            self._in_scalar_block = False
        elif step.kind == "branch":
            self._branch(step, block)
        elif step.kind == "jump" and block.successors[0].number != block.number + 1:
            self._start(f"BSTART.STD DIRECT, {self._label(block.successors[0])}")
        elif step.kind == "return":
            self._epilogue()

    def _compute(self, step: Step, result: str) -> None:
        if step.kind == "pe":
            self._pe_index(result)
        elif step.kind == "move":
            if (source := self._read(step.scalars[0], result)) != result:
                self._scalar(f"addi {source}, 0, ->{result}")
        else:
            (mnemonic,), (lhs, rhs) = step.text, step.scalars
            if mnemonic in ("add", "sub") and isinstance(rhs, int) and 0 <= rhs < _IMMEDIATES:
                mnemonic += "i"
            left, right = self._read(lhs), rhs if mnemonic.endswith("i") else self._read(rhs)
            self._scalar(f"{mnemonic} {left}, {right}, ->{result}")

    def _branch(self, step: Step, block: BasicBlock) -> None:
        """The block for true comes next, so the branch is on the opposite relation."""
        (relation,), otherwise = step.text, block.successors[1]
        opposite = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt"}[relation[:2]] + relation[2:]
        self._start(f"BSTART.STD COND, {self._label(otherwise)}", is_scalar=True)
        self._scalar(f"setc.{opposite} {', '.join(map(self._read, step.scalars))}")
        self._in_scalar_block = False

    def _tile_block(self, step: Step) -> None:
        sizes = [each if isinstance(each, int) else self._read(each) for each in step.scalars[: step.dimensions]]
        registers = [self._read(each) for each in step.scalars[step.dimensions :]]
        self._start(step.text[0])
        for text in step.text[1:]:
            self._word(text)
        for slot, size in enumerate(sizes):
            short = f"B.DIM {size}, 0" if isinstance(size, str) else f"C.B.DIMI {size}" if size < 256 else None
            self._word(f"{short or f'B.DIM zero, {size}'}, ->lb{slot}")
        for text in self._bindings(step):
            self._word(text)
        if registers:
            self._word(f"B.IOR [{','.join(registers)}],[]")

    def _bindings(self, step: Step) -> Iterator[str]:
        target, result = self._program.target, step.tile_result
        mask = f"mask={target.mask(writes_shared=bool(result and result.form.is_shared))}"
        suffix, local = "" if target.release.old_layout else ".reuse", []
        for tile, name in zip(step.tiles, source_names(step), strict=True):
            marked = name if tile in step.last_uses else name + suffix
            if tile.form.is_shared:
                yield f"B.IOS {marked}, {mask}"
            else:
                local.append(marked)
        if result and result.form.is_shared:
            yield f"B.IOS {mask}, ->S{result.place}<{size_text(result.form.size)}>"
            return
        while len(local) > 2:
            yield f"B.IOT {local.pop(0)}, {local.pop(0)}, {mask}"
        if local or result:
            arrow = [f"->{HANDS[result.place]}<{size_text(result.form.size)}>"] if result else []
            yield "B.IOT " + ", ".join([*local, mask, "last", *arrow])
