"""A PE's registers, and the instructions of a scalar block."""

import operator
from collections.abc import Callable

import numpy as np

from ptoas.dialects.linx.instructions import ScalarOp
from ptoas.dialects.linx.operations import REGISTERS, THREAD_ID
from ptoas.sim.linx.addresses import AddressSpace
from ptoas.sim.linx.tiles import Hands, Pool
from ptoas.sim.memory import RunError

WORD = np.dtype("<i8")
_MODULUS = 1 << 64


def signed(number: int) -> int:
    return (number + _MODULUS // 2) % _MODULUS - _MODULUS // 2


def _unsigned(function: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda left, right: function(left % _MODULUS, right % _MODULUS)


def _quotient(left: int, right: int) -> int:
    if right == 0:
        raise RunError("divides by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: int, right: int) -> int:
    return left - _quotient(left, right) * right


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("add", "addi"), operator.add),
    **dict.fromkeys(("sub", "subi"), operator.sub),
    "and": operator.and_,
    "or": operator.or_,
    "mul": operator.mul,
    "div": _quotient,
    "divu": _unsigned(_quotient),
    "rem": _remainder,
    "remu": _unsigned(_remainder),
    "slli": operator.lshift,
    "srli": _unsigned(operator.rshift),
    "srai": operator.rshift,
    "lui": lambda _, upper: upper << 12,
}
_CONDITIONS: dict[str, Callable[[int, int], int]] = {
    "setc.eq": operator.eq,
    "setc.ne": operator.ne,
    "setc.lt": operator.lt,
    "setc.ge": operator.ge,
    "setc.ltu": _unsigned(operator.lt),
    "setc.geu": _unsigned(operator.ge),
}


class ProcessingElement:
    def __init__(self, number: int, space: AddressSpace) -> None:
        self.number, self.space = number, space
        self.registers = dict.fromkeys(REGISTERS, 0)
        """As signed numbers."""
        self.hands = Hands(Pool("Local", f"PE{number}"))
        self.address = 0
        self.condition = False
        self.target: int | None = None

    def execute(self, op: ScalarOp) -> None:
        mnemonic, result, left_name, right_name, immediate = op
        registers = self.registers
        left, right = registers[left_name or "zero"], registers[right_name or "zero"]
        value = 0
        if function := _ARITHMETIC.get(mnemonic):
            value = signed(function(left, right << immediate if right_name else immediate))
        elif relation := _CONDITIONS.get(mnemonic):
            self.condition = bool(relation(left, right))
        elif mnemonic == "ldi":
            region = self.space.region(left + WORD.itemsize * immediate, WORD.itemsize, (), ())
            value = int(region.memory.fetch(region, WORD))
        elif mnemonic == "sdi":
            self.store(right + WORD.itemsize * immediate, left)
        elif mnemonic == "c.setc.tgt":
            self.target = left
        elif (mnemonic, immediate) == ("ssrget", THREAD_ID):
            value = self.number
        else:
            raise RunError(f"reads the system register {immediate:#x}, but the simulator has only {THREAD_ID:#x}")
        if result and result != "zero":
            registers[result] = value

    def store(self, address: int, value: int) -> None:
        region = self.space.region(address, WORD.itemsize, (), ())
        region.memory.put(region, np.array(value, WORD))
