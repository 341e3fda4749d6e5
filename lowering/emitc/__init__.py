"""The back end for PTO-ISA C++."""
