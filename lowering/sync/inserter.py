"""What the three forms of automatic synchronisation have in common."""

from xdsl.passes import ModulePass


class SyncInserter(ModulePass):
    """A pass that answers for the sync of each function that has none of its own."""
