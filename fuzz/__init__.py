"""Fuzz targets. `python -m fuzz --help` says how to run them."""
