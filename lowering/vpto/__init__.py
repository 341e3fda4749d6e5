"""The back end for VPTO, which expands tile ops into the instructions of a5."""
