"""One address space over separate buffers. They lie far apart, so a stray access meets none of the others."""

from ptoas.sim.memory import Memory, Region, RunError

_SPACING = 1 << 44


class AddressSpace:
    def __init__(self) -> None:
        self._memories: list[Memory] = []

    def base_of(self, memory: Memory) -> int:
        if memory not in self._memories:
            self._memories.append(memory)
        return (self._memories.index(memory) + 1) * _SPACING

    def region(self, address: int, item: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Region:
        number = (address + _SPACING // 2) // _SPACING
        if not 1 <= number <= len(self._memories):
            raise RunError(f"uses the address {address:#x}, which is in no argument and no stack")
        return Region(self._memories[number - 1], address - number * _SPACING, item, shape, strides)
