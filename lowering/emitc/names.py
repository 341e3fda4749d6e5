"""C++ identifiers that stay close to the source's names."""

import re

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const consteval
    constexpr constinit const_cast continue co_await co_return co_yield decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
    new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
_MACROS = "aicore assert errno i386 linux main major minor offsetof stderr stdin stdout unix block_idx block_num"
_LIBRARY = """
    half pto std comm dcci dsb set_flag wait_flag pipe_barrier set_mask_norm set_vector_mask get_block_idx
    get_block_num get_subblockid get_subblockdim kernel_entry ptoas_auto_sync_tail
"""
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} {_LIBRARY}".split())

# The shapes of the library's and the system's own names: MACROS, TypeNames and type_t.
_LIKE_A_LIBRARY_NAME = re.compile(
    r"[A-Z][A-Z0-9_]{2,}|[A-Z]{1,3}[a-z][A-Za-z0-9]+|\w*\d_t|\w*(size|dsb|line|pipe|event)_t"
)


def _as_identifier(name: str) -> str:
    # A leading underscore is the compiler's own, as in `__gm__`.
    name = re.sub(r"[^A-Za-z0-9_]", "_", name).lstrip("_")
    return name if name[:1].isalpha() else f"v{name}"


class Names:
    """Hands out each identifier once."""

    def __init__(self, outer: "Names | None" = None) -> None:
        self._next_suffix: dict[str, int] = dict(outer._next_suffix) if outer else {}

    def local(self, wanted: str) -> str:
        name = _as_identifier(wanted)
        return self.exact(f"{name}_" if name in _RESERVED or _LIKE_A_LIBRARY_NAME.fullmatch(name) else name)

    def function(self, wanted: str) -> str:
        """Callers know a function by name, so it changes only if C++ or PyPTO cannot take it."""
        is_identifier = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", wanted)
        name = wanted if is_identifier else _as_identifier(wanted)
        return self.exact(f"{name}_" if name in _RESERVED or name in _TYPES_AND_MACROS else name)

    def exact(self, stem: str) -> str:
        name = stem
        while name in self._next_suffix:
            name = f"{stem.rstrip('_')}_{self._next_suffix[stem]}"
            self._next_suffix[stem] += 1
        self._next_suffix[name] = 1
        return name


_TYPES_AND_MACROS = frozenset(("AICORE", "Tensor", "Tile", "GlobalTensor", "TPipe", "NULL", "EOF"))
