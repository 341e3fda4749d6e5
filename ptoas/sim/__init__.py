"""Runs PTO IR on NumPy, with each on-chip memory as real bytes."""
