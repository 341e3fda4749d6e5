"""The base class of every `pto` op, and questions about an op's surroundings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, ModuleOp, StringAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, IRDLOption, OpDef, ParsePropInAttrDict
from xdsl.printer import Printer

from ptoas.dialects.pto.attributes import KernelKind, KernelKindAttr
from ptoas.dialects.pto.effects import Access, FixedBytes, FlagId, Kind, Phase, Reserved, Role
from ptoas.dialects.pto.segments import segment_accessor
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.syntax import LazyFormatOp

TARGET_ARCH = "pto.target_arch"
KERNEL_KIND = "pto.kernel_kind"
_ENTRY_ATTRIBUTES = ("pto.entry", "pto.kernel", "hacc.entry", "pto.aicore")
SEGMENT_SIZES = AttrSizedOperandSegments.attribute_name
SEGMENTED = (AttrSizedOperandSegments(as_property=True),)
"""`irdl_options` for an op with more than one optional or variadic operand."""

Operands = Mapping[str, SSAValue | Sequence[SSAValue] | None]


class PTOOp(LazyFormatOp):
    """An op states its rules in `check` and its effects in `phases`. The class variables cover the usual cases."""

    irdl_options: tuple[IRDLOption, ...] = (ParsePropInAttrDict(),)

    PIPE: ClassVar[Pipe | None] = None
    KIND: ClassVar[Kind] = Kind.PLAIN
    READS: ClassVar[tuple[str, ...]] = ()
    WRITES: ClassVar[tuple[str, ...]] = ()
    SCRATCH: ClassVar[tuple[str, ...]] = ()
    SCRATCH_VALID_LIKE: ClassVar[str] = ""
    """The operand that has the valid sizes which the type of `missing_scratch` leaves open."""
    IN_PLACE: ClassVar[tuple[str, ...]] = ()
    """The inputs on which `dst` may lie, if the two have one start, element type, shape and layout."""
    TIED: ClassVar[str] = ""
    """An input that the library takes to be at `dst`'s address, whatever tile it is given."""
    FILLS: ClassVar[bool] = False
    """Whether the op writes every valid element of each tile that it writes, so that the old values are dead."""
    BINDS: ClassVar[tuple[str, ...]] = ()
    """The operands to which the op gives an address at run time."""
    HOLDS: ClassVar[tuple[str, ...]] = ()
    """The tiles that stay in use after the op: as long as the tile that it binds or, with none, to the kernel's end."""
    READS_ONLY_VALID: ClassVar[bool] = False
    """Whether each input's own valid shape bounds what is read of it. Most ops go by `dst`'s."""
    DERIVES: ClassVar[bool] = False
    """Whether the result is a tile, view or pointer into the memory of the first operand."""
    CORE: ClassVar[KernelKind | None] = None
    """The only kind of core that runs the op and its regions."""
    PUBLISHES: ClassVar[bool] = False
    """Whether the op tells other cores about this core's stores, which must then be complete."""
    ONLY_YIELDS: ClassVar[bool] = False
    """Whether the op may go when nothing uses its results, though it is not pure."""
    IS_ISOLATED: ClassVar[bool] = False
    """Whether its region may use no value from outside, not even a constant."""
    RESTATING_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()
    """Those with which upstream's passes repeat what the operands say."""
    UNSUPPORTED_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()
    """Those that mean something upstream, and so must not be passed over."""

    def check(self, arch: Arch) -> None:
        """Raises `VerifyException` for what IRDL's constraints cannot say."""

    def doubts(self, arch: Arch) -> Iterator[str]:
        """Warnings about a valid op: what upstream accepts, but the library or the hardware will not run as meant."""
        kind = kernel_kind(self)
        for pipe in dict.fromkeys(self.pipes(arch) if kind else ()):
            if kind and pipe in kind.lacking_pipes:
                yield f"uses {pipe}, which a {kind} core does not have"

    def pipes(self, arch: Arch) -> Iterable[Pipe]:
        return (phase.pipe for phase in self.phases(arch))

    def verify_(self) -> None:
        self.check(arch_of(self))

    def pipe(self, arch: Arch) -> Pipe | None:
        return self.PIPE

    def accesses(self, arch: Arch) -> list[Access]:
        roles = ((self.READS, Role.READ), (self.WRITES, Role.WRITE), (self.SCRATCH, Role.SCRATCH))
        found = [Access(value, role) for names, role in roles for name in names if (value := self.operand(name))]
        return [*found, Access(hidden, Role.SCRATCH)] if (hidden := self.hidden_scratch(arch)) else found

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        pipe = self.pipe(arch)
        return () if pipe is None else (Phase(pipe, tuple(self.accesses(arch)), self.KIND),)

    def linked_phases(self, arch: Arch) -> tuple[Phase, ...]:
        """`phases`, where each waits for the one before if the call has a flag between their pipes.

        Automatic sync does not rely on those flags, which no manual promises. A check must, or it finds false races.
        """
        if len(phases := self.phases(arch)) < 2:
            return phases
        routes = {(flag.source, flag.target) for flag in self.library_flags(arch)}
        linked = (
            phase._replace(awaited_by=phase.awaited_by or after.pipe) if (phase.pipe, after.pipe) in routes else phase
            for phase, after in pairwise(phases)
        )
        return (*linked, phases[-1])

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        return self.IN_PLACE

    def bears_in_place(self, arch: Arch) -> bool:
        """Whether an author may start `dst` on an input, though the planner does not."""
        return False

    def may_leave_place(self, source: SSAValue, arch: Arch) -> bool:
        """Whether the op, with `dst` on that input, would give the same result as fast with the two apart."""
        return source in map(self.operand, self.in_place_inputs(arch))

    def fills(self, arch: Arch) -> bool:
        return self.FILLS

    def binds(self, value: SSAValue) -> bool:
        return any(self.operand(name) is value for name in self.BINDS)

    def needs_disjoint_tiles(self) -> bool:
        """Whether it is an error, and not only doubtful, if a tile that the op writes overlaps another."""
        return False

    def extent(self, pointer: SSAValue, most: Callable[[SSAValue], int]) -> int | None:
        """How many bytes from an on-chip pointer operand on it may touch, if no integer is negative or above `most`."""
        return None

    def parent_value(self) -> SSAValue | None:
        """The tile, view or pointer into whose memory the result points."""
        return self.operands[0] if self.DERIVES else None

    def reserved_bytes(self) -> Iterable[Reserved]:
        return ()

    def tied_input(self) -> str:
        return self.TIED

    def stores_through_cache(self, arch: Arch) -> bool:
        """Whether the scalar unit writes global memory, so that the function must end by flushing its cache."""
        return False

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        """The flags that the library call uses inside, which must not be pending across it."""
        return frozenset()

    def missing_scratch(self, arch: Arch) -> Tile | None:
        """The `tmp` tile to supply, if it was left out and the library has no right form without it."""
        return None

    def hidden_scratch(self, arch: Arch) -> FixedBytes | None:
        """The bytes that the library takes for itself because the op has no `tmp` tile."""
        return None

    @classmethod
    def get_irdl_definition(cls) -> OpDef:
        """Runs once for each op."""
        definition = super().get_irdl_definition()
        for index, (name, operand) in enumerate(definition.operands if SEGMENT_SIZES in definition.properties else ()):
            setattr(cls, name, segment_accessor(index, operand))
        return definition

    def operand(self, name: str) -> SSAValue | None:
        """A single or optional operand by name; None too if the op has no such operand."""
        value: SSAValue | None = getattr(self, name, None)
        return value

    def named_operands(self) -> dict[str, SSAValue | Sequence[SSAValue] | None]:
        return {name: getattr(self, name) for name, _ in self.get_irdl_definition().operands}

    @classmethod
    def make(
        cls,
        operands: Operands,
        result_types: Sequence[Attribute] = (),
        attributes: Mapping[str, Attribute] = {},
    ) -> Self:
        """Builds the op from operands by name. The attributes that the op defines become its properties."""
        definition = cls.get_irdl_definition()
        groups = [as_group(operands.get(name)) for name, _ in definition.operands]
        properties = {name: value for name, value in attributes.items() if name in definition.properties}
        if SEGMENT_SIZES in definition.properties:
            properties[SEGMENT_SIZES] = _segment_sizes(tuple(map(len, groups)))
        return cls.create(
            operands=[value for group in groups for value in group],
            result_types=result_types,
            properties=properties,
            attributes={name: value for name, value in attributes.items() if name not in properties},
        )

    def set_operands(self, operands: Operands) -> None:
        groups = [as_group(operands.get(name)) for name, _ in self.get_irdl_definition().operands]
        self.operands = [value for group in groups for value in group]
        if SEGMENT_SIZES in self.properties:
            self.properties[SEGMENT_SIZES] = _segment_sizes(tuple(map(len, groups)))

    def print_attributes(self, printer: Printer, *elsewhere: str) -> None:
        """Prints the attribute dictionary, without the entries that the op's syntax has `elsewhere`."""
        printer.print_op_attributes(self.properties | self.attributes, reserved_attr_names=(SEGMENT_SIZES, *elsewhere))


def as_group(operand: SSAValue | Sequence[SSAValue] | None) -> Sequence[SSAValue]:
    return () if operand is None else (operand,) if isinstance(operand, SSAValue) else operand


@cache
def _segment_sizes(sizes: tuple[int, ...]) -> Attribute:
    return DenseArrayBase.from_list(i32, sizes)


def arch_of(op: Operation) -> Arch:
    """The arch that the outermost module names."""
    module = op.get_toplevel_object()
    name = module.attributes.get(TARGET_ARCH) if isinstance(module, ModuleOp) else None
    return Arch.named(name.data if isinstance(name, StringAttr) else "")


def function_of(op: Operation) -> FuncOp | None:
    parent: Operation | None = op
    while parent is not None and not isinstance(parent, FuncOp):
        parent = parent.parent_op()
    return parent


def parent_of(value: SSAValue) -> SSAValue | None:
    return value.owner.parent_value() if isinstance(value.owner, PTOOp) else None


def derived_values(value: SSAValue) -> list[SSAValue]:
    """The value, and all that point into it."""
    found = [value]
    for parent in found:
        found += (each for use in parent.uses for each in use.operation.results if parent_of(each) is parent)
    return found


def functions(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp)]


def functions_by_name(module: ModuleOp) -> dict[str, FuncOp]:
    return {function.sym_name.data: function for function in functions(module)}


def is_parameter(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), FuncOp)


def is_entry(function: FuncOp) -> bool:
    """Whether the host launches the function."""
    return any(name in function.attributes for name in _ENTRY_ATTRIBUTES)


def kernel_kind(op: Operation) -> KernelKind | None:
    """The kind of core that runs `op`, if a section, the function or a module around it says."""
    at: Operation | None = op
    while at is not None:
        if at is not op and isinstance(at, PTOOp) and at.CORE:
            return at.CORE
        if isinstance(at, FuncOp | ModuleOp) and isinstance(kind := at.attributes.get(KERNEL_KIND), KernelKindAttr):
            return kind.data
        at = at.parent_op()
    return None


def constant_of(value: SSAValue | None) -> int | None:
    """The integer that `value` is, if an `arith.constant` gives it."""
    if value is not None and isinstance(op := value.owner, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        number: int = op.value.value.data
        return number
    return None
