"""Turns a region of blocks and branches into `scf.if` and `scf.while`."""
