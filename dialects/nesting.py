"""How deep regions may nest. The parser and many passes recurse on them."""

from xdsl.ir import Operation

MAX_NESTING = 64


def nests_too_deep(callee: Operation, call: Operation) -> bool:
    """Whether the callee's body would, in the call's place."""
    around = 0
    parent = call.parent_op()
    while parent is not None:
        around, parent = around + 1, parent.parent_op()
    return around + _height(callee) - 1 > MAX_NESTING


def _height(op: Operation) -> int:
    inside = (each for region in op.regions for block in region.blocks for each in block.ops if each.regions)
    return 1 + max(map(_height, inside), default=0)
