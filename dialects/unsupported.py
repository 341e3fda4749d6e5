"""The families of upstream's ops and types that this compiler does not have, so that an error can name them."""

_SIMT = """
    ldg stg store_vfsimt_info get_veccoreid get_laneid get_clock32 get_clock64 prmt mulhi mul_i32toi64 sqrt absf exp log
    sin cos ceil floor rint round fmin fmax pow fma convert threadfence threadfence_block keep resume
"""
_SIMT_PREFIXES = """
    get_tid_ get_block_dim_ get_grid_dim_ get_block_idx_ get_lanemask_ vote_ shuffle_ redux_ atomic_
"""


def why_unsupported(name: str) -> str | None:
    """For the name of an op, a type or an attribute that no dialect defines."""
    dialect, _, stem = name.partition(".")
    if dialect != "pto":
        return None
    if stem.startswith(("vmi.", "vmi_")):
        return "belongs to VMI, which is not supported"
    if stem.startswith("ub."):
        return "belongs to the VPTO of a2 and a3, which is not supported"
    if stem in _SIMT.split() or stem.startswith(tuple(_SIMT_PREFIXES.split())):
        return "belongs to SIMT, which is not supported"
    return None
