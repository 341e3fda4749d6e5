"""The `pto` dialect: every op, type and attribute that the modules of this package define."""

from ptoas.dialects.collecting import collected_dialect

PTO = collected_dialect("pto", __name__)
