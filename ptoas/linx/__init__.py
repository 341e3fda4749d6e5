"""The Linx assembler and disassembler, and their ELF objects."""
