"""Copies and fills windows of vec tiles with the vector unit. All of it goes inside a vector scope."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import i16, i32
from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.pto.types import pointer_of
from ptoas.dialects.vpto.types import AlignType, VRegType, lanes_of, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.windows import Window, is_multiple

State = Sequence[SSAValue]
"""The carried bytes and the pointer of an unaligned stream. An aligned one has none."""


class Rows(NamedTuple):
    """Rows that go through registers, from first element to last."""

    builder: Builder
    start: SSAValue
    pitch: int
    """In elements."""
    is_aligned: bool
    block_stride: int = 1
    """The blocks from one of a row's 32-byte blocks to the next."""

    def _offset(self, row: Int, col: Int | int) -> Int:
        return row * self.pitch + col * self.block_stride

    def _blocks(self) -> tuple[SSAValue, SSAValue]:
        return self.builder.constant(self.block_stride, i16), self.builder.constant(0, i16)

    def begin_reading(self, row: Int) -> State:
        if self.is_aligned:
            return []
        pointer = self.builder.moved(self.start, self._offset(row, 0))
        return [self.builder.value("vldas", pointer, result=AlignType()), pointer]

    def read(self, state: State, row: Int, col: Int, mask: SSAValue | None) -> tuple[SSAValue, State]:
        builder, register = self.builder, VRegType.of(pointer_of(self.start).dtype)
        if state:
            (carried, pointer), step = state, builder.index(register.data.lanes).to()
            value, *after = builder.emit(
                "vldus", pointer, carried, step, results=[register, carried.type, pointer.type]
            )
            return value, after
        if self.block_stride == 1:
            return registers.load(builder, self.start, self._offset(row, col)), []
        pointer = builder.moved(self.start, self._offset(row, col))
        return builder.value("vsldb", pointer, *self._blocks(), mask, result=register), []

    def begin_writing(self, row: Int) -> State:
        if self.is_aligned:
            return []
        carried = self.builder.value("init_align", result=AlignType())
        return [carried, self.builder.moved(self.start, self._offset(row, 0))]

    def write(self, state: State, value: SSAValue, row: Int, col: Int, count: Int, mask: SSAValue | None) -> State:
        """An unaligned stream goes by the count, and an aligned one by the mask."""
        builder = self.builder
        if state:
            carried, pointer = state
            return builder.emit("vstus", carried, count.to(i32), value, pointer, results=[carried.type, pointer.type])
        assert mask is not None
        if self.block_stride == 1:
            registers.store(builder, value, self.start, self._offset(row, col), mask)
        else:
            builder.emit("vsstb", value, builder.moved(self.start, self._offset(row, col)), *self._blocks(), mask)
        return []

    def end_writing(self, state: State) -> None:
        if state:
            self.builder.emit("vstas", *state, self.builder.constant(0, i32))


def _rows(window: Window, word: str, count: Int, pitch: int, block_stride: int = 1) -> Rows:
    """`pitch` is in bytes."""
    is_aligned = window.starts_block and (pitch % BLOCK_BYTES == 0 or count.known == 1)
    return Rows(window.builder, window.pointer(word), pitch // DTYPE_BYTES[word], is_aligned, block_stride)


def _has_rows(window: Window) -> bool:
    """Whether a row is contiguous, or whole blocks at one distance."""
    width = window.type.box[1]
    is_blocks = window.type.is_nz and width * window.type.element_bytes == BLOCK_BYTES
    return window.has_plain_rows or (is_blocks and is_multiple(window.col, width) and window.starts_block)


def _rows_of(window: Window, word: str) -> Rows:
    down, along = window.type.byte_strides
    return _rows(window, word, window.rows, down, along // window.type.element_bytes)


def copy_window(src: Window, dst: Window, *, backwards: bool = False) -> None:
    """The two have one shape. It loads each register before it stores it. Only plain rows can go `backwards`."""
    word, same_boxes = src.word, (src.type.box, src.type.slayout) == (dst.type.box, dst.type.slayout)
    if same_boxes and src.type.blayout is dst.type.blayout and src.is_lines and dst.is_lines:
        size = DTYPE_BYTES[word]
        (runs, src_pitch, length), dst_pitch = src.lines(size), dst.lines(size).pitch
        if (length.known or 0) * size == src_pitch == dst_pitch:
            runs, length = src.builder.index(1), length * runs
        rows = _rows(src, word, runs, src_pitch), _rows(dst, word, runs, dst_pitch)
        _copy_rows(*rows, runs, length, backwards)
        return
    ways = [(src, dst), (src.transposed(), dst.transposed())]
    if way := next((way for way in ways if all(map(_has_rows, way))), None):
        src, dst = way
        _copy_rows(_rows_of(src, word), _rows_of(dst, word), src.rows, _in_words(src, word), backwards)
    else:
        _copy_elements(src, dst)


def _in_words(window: Window, word: str) -> Int:
    return window.cols * (window.type.element_bytes // DTYPE_BYTES[word])


def _copy_rows(src: Rows, dst: Rows, rows: Int, length: Int, backwards: bool) -> None:
    builder, word = src.builder, pointer_of(src.start).dtype
    lanes, is_masked = lanes_of(word), dst.is_aligned or src.block_stride > 1
    is_even = is_multiple(length, lanes)
    has_one_mask = is_even or (length.known is not None and length.known < lanes)
    mask = registers.first_lanes(builder, lanes if is_even else length, word) if is_masked and has_one_mask else None
    with builder.loop(rows) as row:
        line = rows - 1 - row.counter if backwards else row.counter
        reading, writing = src.begin_reading(line), dst.begin_writing(line)
        split = len(reading)
        with builder.loop(length, lanes, carried=[*reading, *writing]) as col:
            # A stream only goes forwards.
            at = (length - 1) // lanes * lanes - col.counter if backwards and not col.carried else col.counter
            left = builder.index(lanes) if is_even else length - at
            if is_masked and not has_one_mask:
                mask = registers.first_lanes(builder, left, word)
            value, reading = src.read(col.carried[:split], line, at, mask)
            count = left if dst.is_aligned else left.at_most(lanes)
            col.carried = [*reading, *dst.write(col.carried[split:], value, line, at, count, mask)]
        dst.end_writing(col.carried[split:])


def _copy_elements(src: Window, dst: Window) -> None:
    """For layouts that have no run of bytes in common."""
    builder, word = src.builder, src.word
    size, mask = DTYPE_BYTES[word], registers.all_lanes(builder, word)
    with builder.loop(src.rows) as row, builder.loop(src.cols) as col:
        source, target = (window.pointer(word, row.counter, col.counter) for window in (src, dst))
        for part in range(src.type.element_bytes // size):
            value = registers.load(builder, source, part, f"BRC_B{8 * size}")
            registers.store(builder, value, target, part, mask, f"1PT_B{8 * size}")


def fill_window(window: Window, value: SSAValue) -> None:
    """`value` is a register with the element in every lane."""
    if window.is_empty:
        return
    builder, word = window.builder, vreg_of(value).dtype
    plain = next((way for way in (window, window.transposed()) if way.has_plain_rows), None)
    if plain is not None and (whole := _rows_of(plain._replace(col=builder.index(0)), word)).is_aligned:
        _fill_rows(whole, plain, value)
        return
    mask = registers.all_lanes(builder, word)
    with builder.loop(window.rows) as row, builder.loop(window.cols) as col:
        target = window.pointer(word, row.counter, col.counter)
        registers.store(builder, value, target, 0, mask, f"1PT_B{8 * DTYPE_BYTES[word]}")


def _fill_rows(whole: Rows, window: Window, value: SSAValue) -> None:
    """Each store starts a block, so the first one's mask leaves out what lies before the window."""
    builder, word = window.builder, vreg_of(value).dtype
    block, rows, first, end = BLOCK_BYTES // DTYPE_BYTES[word], window.rows, window.col, window.col + window.cols
    if first.known == 0 and end.known == whole.pitch:
        rows, end = builder.index(1), rows * end
    starts_block = is_multiple(first, block)
    with builder.loop(end, lanes_of(word), first if starts_block else first // block * block) as col:
        mask = registers.first_lanes(builder, end - col.counter, word)
        if not starts_block:
            mask = builder.value("pnot", registers.first_lanes(builder, (first - col.counter).at_least(0), word), mask)
        with builder.loop(rows) as row:
            registers.store(builder, value, whole.start, row.counter * whole.pitch + col.counter, mask)
