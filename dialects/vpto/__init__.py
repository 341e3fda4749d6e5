"""VPTO, the instructions of a5. Their names start with `pto.` too, and they are loaded only for input that has one."""

from ptoas.dialects.collecting import collected_dialect

VPTO = collected_dialect("pto", __name__)
