"""The prover against the concrete machine, on random kernels with good sync and with damaged sync."""

import re
from itertools import product

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ptoas.lowering.proof import facts, ledger, paths
from ptoas.lowering.proof.verdicts import Outcome
from support.compiling import compile_text, parse
from support.programs import programs
from support.proving import first_fault, is_proved, purposes, verdict_of
from support.traps import traps

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

ARGUMENTS = [(0, 0), (0, 3), (1, 4), (2, 1), (3, 0), (4, 2), (5, 5)]
RINGS = programs(core="vector", menu=("load", "add_scalar", "get_value"), style="ringed", helpers=0)
FORMS = st.sampled_from(["flags", "flags", "flags", "bufid", "barriers"])
DAMAGE = ("delete", "delete all alike", "move", "move", "renumber")
_SYNC = re.compile(r"\s*pto\.(set_flag|wait_flag|barrier|get_buf|rls_buf)\b")
_PLAIN_OP = re.compile(r"\s*(%\w+ = )?(pto|arith)\.[^{]*$")


def synchronised(kernel, form="flags"):
    form = "flags" if (form, kernel.arch) == ("bufid", "a3") else form
    options = {"sync_form": form, "event_ids": kernel.event_ids}
    return compile_text(kernel.text, arch=kernel.arch, insert_sync=True, emit_ir=True, **options)


def inserted_sync_is_proved(kernel, form):
    verdict = verdict_of(synchronised(kernel, form), kernel.arch)
    assert verdict.outcome is Outcome.PROVED, verdict.diagnostic


@settings(max_examples=60)
@given(programs() | RINGS, FORMS)
def test_inserted_sync_is_proved(kernel, form):
    inserted_sync_is_proved(kernel, form)


def damaged(text, random, ways):
    """One or two sync ops are deleted, moved or renumbered. Flags mostly stay in balance, so that races get a turn."""
    lines = text.splitlines()
    for _ in range(random.choice([1, 1, 2])):
        if not (places := [number for number, line in enumerate(lines) if _SYNC.match(line)]):
            break
        at, how = random.choice(places), random.choice(ways)
        if how == "delete":
            del lines[at]
        elif how == "delete all alike":
            ending = re.sub(r"^\s*pto\.(set|wait|get|rls)", "", lines[at])
            lines = [line for line in lines if not line.endswith(ending)]
        elif how == "renumber":
            lines[at] = re.sub(r"EVENT_ID\d", f"EVENT_ID{random.randint(1, 3)}", lines[at])
        else:
            step = random.choice([-1, 1])
            for _ in range(random.randint(1, 8)):
                if _PLAIN_OP.match(lines[at + step]):
                    lines[at], lines[at + step] = lines[at + step], lines[at]
                    at += step
    return "\n".join(lines)


def proof_is_sound(kernel, form, random, ways=DAMAGE):
    text = damaged(synchronised(kernel, form), random, ways)
    if fault := first_fault(text, kernel.arch, ARGUMENTS):
        assert not is_proved(text, kernel.arch), f"proved, but {fault}:\n{text}"


@settings(max_examples=60)
@given(programs() | RINGS, FORMS, st.randoms(use_true_random=False))
def test_damaged_sync_that_fails_in_a_run_is_not_proved(kernel, form, random):
    proof_is_sound(kernel, form, random)


def paths_are_sound(text):
    if is_proved(text):
        fault = first_fault(text, "a3", product((-2, 0, 1, 2, 3, 4, 5, 7, 13), repeat=2))
        assert fault is None, f"proved, but the trap is reached:\n{text}"


@settings(max_examples=40)
@given(traps())
def test_no_path_that_a_run_takes_is_ruled_out(text):
    paths_are_sound(text)


def needless_sync_can_go(kernel):
    """Barriers everywhere, on top of the flags, leave much that is not needed."""
    text = compile_text(synchronised(kernel), arch=kernel.arch, insert_sync=True, sync_form="barriers", emit_ir=True)
    found = purposes(parse(text, kernel.arch))
    gone = {each.location.line.data for op, it in found.items() if not it.is_needed for each in (op, *it.partners)}
    rest = "\n".join(line for number, line in enumerate(text.splitlines(), 1) if number not in gone)
    assert first_fault(rest, kernel.arch, ARGUMENTS) is None
    assert is_proved(rest, kernel.arch)


@settings(max_examples=15)
@given(programs() | RINGS)
def test_all_that_is_not_needed_can_go_together(kernel):
    needless_sync_can_go(kernel)


def forget_earlier_iterations(patch):
    patch.setattr(ledger.Ledger, "aged", lambda self, bits, loop: 0)


def forget_a_loop_at_its_exit(patch):
    patch.setattr(ledger.Ledger, "left", lambda self, bits, loop: 0)


@pytest.mark.parametrize("sabotage", [forget_earlier_iterations, forget_a_loop_at_its_exit])
def test_the_property_of_damaged_sync_fails_for_a_broken_prover(sabotage, monkeypatch):
    sabotage(monkeypatch)
    kernels = programs(arch="a3", core="vector", menu=("load", "store"), style="guarded", helpers=0, event_ids=8)
    search = settings(max_examples=600, phases=[Phase.generate], report_multiple_bugs=False)

    @given(kernels, st.randoms(use_true_random=False))
    def without_a_whole_flag(kernel, random):
        proof_is_sound(kernel, "flags", random, ["delete all alike"])

    with pytest.raises(AssertionError, match="proved, but"):
        search(without_a_whole_flag)()


def test_the_property_of_paths_fails_if_facts_outlive_an_iteration(monkeypatch):
    monkeypatch.setattr(paths.Paths, "_assigned", lambda self, changes, known, *_, **__: [_as_first(changes, known)])
    search = settings(max_examples=600, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match="proved, but"):
        search(given(traps(steps=["loop", "then"]))(paths_are_sound))()


def _as_first(changes, known):
    """Every variable stays 0."""
    return facts.Facts(known.spans | {((unknown, 1),): facts.Range(0, 0) for unknown in changes}, known.remainders)
