"""Moves the ops of a graph's blocks into nested `scf.if` and `scf.while`, and copies none.

A block is placed as soon as all the edges into it have been, so a block with one predecessor lands in that branch's
arm, and a join after the branch. Where control may be at one of several blocks, as after a `break` or an early
return, an `i1` for each says which, and the next one goes under an `scf.if`. That also serves a loop with several
entries. Block arguments, and values that other blocks read, are treated as variables and renamed on the way.
"""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import BoolAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.branches import Jump, home_of
from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.nesting import MAX_NESTING
from ptoas.lowering.cfg.graph import Graph, Unit
from ptoas.lowering.cfg.stand_ins import hoist, stand_in

_DEEPEST_ARM = 24
"""Below this, blocks follow each other under their flags, so a long chain of tests does not nest without end."""
_DEEPEST_LOOP = MAX_NESTING - 4
"""The parser must be able to read the result."""

Variable = SSAValue | Block
"""A value of the graph, or the flag that says whether control is at a block."""


@dataclass
class _Cursor:
    """The end of a new block, and what holds there."""

    block: Block
    depth: int
    values: ChainMap[Variable, SSAValue]
    """The first map has what this block has assigned. A flag is valid only if there are several targets."""
    targets: dict[Block, int]
    """Where control may be, with the number of edges to there that this block accounts for."""

    def nested(self, targets: dict[Block, int], variables: Sequence[SSAValue] = ()) -> "_Cursor":
        block = Block(arg_types=[variable.type for variable in variables])
        return _Cursor(block, self.depth + 1, self.values.new_child(), targets)

    def value(self, variable: SSAValue) -> SSAValue:
        return self.values.get(variable, variable)


class Nester:
    def __init__(self, graph: Graph, owner: Operation) -> None:
        self._graph = graph
        self._source = owner
        """The op whose place in the input the new ops get."""
        self._crossing = set[SSAValue]().union(*graph.live.values())
        self._heads: set[Block] = set()
        """The entries of the loops that are being placed."""
        self._made: list[Operation] = []
        """The new ops that may turn out to serve nothing."""
        self._negations: dict[tuple[Block, SSAValue], SSAValue] = {}
        self._body = Block()
        self._true, self._false = (
            self._add(self._body, arith.ConstantOp(BoolAttr.from_bool(x))) for x in (True, False)
        )
        self._true.name_hint, self._false.name_hint = "true", "false"

    def nest(self, depth: int) -> Block:
        """One block with all the ops, which yields the region's results. `depth` regions enclose it."""
        graph = self._graph
        at = _Cursor(self._body, depth, ChainMap(), {graph.start: 1})
        units = graph.units([block for block in graph.blocks if block is not graph.end], [graph.start])
        self._place_ready(at, units)
        results = [
            at.value(x) if at.targets else self._add(at.block, stand_in(x, self._source)) for x in graph.end.args
        ]
        self._append(at.block, scf.YieldOp(*results))
        for op in reversed(self._made):
            if isinstance(op, scf.IfOp):
                _drop_unused_results(op)
            elif op.results[0].first_use is None:
                Rewriter.erase_op(op)
        return self._body

    def _add(self, block: Block, op: Operation) -> SSAValue:
        self._append(block, op)
        self._made.append(op)
        return op.results[0]

    def _append(self, block: Block, op: Operation) -> None:
        op.location = self._source.location
        block.add_op(op)

    def _place_ready(self, at: _Cursor, units: dict[Block, Unit]) -> None:
        while unit := _next_ready(at, units):
            if len(at.targets) == len(unit.entries):
                self._place(unit, at, units)
                continue
            condition = self._is_at(at, unit.entries)
            there = at.nested({entry: at.targets[entry] for entry in unit.entries})
            elsewhere = at.nested({block: count for block, count in at.targets.items() if block not in there.targets})
            self._place(unit, there, units)
            self._fork(at, condition, there, elsewhere, units)

    def _place(self, unit: Unit, at: _Cursor, units: dict[Block, Unit]) -> None:
        if unit.is_loop:
            self._place_loop(unit, at)
            return
        (block,) = unit.blocks
        condition, ways = self._move_ops(block, at), self._graph.jumps[block]
        if condition is None:
            self._jump(ways[0], at, at)
            return
        taken, not_taken = (self._jump(way, at, at.nested({})) for way in ways)
        self._fork(at, condition, taken, not_taken, units)

    def _move_ops(self, block: Block, at: _Cursor) -> SSAValue | None:
        """Gives the condition on which the block branches, if it does."""
        *ops, self._source = block.ops
        for op in ops:
            at.block.add_op(block.detach_op(op))
            for inner in op.walk():
                if not self._crossing.isdisjoint(inner.operands):
                    inner.operands = [at.value(operand) for operand in inner.operands]
            at.values.update({result: result for result in op.results if result in self._crossing})
        return at.value(self._source.operands[0]) if len(self._graph.jumps[block]) > 1 else None

    def _jump(self, jump: Jump, source: _Cursor, at: _Cursor) -> _Cursor:
        passed = [source.value(argument) for argument in jump.arguments]
        at.values.update(zip(jump.target.args, passed, strict=True))
        at.targets = {jump.target: int(jump.target not in self._heads)}
        return at

    def _flag(self, at: _Cursor, block: Block) -> SSAValue:
        if block not in at.targets:
            return self._false
        return self._true if len(at.targets) == 1 else at.values[block]

    def _is_at(self, at: _Cursor, blocks: Sequence[Block]) -> SSAValue:
        flags = [self._flag(at, block) for block in blocks if block in at.targets]
        if len(flags) == len(at.targets):
            return self._true
        return reduce(lambda either, flag: self._add(at.block, arith.OrIOp(either, flag)), flags)

    def _negation(self, at: _Cursor, condition: SSAValue) -> SSAValue:
        op = condition.owner
        if isinstance(op, arith.XOrIOp) and op.rhs is self._true:
            return op.lhs
        if (key := (at.block, condition)) not in self._negations:
            self._negations[key] = self._add(at.block, arith.XOrIOp(condition, self._true))
        return self._negations[key]

    def _is_live(self, variable: SSAValue, targets: Iterable[Block]) -> bool:
        return any(variable in self._graph.live[target] for target in targets)

    def _assigned(self, *cursors: _Cursor) -> list[SSAValue]:
        found = dict.fromkeys(variable for at in cursors for variable in at.values.maps[0])
        return [variable for variable in found if isinstance(variable, SSAValue)]

    def _fork(self, at: _Cursor, condition: SSAValue, yes: _Cursor, no: _Cursor, units: dict[Block, Unit]) -> None:
        """Fills both arms, and adds their `scf.if`."""
        source = self._source
        for arm in (yes, no) if at.depth < _DEEPEST_ARM else ():
            self._place_ready(arm, units)
        self._source = source
        at.targets = {block: yes.targets.get(block, 0) + no.targets.get(block, 0) for block in yes.targets | no.targets}
        pairs: dict[Variable, list[SSAValue]] = {}
        for block in at.targets if len(at.targets) > 1 else ():
            pairs[block] = [self._flag(yes, block), self._flag(no, block)]
        for variable in self._assigned(yes, no):
            if self._is_live(variable, at.targets):
                pairs[variable] = self._either(variable, at, yes, no)
        yielded: dict[Variable, list[SSAValue]] = {}
        for each, pair in pairs.items():
            if pair[0] is pair[1]:
                at.values[each] = pair[0]
            elif set(pair) == {self._true, self._false}:
                at.values[each] = condition if pair[0] is self._true else self._negation(at, condition)
            else:
                yielded[each] = pair
        if not yielded and yes.block.is_empty and not no.block.is_empty:
            condition, yes, no = self._negation(at, condition), no, yes
        for index, arm in enumerate((yes, no)):
            self._append(arm.block, scf.YieldOp(*(pair[index] for pair in yielded.values())))
        branch = scf.IfOp(condition, [pair[0].type for pair in yielded.values()], [yes.block], [no.block])
        self._append(at.block, branch)
        self._made.append(branch)
        _bind(at, yielded, branch.results)

    def _either(self, variable: SSAValue, at: _Cursor, yes: _Cursor, no: _Cursor) -> list[SSAValue]:
        """The variable's value in each arm."""
        readers = [arm for arm in (yes, no) if self._is_live(variable, arm.targets)]
        if len(readers) == 2:
            return [yes.value(variable), no.value(variable)]
        value = readers[0].value(variable)
        if hoist(value, readers[0].block, at.block):
            return [value, value]
        return [value if arm is readers[0] else self._filler(variable, value, arm) for arm in (yes, no)]

    def _filler(self, variable: SSAValue, value: SSAValue, arm: _Cursor) -> SSAValue:
        """A value for an arm whose paths never read the variable: the one it has, if any."""
        return arm.values.get(variable) or self._add(arm.block, stand_in(value, self._source))

    def _place_loop(self, loop: Unit, at: _Cursor) -> None:
        graph, inside = self._graph, set(loop.blocks)
        if at.depth >= _DEEPEST_LOOP:
            raise op_error(self._source, f"leads to a loop that is nested more than {_DEEPEST_LOOP} regions deep")
        carried: list[Variable] = [*(loop.entries if len(loop.entries) > 1 else ())]
        carried += (x for block in loop.blocks for x in self._defined_in(block) if self._is_live(x, loop.entries))
        initial = [at.values[variable] for variable in carried]
        before = at.nested(dict.fromkeys(loop.entries, 1), initial)
        _bind(before, carried, before.block.args)
        units, head = graph.units(loop.blocks, loop.entries), loop.entries[0]
        exits = [(block, way) for block in loop.blocks for way in graph.jumps[block] if way.target not in inside]
        self._heads.update(loop.entries)
        if len(loop.entries) == 1 and len(loop.blocks) > 1 and [block for block, _ in exits] == [head]:
            self._place_loop_tested_first(head, exits[0][1], at, before, carried, units)
        else:
            self._place_ready(before, units)
            at.targets = {block: count for block, count in before.targets.items() if block not in loop.entries}
            leaving: list[Variable] = [*(at.targets if len(at.targets) > 1 else ())]
            leaving += (variable for variable in self._assigned(before) if self._is_live(variable, at.targets))
            passed = {x: self._current(before, x) for x in (*carried, *leaving)}
            after = at.nested({}, list(passed.values()))
            _bind(after, passed, after.block.args)
            again = [after.values[variable] for variable in carried]
            self._close_loop(at, initial, before, self._is_at(before, loop.entries), passed, after, again)
        self._heads.difference_update(loop.entries)

    def _place_loop_tested_first(
        self,
        head: Block,
        way_out: Jump,
        at: _Cursor,
        before: _Cursor,
        carried: list[Variable],
        units: dict[Block, Unit],
    ) -> None:
        """The loop's only way out is from its first block, so the other blocks make up the `do` region."""
        initial = [at.values[variable] for variable in carried]
        condition, source = self._move_ops(head, before), self._source
        assert condition is not None
        first, second = self._graph.jumps[head]
        way_in = second if first is way_out else first
        read = {*way_in.arguments, *way_out.arguments}
        variables = [x for x in self._assigned(before) if x in read or self._is_live(x, (first.target, second.target))]
        variables += (x for x in dict.fromkeys((*way_in.arguments, *way_out.arguments)) if home_of(x) is before.block)
        passed: dict[Variable, SSAValue] = {variable: before.value(variable) for variable in variables}
        after = at.nested({}, list(passed.values()))
        _bind(after, passed, after.block.args)
        self._place_ready(self._jump(way_in, after, after), units)
        self._source = source
        goes_on = self._negation(before, condition) if first is way_out else condition
        self._close_loop(at, initial, before, goes_on, passed, after, [after.values[x] for x in carried])
        self._jump(way_out, at, at)

    def _close_loop(
        self,
        at: _Cursor,
        initial: list[SSAValue],
        before: _Cursor,
        goes_on: SSAValue,
        passed: dict[Variable, SSAValue],
        after: _Cursor,
        again: list[SSAValue],
    ) -> None:
        self._append(before.block, scf.ConditionOp(goes_on, *passed.values()))
        self._append(after.block, scf.YieldOp(*again))
        loop = scf.WhileOp(initial, after.block.arg_types, [before.block], [after.block])
        self._append(at.block, loop)
        _bind(at, passed, loop.results)

    def _current(self, at: _Cursor, variable: Variable) -> SSAValue:
        return self._flag(at, variable) if isinstance(variable, Block) else at.value(variable)

    def _defined_in(self, block: Block) -> list[SSAValue]:
        values = (*block.args, *(result for op in block.ops for result in op.results))
        return [value for value in values if value in self._crossing]


def _next_ready(at: _Cursor, units: dict[Block, Unit]) -> Unit | None:
    for block in at.targets:
        if (unit := units.get(block)) and sum(at.targets.get(entry, 0) for entry in unit.entries) == unit.arrivals:
            return unit
    return None


def _bind(at: _Cursor, variables: Iterable[Variable], values: Sequence[SSAValue]) -> None:
    for variable, value in zip(variables, values, strict=True):
        at.values[variable] = value
        value.name_hint = f"at_{variable.name_hint or 'block'}" if isinstance(variable, Block) else variable.name_hint


def _drop_unused_results(branch: scf.IfOp) -> None:
    """And an `else`, or the whole op, that then does nothing."""
    used = [result for result in branch.results if result.first_use is not None]
    regions = [region.detach_block(region.block) for region in branch.regions]
    for block in regions:
        assert block.last_op is not None
        block.last_op.operands = [block.last_op.operands[result.index] for result in used]
    yes, no = regions
    has_else = used or no.first_op is not no.last_op
    if has_else or yes.first_op is not yes.last_op:
        new = scf.IfOp(branch.cond, [result.type for result in used], [yes], Region([no] if has_else else []))
        new.location = branch.location
        Rewriter.insert_op(new, InsertPoint.before(branch))
        for old, result in zip(used, new.results, strict=True):
            old.replace_all_uses_with(result)
    Rewriter.erase_op(branch)
