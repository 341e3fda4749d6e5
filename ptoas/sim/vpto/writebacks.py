"""Copies out of acc, through the fixpipe."""

from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.attributes import KernelKind, ReluPreMode
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.pto.scale_words import IS_SIGNED
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, planned_alignment
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.vpto import cube_registers as registers
from ptoas.dialects.vpto import cube_words as words
from ptoas.dialects.vpto.raw_cube import RawWritebackOp
from ptoas.dialects.vpto.staging import SCALING_UNIT_BYTES
from ptoas.dialects.vpto.writeback_modes import QUANTISINGS, Destinations, Saturation, StoreLayout
from ptoas.dialects.vpto.writeback_syntax import LOOP3
from ptoas.dialects.vpto.writebacks import SPLIT_UNITS, MteL0cUbOp, WritebackOp, written_strip_width
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, Scalar, bits_of, numpy_dtype
from ptoas.sim.fixpipe import convert_accumulator
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import decode
from ptoas.sim.vpto.control import control, store_atomically
from ptoas.sim.vpto.cube_operands import operands, register, start_of
from ptoas.sim.vpto.strips import Strips

_ROW_BYTES = 4 * BOX_LINES
"""Of a strip of acc."""
_SCALES_UNIT = planned_alignment(Space.SCALING)

_Payload = Pointer | int | None
"""A table with a word for each column, or one word for all."""


class _Conversion(NamedTuple):
    mode: str
    scales: _Payload
    relu: ReluPreMode
    slopes: _Payload
    clip: Scalar
    saturation: Saturation | None


class _Placement(NamedTuple):
    m: int
    n: int
    src_stride: int
    dst_stride: int
    layout: StoreLayout | None
    splits_channels: bool
    row_step: int
    loop: tuple[int, ...]
    atomic: tuple[str, str] | None
    destinations: Destinations = Destinations.Single
    subblock: int = 0


@simulates(WritebackOp)
def _write_back(core: Core, op: WritebackOp) -> None:
    """`unit_flag` changes no value."""
    given, mode = operands(core, op), op.pre_quant_mode.data if op.pre_quant_mode else "no_convert"
    src, dst, saturation = given["source"], given["destination"], op.sat_mode.data if op.sat_mode else None
    if saturation is None and words.KEEPS_INFINITIES.of(control(core).ctrl):
        saturation = Saturation.NoSat
    scales, slopes = (_as_word(given.get(name)) for name in ("pre_quant", "pre_relu"))
    if isinstance(scales, int) and not dst.dtype.startswith("u"):
        scales |= IS_SIGNED.unit
    atomic = (op.atomic_type.data.dtype, op.atomic_op.data) if op.atomic_type and op.atomic_op else control(core).atomic
    placement = _Placement(
        given["m"],
        given["n"],
        given["src_stride"],
        given["dst_stride"],
        op.layout,
        bool(given.get("split")),
        given.get("loop0_src_stride", 1),
        tuple(given[name] for name in LOOP3) if LOOP3[0] in given else (1, 0, 0),
        atomic,
        op.dst_mode.data if isinstance(op, MteL0cUbOp) else Destinations.Single,
        given.get("sub_blockid", 0),
    )
    _copy(core, src, dst, _Conversion(mode, scales, op.relu, slopes, given.get("clip_value"), saturation), placement)


def _as_word(payload: Pointer | Scalar) -> _Payload:
    return payload if payload is None or isinstance(payload, Pointer) else int(np.float32(payload).view(np.uint32))


@simulates(RawWritebackOp)
def _write_back_raw(core: Core, op: RawWritebackOp) -> None:
    src, dst, xm, xt = core.get_values(op.operands)
    if dst.memory.space is Space.VEC and words.ROUTING.of(xt):
        raise RunError("sets bits that choose the vector core, whose meaning the specification does not give")
    layout = StoreLayout.Nz2dn if words.IS_NZ2DN.of(xt) else StoreLayout.Nz2nd if words.IS_NZ2ND.of(xt) else None
    placement = _Placement(
        words.ROWS.of(xm),
        words.COLS.of(xm),
        words.SRC_STRIDE.of(xt),
        words.DST_STRIDE.of(xm),
        layout,
        bool(words.SPLITS_CHANNELS.of(xt)),
        words.LOOP0_STRIDE.of(register(core, registers.SetChannelParaOp)) if layout is StoreLayout.Nz2dn else 1,
        tuple(field.of(register(core, registers.SetLoop3ParaOp)) for field in words.LOOP3) if layout else (1, 0, 0),
        control(core).atomic,
    )
    _copy(core, src, dst, _raw_conversion(core, xt, src.dtype, dst.dtype), placement)


def _raw_conversion(core: Core, xt: int, source: str, target: str) -> _Conversion:
    def table(address: int) -> Pointer:
        return Pointer(core.memory(Space.SCALING), address, "f32")

    code, relu_code = words.QUANT_HIGH.of(xt) << words.QUANT_LOW.width | words.QUANT_LOW.of(xt), words.RELU.of(xt)
    if code >= len(QUANTISINGS) or relu_code > list(ReluPreMode).index(ReluPreMode.VectorRelu):
        raise RunError(f"has a reserved mode: {code} for quantising, and {relu_code} for the ReLU")
    mode, relu = list(QUANTISINGS)[code], list(ReluPreMode)[relu_code]
    if (family(source), family(target)) != (QUANTISINGS[mode] if code else (family(source),) * 2):
        raise RunError(f"cannot turn {source} into {target} with the mode {mode}")
    scales: _Payload = register(core, registers.SetQuantPreOp) if mode.endswith("_scalar") else None
    if mode.endswith("_vec"):
        scales = table(words.SCALES_AT.of(register(core, registers.SetFpcOp)) * _SCALES_UNIT)
    slopes: _Payload = register(core, registers.SetReluAlphaOp) if relu is ReluPreMode.ScalarRelu else None
    if relu is ReluPreMode.VectorRelu:
        slopes = table(words.SLOPES_AT.of(register(core, registers.SetFpcOp)) * SCALING_UNIT_BYTES)
    clip = None
    if words.CLIPS.of(xt):
        clip = np.uint16(register(core, registers.SetFixClipReluOp) & 0xFFFF).view("i2" if is_integer(target) else "f2")
    saturation = Saturation.NoSat if words.KEEPS_INFINITIES.of(control(core).ctrl) else Saturation.Sat
    return _Conversion(mode, scales, relu, slopes, clip, saturation)


def _copy(core: Core, src: Pointer, dst: Pointer, conversion: _Conversion, placement: _Placement) -> None:
    m, n, (times, src_step, dst_step) = placement.m, placement.n, placement.loop
    if not (m and n):
        return
    start_of(src, "source", _ROW_BYTES)
    start_of(dst, "destination", BLOCK_BYTES)
    if family(src.dtype) not in ("f32", "i32"):
        raise RunError(f"reads {src.dtype}, but acc holds only f32 and i32")
    for turn in range(times):
        start = src._replace(offset=src.offset + turn * src_step * BLOCK_BYTES)
        strips = Strips(start, BOX_LINES, placement.row_step * BOX_LINES, placement.src_stride * BOX_LINES)
        values = _converted(core, strips.read(core, m, n), src.dtype, dst.dtype, conversion)
        parts = {placement.subblock: values}
        if placement.destinations in SPLIT_UNITS:
            name, unit = SPLIT_UNITS[placement.destinations]
            if (size := getattr(placement, name)) % unit:
                raise RunError(f"needs {name} to be a multiple of {unit} for {placement.destinations}, not {size}")
            parts = dict(enumerate(np.split(values, 2, axis="mn".index(name))))
        for subblock, part in parts.items():
            target = dst.moved(turn * dst_step)
            if dst.memory.space is Space.VEC:
                target = target._replace(
                    memory=core.launch.partner(core, KernelKind.Vector, subblock).memory(Space.VEC)
                )
            _place(core, target, part, placement)


def _words(core: Core, payload: _Payload, cols: int, dtype: str, unit: int) -> Array | None:
    if isinstance(payload, Pointer):
        start_of(payload, "table", unit)
        return core.load(payload._replace(dtype=dtype).region((1, cols), (0, 1)), dtype).astype(np.uint64)
    return None if payload is None else np.array([[payload]], np.uint64)


def _converted(core: Core, values: Array, source: str, target: str, conversion: _Conversion) -> Array:
    mode, saturation = conversion.mode, conversion.saturation
    if mode.startswith(("qf162", "deqs32")) or "hybrid" in mode:
        raise RunError(f"has the mode {mode}, whose arithmetic the specification does not give")
    cols, is_scaled = values.shape[1], mode.endswith(("_vec", "_scalar"))
    result = convert_accumulator(
        values,
        source,
        target,
        _words(core, conversion.scales if is_scaled else None, cols, "ui64", _SCALES_UNIT),
        relu=conversion.relu is ReluPreMode.NormalRelu,
        slopes=_words(core, conversion.slopes, cols, "ui32", SCALING_UNIT_BYTES),
        saturate=None if saturation is None else saturation is not Saturation.NoSat,
    )
    if saturation is Saturation.Sat and not is_integer(target) and target != "f32":
        result = np.where(np.isnan(decode(result, target)), 0, bits_of(result)).view(result.dtype)
    if conversion.clip is not None:
        result = np.minimum(result.astype(np.float64), conversion.clip).astype(numpy_dtype(target))
    return result


def _place(core: Core, dst: Pointer, values: Array, placement: _Placement) -> None:
    stride, item = placement.dst_stride, DTYPE_BYTES[dst.dtype]
    if placement.layout in (StoreLayout.Nz2nd, StoreLayout.Nz2dn):
        values = values.T if placement.layout is StoreLayout.Nz2dn else values
        strips = Strips(dst, values.shape[1], stride, 0)
    else:
        width = written_strip_width(dst.dtype, splits_channels=placement.splits_channels)
        strips = Strips(dst, width, width, stride)
    if placement.atomic is None or dst.memory.space is not Space.GM:
        strips.write(core, values)
        return
    if DTYPE_BYTES[placement.atomic[0]] != item:
        raise RunError(f"writes {dst.dtype}, but its atomic type is {placement.atomic[0]}")
    for region, part in strips.pieces(*values.shape):
        store_atomically(core, region, values[:, part].reshape(region.shape), *placement.atomic)
