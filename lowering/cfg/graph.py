"""A region as a graph whose blocks have one way out or two, and the loops of that graph."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, cf, scf
from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ptoas.dialects.branches import Jump, jumps, live_values, reachable
from ptoas.lowering.rewriting import constant_before, insert_before, replace


class Unit(NamedTuple):
    """A block, or a loop with all its blocks."""

    blocks: list[Block]
    entries: list[Block]
    arrivals: int
    """How many edges lead into it, besides those that start a loop's next iteration."""
    is_loop: bool


class Graph:
    """Rewrites the region so that each block ends with `cf.br` or `cf.cond_br`, but for one new block, `end`."""

    def __init__(self, region: Region, result_types: Sequence[Attribute]) -> None:
        self.start, self.end = region.blocks[0], Block(arg_types=result_types)
        for block in list(region.blocks):
            last = block.last_op
            assert last is not None
            if isinstance(last, cf.SwitchOp):
                values = [int(value) for value in last.case_values.get_values()] if last.case_values else []
                _compare_in_turn(last, last.flag, values, jumps(last))
            elif not last.successors:
                replace(last, cf.BranchOp(self.end, *last.operands))
        region.add_block(self.end)
        self.blocks = list(reachable(region))
        self.live = live_values(region) | {self.end: set[SSAValue](self.end.args)}
        self.jumps = {block: jumps(block.last_op) if block.last_op else [] for block in self.blocks}

    def units(self, blocks: Sequence[Block], heads: Collection[Block]) -> dict[Block, Unit]:
        """What a loop's body, or the whole region, is made of, by entry. Each of `heads` is reached from outside."""
        inside = set(blocks).difference(heads)
        edges = {block: [jump.target for jump in self.jumps[block] if jump.target in inside] for block in blocks}
        components = list(_strong_components(edges))
        component_of = {block: component for component in components for block in component}
        arrivals = dict.fromkeys(blocks, 0) | dict.fromkeys(heads, 1)
        for block, targets in edges.items():
            for target in targets:
                arrivals[target] += component_of[target] is not component_of[block]
        units: dict[Block, Unit] = {}
        for component in components:
            entries = [block for block in component if arrivals[block]]
            is_loop = len(component) > 1 or component[0] in edges[component[0]]
            units |= dict.fromkeys(entries, Unit(component, entries, sum(arrivals[x] for x in entries), is_loop))
        return units


def as_blocks(op: scf.IndexSwitchOp) -> Region:
    """Takes the switch's regions, and makes one of them that branches."""
    cases = [region.detach_block(region.block) for region in (*op.case_regions, op.default_region)]
    placeholder = cf.BranchOp(cases[-1])
    placeholder.location = op.location
    region = Region([Block([placeholder]), *cases])
    _compare_in_turn(placeholder, op.arg, list(op.cases.iter_values()), [Jump(case) for case in cases])
    return region


def _compare_in_turn(switch: Operation, key: SSAValue, values: Sequence[int], ways: Sequence[Jump]) -> None:
    """Puts a chain of tests in the place of a terminator. The last of `ways` is the default."""
    block, region = switch.parent, switch.parent_region()
    assert block is not None
    assert region is not None
    assert isinstance(key.type, IntegerType | IndexType)
    for value, way in zip(values, ways[:-1], strict=True):
        (is_hit,) = insert_before(switch, arith.CmpiOp(key, constant_before(switch, value, key.type), "eq"))
        region.add_block(otherwise := Block())
        insert_before(switch, cf.ConditionalBranchOp(is_hit, way.target, way.arguments, otherwise, []))
        otherwise.add_op(block.detach_op(switch))
        block = otherwise
    insert_before(switch, cf.BranchOp(ways[-1].target, *ways[-1].arguments))
    Rewriter.erase_op(switch)


def _strong_components(edges: dict[Block, list[Block]]) -> Iterator[list[Block]]:
    """Gabow's path-based algorithm, without recursion."""
    place: dict[Block, int | None] = {}
    open_blocks: list[Block] = []
    starts: list[int] = []
    path: list[tuple[Block | None, Iterator[Block]]] = [(None, iter(edges))]
    while path:
        block, targets = path[-1]
        if (target := next(targets, None)) is None:
            path.pop()
            if block is not None and starts[-1] == place[block]:
                component = open_blocks[starts[-1] :]
                del open_blocks[starts.pop() :]
                place |= dict.fromkeys(component)
                yield component
        elif target not in place:
            starts.append(len(open_blocks))
            place[target] = len(open_blocks)
            open_blocks.append(target)
            path.append((target, iter(edges[target])))
        elif (earlier := place[target]) is not None:
            while starts[-1] > earlier:
                starts.pop()
