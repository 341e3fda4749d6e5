"""The facts of the Linx block ISA."""
