"""Addresses, scratch tiles, and what follows from them."""
