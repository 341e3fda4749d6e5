"""The words of a compiled module."""

from ptoas.dialects.diagnostics import CompileError, op_error
from ptoas.dialects.linx.releases import RELEASES
from ptoas.linx.assembler import assemble
from ptoas.linx.program import Program
from ptoas.lowering.linx.listing import Listing


def assembled(listing: Listing) -> Program:
    """A line that does not assemble, as inline assembly may not, is an error at the op that it comes from."""
    try:
        return assemble(listing.text, RELEASES[listing.release])
    except CompileError as error:
        assert error.diagnostic.position
        origin = listing.origins[error.diagnostic.position.line - 1] or listing.module
        raise op_error(origin, f"does not assemble: {error}") from None
