"""C++ identifiers that stay close to the source's names."""

import re
from collections import Counter

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const consteval
    constexpr constinit const_cast continue co_await co_return co_yield decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
    new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
_MACROS = """
    aicore alloca assert assert_perror block_idx block_num errno i386 issubnormal linux main major math_errhandling
    minor offsetof sched_priority stderr stdin stdout strdupa strndupa timeradd timerclear timercmp timerisset
    timersub unix
"""
_LIBRARY = """
    half pto std comm dcci dsb set_flag wait_flag pipe_barrier set_mask_norm set_vector_mask get_block_idx
    get_block_num get_subblockid get_subblockdim kernel_entry ptoas_auto_sync_tail set_ffts_base_addr cce trap
    get_buf rls_buf ffts_cross_core_sync wait_flag_dev set_intra_block wait_intra_block getFFTSMsg
"""
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} {_LIBRARY}".split())

# The shapes of the library's and the system's own names: MACROS, TypeNames and type_t.
_TYPE_T = r"\w*(\d|size|dsb|line|pipe|event)_t"
_LIKE_A_LIBRARY_NAME = re.compile(
    rf"[A-Z][A-Z0-9_]{{2,}}|[A-Z]{{1,3}}[a-z][A-Za-z0-9]+|{_TYPE_T}"
    r"|[LMP]_[A-Z0-9_]+[fl]\d*x?|[LP]_(tmp|c)[a-z]+|(PRI|SCN)[a-zX]\w+|SYS_\w+|hto[bl]e\d\d|[bl]e\d\dtoh"
)

# A function may overload one of the library's, but cannot share a name with its types, constants or macros.
_NO_FUNCTION_NAME = re.compile(
    rf"{_TYPE_T}|__\w+__|__builtin_\w+|(PIPE|EVENT|DSB)_[A-Z0-9]+|AICORE|NULL|EOF|NAN|INFINITY|DYNAMIC"
    r"|(Chip|Global)?Tensor|Tile|TileType|TileSplitAxis|TPipe|Shape|Stride|[BS]?Layout|PadValue|Direction"
    r"|(Compact|Round|Saturation|ReluPre|PTOAutoSyncTail)Mode|AtomicType|STPhase|SyncCoreType"
    r"|SyncAllMode|FFTS_MODE_VAL"
    r"|PrintFormat|PrefetchAsyncContext|MrgSortExecutedNumList"
)


def _as_identifier(name: str) -> str:
    # A leading underscore is the compiler's own, as in `__gm__`.
    name = re.sub(r"[^A-Za-z0-9_]", "_", name).lstrip("_")
    return name if name[:1].isalpha() else f"v{name}"


class Names:
    """Hands out each identifier once."""

    def __init__(self, outer: "Names | None" = None) -> None:
        self._outer = outer._taken if outer else frozenset[str]()
        self._taken: set[str] = set()
        self._last_suffix: Counter[str] = Counter()

    def local(self, wanted: str) -> str:
        name = _as_identifier(wanted)
        return self.exact(f"{name}_" if name in _RESERVED or _LIKE_A_LIBRARY_NAME.fullmatch(name) else name)

    def function(self, wanted: str) -> str:
        """Callers know a function by name, so it changes only if C++ or PyPTO cannot take it."""
        is_identifier = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", wanted)
        name = wanted if is_identifier else _as_identifier(wanted)
        return self.exact(f"{name.strip('_')}_" if name in _RESERVED or _NO_FUNCTION_NAME.fullmatch(name) else name)

    def exact(self, stem: str) -> str:
        name = stem
        while name in self._taken or name in self._outer:
            self._last_suffix[stem] += 1
            name = f"{stem.rstrip('_')}_{self._last_suffix[stem]}"
        self._taken.add(name)
        return name
