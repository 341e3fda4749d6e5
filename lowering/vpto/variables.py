"""Scalars and pointers that a pass may assign to. When it is done, loops and branches carry them as values."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.types import PtrType
from ptoas.lowering.vpto.builder import INDEX, Builder, Int

Variable = int
_Held = dict[Variable, SSAValue]


@irdl_op_definition
class _AccessOp(IRDLOperation):
    """A write has an operand, and a read a result."""

    name = "pto.variable_access"
    written = var_operand_def()
    read = var_result_def()


class Variables:
    """Those of one function. Each starts as zero."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._types: list[Attribute] = []
        self._accesses: dict[Operation, Variable] = {}
        self._written: dict[Operation, set[Variable]] = {}
        self._exposed: dict[Operation, set[Variable]] = {}
        """Those whose earlier value an op's regions may read."""
        self._assigned: dict[Operation, set[Variable]] = {}
        """Those that both arms of a branch surely write."""
        self._carried: dict[Operation, list[Variable]] = {}

    def new(self, value_type: Attribute = INDEX) -> Variable:
        self._types.append(value_type)
        return len(self._types) - 1

    def get(self, variable: Variable) -> SSAValue:
        self._accesses[op := _AccessOp.create(result_types=[self._types[variable]])] = variable
        return self._builder.insert(op)[0]

    def number(self, variable: Variable) -> Int:
        return self._builder.index(self.get(variable))

    def put(self, variable: Variable, value: SSAValue | Int) -> None:
        self._accesses[op := _AccessOp.create(operands=[value.to() if isinstance(value, Int) else value])] = variable
        self._builder.insert(op)

    def clear(self, variable: Variable) -> None:
        self.put(variable, self._value({}, variable))

    def promote(self) -> None:
        """Replaces the reads and writes."""
        if self._accesses:
            body = self._builder.function.body.block
            self._summarise(body)
            self._find_carried(body, ())
            self._replace(body, {})

    def _summarise(self, block: Block) -> tuple[set[Variable], set[Variable], set[Variable]]:
        """What the block may write, what it may read before it has written that, and what it surely writes."""
        written, exposed, assigned = set[Variable](), set[Variable](), set[Variable]()
        for op in list(block.ops):
            if (variable := self._accesses.get(op)) is None:
                if parts := [self._summarise(inner) for inner in _blocks(op)]:
                    self._written[op] = {each for part in parts for each in part[0]}
                    self._exposed[op] = {each for part in parts for each in part[1]}
                    written |= self._written[op]
                    exposed |= self._exposed[op] - assigned
                    if isinstance(op, scf.IfOp) and len(parts) == len(op.regions):
                        self._assigned[op] = parts[0][2] & parts[1][2]
                        assigned |= self._assigned[op]
            elif op.operands:
                assigned.add(variable)
            elif op.results[0].first_use is None:
                Rewriter.erase_op(op)
            elif variable not in assigned:
                exposed.add(variable)
        return written | assigned, exposed, assigned

    def _find_carried(self, block: Block, needed_after: Iterable[Variable]) -> None:
        needed = set(needed_after)
        for op in reversed(block.ops):
            if (variable := self._accesses.get(op)) is not None:
                (needed.discard if op.operands else needed.add)(variable)
            elif written := self._written.get(op):
                is_loop = isinstance(op, scf.ForOp | scf.WhileOp)
                at_end = written & needed | (written & self._exposed[op] if is_loop else set())
                self._carried[op] = sorted(at_end)
                for inner in _blocks(op):
                    self._find_carried(inner, at_end)
            needed.difference_update(self._assigned.get(op, ()))
            needed.update(self._exposed.get(op, ()))

    def _value(self, held: _Held, variable: Variable) -> SSAValue:
        if variable in held:
            return held[variable]
        if isinstance(kind := self._types[variable], PtrType):
            return self._builder.value("castptr", self._builder.constant(0, i64), result=kind)
        return self._builder.constant(0, kind)

    def _replace(self, block: Block, held: _Held) -> None:
        for op in list(block.ops):
            self._builder.stand_before(op)
            if (variable := self._accesses.get(op)) is None:
                if self._written.get(op):
                    self._carry(op, held)
                elif self._exposed.get(op):
                    for inner in _blocks(op):
                        self._replace(inner, held)
            elif op.operands:
                held[variable] = op.operands[0]
                Rewriter.erase_op(op)
            else:
                substitute(op.results[0], self._value(held, variable))
                Rewriter.erase_op(op)

    def _carry(self, op: Operation, held: _Held) -> None:
        carried, is_loop = self._carried[op], isinstance(op, scf.ForOp | scf.WhileOp)
        if carried and not is_loop and not isinstance(op, scf.IfOp):
            raise op_error(op, "changes a tile, a queue or an array for later code, which VPTO cannot carry out of it")
        if carried and isinstance(op, scf.IfOp) and not op.false_region.blocks:
            op.false_region.add_block(Block([scf.YieldOp()]))
        types = [self._types[each] for each in carried]
        initial = [self._value(held, each) for each in carried] if is_loop else []
        touched = self._written[op] | self._exposed[op]
        for block in _blocks(op):
            inside = {each: held[each] for each in touched if each in held}
            if is_loop:
                inside |= {each: block.insert_arg(self._types[each], len(block.args)) for each in carried}
            self._replace(block, inside)
            if carried and (end := block.last_op):
                end.operands = [*end.operands, *(self._value(inside, each) for each in carried)]
        if carried:
            new = rebuilt(op, [*op.operands, *initial], op.results, types)
            for variable, position in zip(carried, range(-len(carried), 0), strict=True):
                held[variable] = _unchanged(new, position) or new.results[position]


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _unchanged(op: Operation, position: int) -> SSAValue | None:
    """The value from outside that a result always is. Inside a loop it then takes the place of the variable."""
    blocks = _blocks(op)
    handed = {block.last_op.operands[position] for block in blocks if block.last_op}
    if isinstance(op, scf.IfOp):
        return handed.pop() if len(handed) == 1 else None
    initial, variables = op.operands[position], [block.args[position] for block in blocks]
    if not handed <= {initial, *variables}:
        return None
    for variable in variables:
        substitute(variable, initial)
    return initial


def substitute(old: SSAValue, new: SSAValue) -> None:
    """Unlike xDSL's `replace_all_uses_with`, it does not hand on the name."""
    for use in list(old.uses):
        use.operation.operands[use.index] = new


def rebuilt(
    op: Operation, operands: Sequence[SSAValue], kept: Sequence[SSAValue], added: Sequence[Attribute] = ()
) -> Operation:
    """Replaces a loop or a branch with one that has these of its results, and more of the `added` types."""
    new = op.create(
        operands=operands,
        result_types=[*(result.type for result in kept), *added],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    new.location, successors = op.location, dict(zip(kept, new.results, strict=False))
    Rewriter.replace_op(op, new, [successors.get(result) for result in op.results], safe_erase=False)
    return new
