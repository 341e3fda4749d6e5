"""How many instructions the vector units of a launch ran."""

from collections import Counter

from xdsl.ir import Operation


class InstructionCounts:
    def __init__(self) -> None:
        self.by_name: Counter[str] = Counter()
        self.loads = self.stores = 0
        """Those that read vec, and those that write it."""

    @property
    def total(self) -> int:
        return self.by_name.total()

    def add(self, op: Operation, *, loads: bool, stores: bool) -> None:
        self.by_name[op.name] += 1
        self.loads += loads
        self.stores += stores

    def __str__(self) -> str:
        return f"vector instructions simulated: {self.total} (loads: {self.loads}, stores: {self.stores})"
