"""Between text and bytecode. Both ways verify the module."""

from collections.abc import Callable, Mapping
from io import StringIO

from xdsl.dialects.builtin import AnyFloat, ModuleOp, StringAttr
from xdsl.ir import Operation

from ptoas.bytecode import BytecodeError
from ptoas.bytecode.decoder import build_module
from ptoas.bytecode.encoder import encode
from ptoas.bytecode.records import read_records
from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import CompileError, Position
from ptoas.dialects.pto.base import TARGET_ARCH
from ptoas.dialects.pto.target import A5_DEVICES, Arch
from ptoas.dialects.verify import verify_module
from ptoas.text.parser import parse_module
from ptoas.text.printer import PTOPrinter
from ptoas.text.source import Source


def to_bytecode(source: Source, *, allow_generic: bool = False, debug_info: bool = False) -> bytes:
    """Raises `CompileError`."""
    module = _valid_module(lambda ctx: parse_module(ctx, source))
    return encode(module, allow_generic=allow_generic, debug_info=debug_info)


def to_text(data: bytes, *, generic: bool = False, locations: bool = False, float_bits: bool = False) -> str:
    """Raises `BytecodeError`. The lines are the same with or without `locations` and `float_bits`."""
    records = read_records(data)
    origins: dict[Operation, Position] = {}

    def build(ctx: PTOContext) -> ModuleOp:
        decoded = build_module(ctx, records)
        origins.update(decoded.origins)
        return decoded.module

    try:
        module = _valid_module(build)
    except CompileError as error:
        offset = position.line if (position := error.diagnostic.position) else records.offset
        raise BytecodeError(offset, error.diagnostic.message) from error
    stream = StringIO()
    printer = _Printer(stream, print_generic_format=generic)
    printer.origins, printer.float_bits = origins if locations else {}, float_bits
    printer.print_op(module)
    return stream.getvalue() + "\n"


def _valid_module(read: Callable[[PTOContext], ModuleOp]) -> ModuleOp:
    """The module with its left tiles as written, where a compile gives them the layout of its arch."""
    try:
        module = read(PTOContext(Arch.A3, keeps_left_layout=True))
    except CompileError:
        # The text may spell one left tile in both ways.
        module = read(PTOContext(Arch.A3))
    # A later --pto-arch may name either arch, so either will do. An error is that of the module's own.
    errors = []
    for arch in dict.fromkeys((_named_arch(module), Arch.A3, Arch.A5)):
        try:
            copy = read(PTOContext(arch))
            copy.attributes[TARGET_ARCH] = StringAttr(arch.value)
            verify_module(copy)
            return module
        except CompileError as error:
            errors.append(error)
    raise errors[0]


def _named_arch(module: ModuleOp) -> Arch:
    if isinstance(name := module.attributes.get(TARGET_ARCH), StringAttr):
        return Arch.named(name.data)
    device = module.attributes.get("pto.device-spec")
    return Arch.A5 if isinstance(device, StringAttr) and device.data.startswith(A5_DEVICES) else Arch.A3


class _Printer(PTOPrinter):
    origins: Mapping[Operation, Position]
    float_bits: bool

    def print_op(self, op: Operation) -> None:
        super().print_op(op)
        if origin := self.origins.get(op):
            self.print_string(" loc(")
            self.print_string_literal(origin.file)
            self.print_string(f":{origin.line}:{origin.column})")

    def print_float(self, value: float, type: AnyFloat) -> None:
        if self.float_bits:
            self.print_string(f"0x{type.pack((value,))[::-1].hex().upper()}")
        else:
            super().print_float(value, type)
