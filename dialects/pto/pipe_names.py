"""The ways in which a sync op names a pipe: directly, or by a kind of op that runs on it."""

import re

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import Parser
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.attributes import PipeAttr
from ptoas.dialects.pto.enum_syntax import Bracketed, parse_enum
from ptoas.dialects.pto.target import Pipe


class SyncOpType(StrEnum):
    TLOAD = "TLOAD"
    TSTORE_ACC = "TSTORE_ACC"
    TSTORE_VEC = "TSTORE_VEC"
    TMOV_M2L = "TMOV_M2L"
    TMOV_M2S = "TMOV_M2S"
    TMOV_M2B = "TMOV_M2B"
    TMOV_M2V = "TMOV_M2V"
    TMOV_V2M = "TMOV_V2M"
    TMATMUL = "TMATMUL"
    TVEC = "TVEC"
    TVECWAIT_EVENT = "TVECWAIT_EVENT"


_PIPES = {
    SyncOpType.TLOAD: Pipe.MTE2,
    SyncOpType.TSTORE_ACC: Pipe.FIX,
    SyncOpType.TSTORE_VEC: Pipe.MTE3,
    SyncOpType.TMOV_M2L: Pipe.MTE1,
    SyncOpType.TMOV_M2S: Pipe.FIX,
    SyncOpType.TMOV_M2B: Pipe.MTE1,
    SyncOpType.TMOV_M2V: Pipe.V,
    SyncOpType.TMOV_V2M: Pipe.FIX,
    SyncOpType.TMATMUL: Pipe.M,
    SyncOpType.TVEC: Pipe.V,
    SyncOpType.TVECWAIT_EVENT: Pipe.V,
}

_ABSENT_PIPE = re.compile(r"PIPE_(MTE4|MTE5|V2|NUM|UNASSIGNED)|VIRTUAL_PIPE_MTE2_L1[AB]")
"""Upstream's enum has these too."""
_NEXT_NAME = re.compile(r'(?:#pto\.\w+)?\s*[<"]?\s*(\w*)')


@irdl_attr_definition
class PipeEventTypeAttr(Bracketed, EnumAttribute[SyncOpType]):
    name = "pto.pipe_event_type"


@irdl_attr_definition
class SyncOpTypeAttr(Bracketed, EnumAttribute[SyncOpType]):
    """The older name of `pto.pipe_event_type`."""

    name = "pto.sync_op_type"


def pipe_named_by(attribute: object) -> Pipe:
    assert isinstance(attribute, PipeAttr | PipeEventTypeAttr | SyncOpTypeAttr)
    return attribute.data if isinstance(attribute, PipeAttr) else _PIPES[attribute.data]


def _next_name(parser: Parser) -> str:
    """The enum member that comes next, in whichever way it is wrapped."""
    found = _NEXT_NAME.match(parser.lexer.input.content, parser.pos)
    return found[1] if found else ""


def parse_pipe(parser: Parser) -> EnumAttribute[Pipe]:
    if _ABSENT_PIPE.fullmatch(name := _next_name(parser)):
        parser.raise_error(f"no a2, a3 or a5 core has the pipe {name}; expected one of: {', '.join(Pipe)}")
    return parse_enum(parser, PipeAttr)


def parse_op_type(parser: Parser) -> EnumAttribute[SyncOpType]:
    """A kind of op, under either attribute's name or under none."""
    is_older = parser.parse_optional_characters(f"#{SyncOpTypeAttr.name}")
    return parse_enum(parser, SyncOpTypeAttr if is_older else PipeEventTypeAttr)


def parse_pipe_or_op_type(parser: Parser) -> EnumAttribute[Pipe] | EnumAttribute[SyncOpType]:
    return parse_pipe(parser) if "PIPE_" in _next_name(parser) else parse_op_type(parser)
