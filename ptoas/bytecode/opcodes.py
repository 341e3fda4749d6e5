"""The opcodes of PTO-BC v0 and the layouts of their records, for reading and writing alike.

Stored files depend on every row, so none may ever change. An op that fits no row has the generic form.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

GENERIC = 0xFFFF
ALWAYS_GENERIC = ("pto.tquant.mx",)
"""Ops without an opcode that every reader knows all the same."""
QUEUE_OPCODES = range(0x1080, 0x1088)
"""Their records are older than a queue's `id`, and leave out the id 0."""


class Immediate(Enum):
    """What a record holds between its attributes and its operands."""

    NONE = auto()
    PREDICATE = auto()
    EVENT = auto()
    CONSTANT = auto()
    TWO_LISTS = auto()
    """A zero, and the lengths of the two lists that follow the first operand."""
    TILE_MASK = auto()
    """Which optional operands there are."""


PREDICATES = 6
"""The comparisons from `eq` to `sge` have a number."""
EVENT_FIELDS = ("src_op", "dst_op", "event_id")
TILE_MASK_BITS = (4, 1, 2)
"""For the address, the valid rows and the valid columns, which is the operands' order."""


class Layout(NamedTuple):
    opcode: int
    name: str
    operands: int | None
    """None if the record counts them, or its immediate does."""
    results: int | None = 0
    """None if the record counts them."""
    regions: int = 0
    immediate: Immediate = Immediate.NONE
    variant: int | None = None
    """The byte that tells apart the ops of one opcode."""
    order: tuple[str, ...] = ()
    """The operands by name, in a record that is older than the op's present form and has no segment sizes."""
    lacks: tuple[str, ...] = ()
    """The attributes and operands that the opcode's first readers do not know."""
    yields: bool = False
    """Whether the op's results, which the record leaves out, are like the values that its first region yields."""


# The opcode, the op, how many operands (* if the record says), and >1 if there is a result.
_PLAIN = """
0000 pto.get_block_idx 0>1             0001 pto.get_block_num 0>1             0002 pto.get_subblock_idx 0>1
0003 pto.get_subblock_num 0>1          1000 pto.addptr 2>1                    1002 pto.barrier 0
1003 pto.mgather 3                     1004 pto.mscatter 3                    1006 pto.tabs 2
1007 pto.tadd 3                        1008 pto.taddc 4                       1009 pto.tadds 3
100A pto.taddsc 4                      100B pto.tand 3                        100C pto.tands 3
100D pto.tci 2                         100E pto.tcmp 3                        100F pto.tcmps 3
1010 pto.tcolexpand 2                  1011 pto.tcolexpandadd 3               1012 pto.tcolexpanddiv 3
1013 pto.tcolexpandexpdif 3            1014 pto.tcolexpandmax 3               1015 pto.tcolexpandmin 3
1016 pto.tcolexpandmul 3               1017 pto.tcolexpandsub 3               1018 pto.tcolmax 2
1019 pto.tcolmin 2                     101A pto.tcolprod 2                    101B pto.tcolsum 3
101C pto.tcvt 2                        101D pto.tdiv 3                        101E pto.tdivs 3
101F pto.texp 2                        1020 pto.texpands 2                    1023 pto.tfillpad 2
1026 pto.tfmod 3                       1027 pto.tfmods 3                      1028 pto.tgather *
1029 pto.tgatherb 3                    102B pto.tgetval 2>1                   102C pto.timg2col 2
102F pto.tload 2                       1030 pto.tlog 2                        1031 pto.tlrelu 3
1034 pto.tmax 3                        1035 pto.tmaxs 3                       1036 pto.tmin 3
1037 pto.tmins 3                       103A pto.tmrgsort *                    103B pto.tmul 3
103C pto.tmuls 3                       103D pto.tneg 2                        103E pto.tnot 2
103F pto.tor 3                         1040 pto.tors 3                        1041 pto.tpartadd 3
1042 pto.tpartmax 3                    1043 pto.tpartmin 3                    1044 pto.tpartmul 3
1045 pto.tprefetch 2                   1046 pto.tprelu 4                      1047 pto.tquant *
1048 pto.trecip 2                      1049 pto.trelu 2                       104A pto.trem 4
104B pto.trems 4                       104C pto.treshape 1>1                  104D pto.trowexpand 2
104E pto.trowexpandadd 3               104F pto.trowexpandexpdif *            1050 pto.trowexpandmax *
1051 pto.trowexpandmin *               1052 pto.trowmax 3                     1053 pto.trowmin 3
1054 pto.trowsum 3                     1055 pto.trsqrt *                      1057 pto.tsel 5
1058 pto.tsels 5                       1059 pto.tset_img2col_padding 1        105A pto.tset_img2col_rpt 1
105B pto.tsetfmatrix 1                 105C pto.tsethf32mode 2                105D pto.tsettf32mode 2
105E pto.tsetval 3                     105F pto.tshl 3                        1060 pto.tshls 3
1061 pto.tshr 3                        1062 pto.tshrs 3                       1063 pto.tsort32 *
1064 pto.tsqrt 2                       1067 pto.tsub 3                        1068 pto.tsubc 4
1069 pto.tsubs 3                       106A pto.tsubsc 4                      106B pto.trowexpandsub *
106C pto.ttrans 3                      106D pto.ttri 2                        106E pto.txor 4
106F pto.txors 4                       1071 pto.tprint 1                      1072 pto.subview *>1
1073 pto.trowexpanddiv *               1074 pto.trowexpandmul *               1075 pto.tdequant 4
1076 pto.taxpy 3                       1077 pto.thistogram 3                  1078 pto.tget_scale_addr 2
1079 pto.trowargmax 3                  107A pto.trowargmin 3                  107B pto.tcolargmax 3
107C pto.tcolargmin 3                  107D pto.tsync *                       107E pto.reserve_buffer 0>1
107F pto.import_reserved_buffer 0>1    1080 pto.aic_initialize_pipe *         1081 pto.aiv_initialize_pipe *
1082 pto.tpush_to_aiv 1                1083 pto.tpush_to_aic 1                1085 pto.tpop_from_aiv *>1
1086 pto.tfree_from_aic 0              1087 pto.tfree_from_aiv 0              1088 pto.set_validshape 3
1089 pto.tconcat 3                     108A pto.trowprod 3                    108B pto.initialize_l2g2l_pipe *>1
108C pto.initialize_l2l_pipe *>1       108D pto.tpush 2                       108E pto.declare_tile 0>1
108F pto.tpop 2                        1090 pto.tfree 1                       1091 pto.comm.tput *
1092 pto.comm.tget *                   1093 pto.comm.tnotify *                1094 pto.comm.twait *
1095 pto.comm.ttest *>1                1096 pto.comm.tbroadcast *             1097 pto.comm.tgather *
1098 pto.comm.tscatter *               1099 pto.comm.treduce *                109A pto.tpartargmax 6
109B pto.tpartargmin 6                 109E pto.yield *                       2000 arith.addi 2>1
2001 arith.ceildivsi 2>1               2004 arith.index_cast 1>1              2005 arith.minui 2>1
2006 arith.muli 2>1                    2007 arith.select 3>1                  2008 arith.subi 2>1
4002 scf.yield *                       6001 func.return *
"""

_FAMILIES = {
    0x102A: {
        "pto.tgemv": 3,
        "pto.tgemv.acc": 4,
        "pto.tgemv.bias": 4,
        "pto.tgemv.mx": 5,
        "pto.tgemv.mx.acc": 6,
        "pto.tgemv.mx.bias": 6,
    },
    0x1032: {"pto.tmatmul": 3, "pto.tmatmul.acc": 4, "pto.tmatmul.bias": 4},
    0x1033: {"pto.tmatmul.mx": 5, "pto.tmatmul.mx.acc": 6, "pto.tmatmul.mx.bias": 6},
}


def _layouts() -> Iterator[Layout]:
    words = iter(_PLAIN.split())
    for code, name, counts in zip(words, words, words, strict=True):
        operands, _, results = counts.partition(">")
        yield Layout(int(code, 16), name, None if operands == "*" else int(operands), int(results or 0))
    for opcode, members in _FAMILIES.items():
        for variant, (name, count) in enumerate(members.items()):
            yield Layout(opcode, name, count, variant=variant)
    yield from (
        Layout(0x0004, "pto.make_tensor_view", None, 1, immediate=Immediate.TWO_LISTS),
        Layout(0x0005, "pto.partition_view", None, 1, immediate=Immediate.TWO_LISTS),
        Layout(0x0006, "pto.section.cube", 0, regions=1, variant=0),
        Layout(0x0006, "pto.section.vector", 0, regions=1, variant=1),
        Layout(0x1001, "pto.alloc_tile", None, 1, immediate=Immediate.TILE_MASK),
        Layout(0x1005, "pto.record_event", 0, immediate=Immediate.EVENT),
        Layout(0x1021, "pto.textract", 4, order=("src", "indexRow", "indexCol", "dst")),
        Layout(0x1022, "pto.textract", 5, order=("src", "fp", "indexRow", "indexCol", "dst")),
        Layout(0x1024, "pto.tfillpad", 2),  # once tfillpad_expand
        Layout(0x1025, "pto.tfillpad", 2),  # once tfillpad_inplace
        Layout(0x102D, "pto.tinsert", 4, order=("src", "indexRow", "indexCol", "dst")),
        Layout(0x102E, "pto.tinsert", 5, order=("src", "fp", "indexRow", "indexCol", "dst")),
        Layout(0x1038, "pto.tmov", 2, order=("src", "dst")),
        Layout(0x1039, "pto.tmov", 3, order=("src", "fp", "dst"), lacks=("accToVecMode", "reluPreMode")),
        Layout(0x1056, "pto.tscatter", 3, order=("src", "indexes", "dst")),
        Layout(0x1065, "pto.tstore", None, order=("src", "dst", "preQuantScalar")),
        Layout(0x1066, "pto.tstore", 3, order=("src", "fp", "dst"), lacks=("stPhase", "atomicType", "reluPreMode")),
        Layout(0x1070, "pto.wait_event", 0, immediate=Immediate.EVENT),
        Layout(0x1084, "pto.tpop_from_aic", None, 1, lacks=("aiv_subblockid",)),
        Layout(0x109C, "pto.tscatter", 2),  # with a mask pattern
        Layout(0x109D, "pto.fusion_region", 0, None, regions=1),
        Layout(0x2002, "arith.cmpi", 2, 1, immediate=Immediate.PREDICATE),
        Layout(0x2003, "arith.constant", 0, 1, immediate=Immediate.CONSTANT),
        Layout(0x4000, "scf.for", 3, regions=1),
        Layout(0x4001, "scf.if", 1, regions=2, yields=True),
        Layout(0x6000, "func.func", 0),
        Layout(0x6002, "func.call", None, None),
    )


@cache
def by_opcode() -> dict[int, list[Layout]]:
    """An opcode's one layout, or its variants in order."""
    table: dict[int, list[Layout]] = {}
    for layout in _layouts():
        table.setdefault(layout.opcode, []).append(layout)
    return table


@cache
def by_name() -> dict[str, list[Layout]]:
    """An op is written in the first of its layouts that fits."""
    table: dict[str, list[Layout]] = {}
    for layout in _layouts():
        table.setdefault(layout.name, []).append(layout)
    return table
