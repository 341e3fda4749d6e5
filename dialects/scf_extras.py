"""Spellings of MLIR's `scf` ops that xDSL does not read, or not safely.

The classes here only parse. What they make are xDSL's own ops, which its interpreter looks up by exact class.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Dialect, Region, SSAValue
from xdsl.parser import Parser
from xdsl.traits import IsTerminator


class _ForSyntax(scf.ForOp):
    create = scf.ForOp.create  # type: ignore[assignment]

    def __new__(cls, start: SSAValue, end: SSAValue, step: SSAValue, carried: Sequence[SSAValue], body: Region) -> Any:
        """xDSL would add a missing `scf.yield` with its `ImplicitBuilder`, which two threads cannot use at once."""
        for block in () if carried else body.blocks:
            if block.last_op is None or not block.last_op.has_trait(IsTerminator):
                block.add_op(scf.YieldOp())
        return scf.ForOp(start, end, step, carried, body)


class _WhileSyntax(scf.WhileOp):
    create = scf.WhileOp.create  # type: ignore[assignment]

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        """A loop with no variables may leave out its `()`."""
        if not parser.parse_optional_punctuation(":"):
            return scf.WhileOp.parse(parser)
        start, signature = parser.pos, parser.parse_function_type()
        if signature.inputs.data:
            parser.raise_error("expected an initial value for each operand type", start)
        before = parser.parse_region()
        parser.parse_keyword("do")
        op = scf.WhileOp([], signature.outputs.data, before, parser.parse_region())
        if attributes := parser.parse_optional_attr_dict_with_keyword():
            op.attributes |= attributes.data
        return op


class _IndexSwitchSyntax(scf.IndexSwitchOp):
    create = scf.IndexSwitchOp.create  # type: ignore[assignment]

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        """A case may leave out an `scf.yield` of nothing."""
        op = scf.IndexSwitchOp.parse(parser)
        for region in op.regions:
            if not region.blocks:
                region.add_block(Block())
            if not isinstance(region.blocks[-1].last_op, scf.YieldOp):
                region.blocks[-1].add_op(scf.YieldOp())
        return op


_OWN = {op.name: op for op in (_ForSyntax, _WhileSyntax, _IndexSwitchSyntax)}

SCF = Dialect("scf", [_OWN.get(op.name, op) for op in scf.Scf.operations])
