"""The simulator of encoded Linx words."""
