"""What the copies share: their routes, and what they can do to an accumulator on its way out."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import opt_prop_def
from xdsl.printer import Printer

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AccToVecMode, ReluPreMode
from ptoas.dialects.pto.base import SEGMENTED
from ptoas.dialects.pto.dps import DpsOp, print_typed_operands
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import element_dtype, tile_of

Route = tuple[Space, Space]

ACC_TO_VEC = (Space.ACC, Space.VEC)
VEC_TO_VEC = (Space.VEC, Space.VEC)
VEC_TO_MAT = (Space.VEC, Space.MAT)

_PIPES = {
    VEC_TO_VEC: Pipe.V,
    VEC_TO_MAT: Pipe.MTE3,
    (Space.MAT, Space.LEFT): Pipe.MTE1,
    (Space.MAT, Space.RIGHT): Pipe.MTE1,
    (Space.MAT, Space.BIAS): Pipe.MTE1,
    (Space.MAT, Space.SCALING): Pipe.MTE1,
    (Space.ACC, Space.MAT): Pipe.FIX,
    ACC_TO_VEC: Pipe.FIX,
}

# (the accumulator's type, whether it is scaled): what it can become in a tile
_CONVERSIONS = {
    ("f32", False): DTypes("f16 bf16", a5_also="f32"),
    ("i32", False): DTypes("", a5_also="i32"),
    ("f32", True): DTypes("i8", a5_also="f16 bf16 f32 f8 hif8"),
    ("i32", True): DTypes("i8 i16 f16", a5_also="bf16"),
}


def print_clause(printer: Printer, lead: str, value: SSAValue | None) -> None:
    if value:
        printer.print_string(lead)
        print_typed_operands(printer, [value])


class FixpipeOp(DpsOp):
    """A copy that can scale an accumulator, by the columns of `fp` or by `preQuantScalar`, and apply a ReLU."""

    reluPreMode = opt_prop_def(attrs.ReluPreModeAttr, default_value=attrs.ReluPreModeAttr(ReluPreMode.NoRelu))
    irdl_options = SEGMENTED
    READS: ClassVar[tuple[str, ...]] = ("src", "fp")

    @property
    def source(self) -> Space:
        return tile_of(self.operands[0]).space

    @property
    def fp_tile(self) -> SSAValue | None:
        return self.operand("fp")

    @property
    def scale(self) -> SSAValue | None:
        return self.fp_tile or self.operand("preQuantScalar")

    @property
    def has_relu(self) -> bool:
        return self.reluPreMode.data is not ReluPreMode.NoRelu

    def check_fixpipe(self, arch: Arch) -> None:
        scalar = self.operand("preQuantScalar")
        rules.require(not (self.fp_tile and scalar), "takes fp or preQuantScalar, not both")
        if self.source is Space.ACC:
            rules.dtype_in(self, DTypes("i32 f32"), arch, "src")
            rules.in_space(self, Space.SCALING, "fp")
            return
        for name, given in (("fp", self.fp_tile), ("preQuantScalar", scalar), ("reluPreMode", self.has_relu)):
            rules.require(not given, f"takes {name} only when src is in acc, not in {self.source}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.has_relu and self.reluPreMode.data is not ReluPreMode.NormalRelu:
            yield f"asks for {self.reluPreMode.data}, but the library has only normal_relu"

    def require_conversion(self, allowed: DTypes, arch: Arch) -> None:
        dst = self.operand("dst")
        assert dst is not None
        src, families = element_dtype(self.operands[0]), allowed.on(arch)
        how = f"an {src} accumulator {'with' if self.scale else 'without'} fp or preQuantScalar on {arch}"
        rules.require(families, f"cannot take {how}")
        rules.require(
            family(element_dtype(dst)) in families,
            f"expects dst's element type to be {rules.one_of(families)} for {how}, not {element_dtype(dst)}",
        )


class TileMoveOp(FixpipeOp):
    """A copy from tile to tile."""

    accToVecMode = opt_prop_def(attrs.AccToVecModeAttr)

    @property
    def route(self) -> Route:
        (_, src), (_, dst) = rules.tiles(self, "src", "dst")
        return src.space, dst.space

    @property
    def is_split(self) -> bool:
        """Whether each of two vector cores gets half of the result."""
        halves = (AccToVecMode.DualModeSplitM, AccToVecMode.DualModeSplitN)
        return self.accToVecMode is not None and self.accToVecMode.data in halves

    @property
    def goes_to_a_vector_core(self) -> bool:
        """Such a move fills no tile: there are two of those cores, and it writes on only one, or half on each."""
        return self.route == ACC_TO_VEC

    def routes(self, arch: Arch) -> list[Route]:
        return [route for route in _PIPES if arch is Arch.A5 or route != VEC_TO_MAT]

    def check(self, arch: Arch) -> None:
        source, target = route = self.route
        if route not in (routes := self.routes(arch)):
            known = rules.one_of([f"{start}->{end}" for start, end in routes])
            rules.require(False, f"cannot move a tile from {source} to {target} on {arch}, only {known}")
        self.check_fixpipe(arch)
        rules.require(not self.accToVecMode or route == ACC_TO_VEC, "takes accToVecMode only from acc to vec")
        if source is Space.ACC:
            conversions = _CONVERSIONS[family(element_dtype(self.operands[0])), bool(self.scale)]
            self.require_conversion(conversions, Arch.A5 if target is Space.VEC else arch)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is Arch.A3 and self.route == ACC_TO_VEC:
            yield "moves a tile from acc to vec, which the library can do only on a5"

    def pipe(self, arch: Arch) -> Pipe:
        return _PIPES[self.route]
