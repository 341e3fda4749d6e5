"""Inserts flags and barriers between the pipes. docs/sync.md describes the method."""
