"""Asks the prover about text, and asks the concrete machine the same."""

from unittest.mock import patch

from ptoas.lowering.proof import search
from ptoas.lowering.proof.purposes import purposes_in
from ptoas.lowering.proof.verdicts import Outcome, verdicts
from support.buffer_id_run import run_with_buffer_ids
from support.compiling import parse
from support.machine import Fault


def verdict_of(text, arch="a3"):
    """That of the last function, which is the kernel."""
    return verdicts(parse(text, arch))[-1]


def purposes(module):
    return purposes_in(module, verdicts(module))


def is_proved(text, arch="a3"):
    """Spares the search for a witness."""
    with patch.object(search, "find_witness", return_value=None):
        return verdict_of(text, arch).outcome is Outcome.PROVED


def first_fault(text, arch, arguments):
    """What the machine objects to in the first run that has a fault, or None."""
    module = parse(text, arch)
    try:
        for numbers in arguments:
            run_with_buffer_ids(module, arch, numbers)
    except Fault as fault:
        return fault
    return None
