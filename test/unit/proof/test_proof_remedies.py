"""The notes of a fault point to its cause. A kernel's body starts on line 2."""

from support.proving import is_proved, verdict_of
from support.short_kernels import TILE, short_kernel


def notes_of(body, arch="a3"):
    return [note.message for note in verdict_of(short_kernel(body), arch).diagnostic.notes]


def in_a_loop(body, start="%c0"):
    """The body then starts on line 4."""
    return f"scf.for %i = {start} to %n step %c1 {{\n%id = arith.remsi %i, %c2 : index\n{body}\n}}"


def test_a_computed_buffer_id_is_released_by_the_same_id():
    body = 'pto.get_buf_dyn "PIPE_MTE2", %id, 0\n{}pto.get_buf_dyn "PIPE_V", %id, 0\npto.rls_buf_dyn "PIPE_V", %id, 0'
    remedy = notes_of(in_a_loop(body.format("")), "a5")[-1]
    assert remedy == 'to mend it, write `pto.rls_buf_dyn "PIPE_MTE2", ID, 0` with the id of line 4 before line 5'
    assert is_proved(short_kernel(in_a_loop(body.format(remedy.split("`")[1].replace("ID", "%id") + "\n"))), "a5")


def test_a_wait_with_the_wrong_id_is_told_of_the_pending_one():
    remedy = notes_of(in_a_loop("set MTE2 V %id\nwait MTE2 V 0"))[-1]
    assert "flag 1 of the same pipes is set in line 4 and still pending" in remedy


def test_a_priming_set_belongs_before_the_loop():
    body = "set V MTE2 0\n" + in_a_loop("wait V MTE2 %id\nset V MTE2 %id") + "\nwait V MTE2 0\nwait V MTE2 1"
    remedy = notes_of(body)[-1]
    assert "<EVENT_ID1>]` before the loop of line 3" in remedy
    assert is_proved(short_kernel(f"{remedy.split('`')[1]}\n{body}"))


def test_a_late_wait_is_to_be_moved():
    remedy = notes_of("load %a %c0 %c0\nset MTE2 V 0\nabs %a %b\nwait MTE2 V 0")[-1]
    assert remedy == "to mend it, move the wait of line 5 before line 4: it stands too late"


def test_a_wait_whose_set_comes_too_early_is_not_to_be_moved():
    remedy = notes_of("set MTE2 V 0\nload %a %c0 %c0\nabs %a %b\nwait MTE2 V 0")[-1]
    assert "<EVENT_ID1>]` after line 3" in remedy


def test_computed_ids_leave_the_others_free_for_a_remedy():
    remedy = notes_of(in_a_loop("set MTE2 V %id\nwait MTE2 V %id\nload %a %c0 %c0\nabs %a %b"))[-1]
    assert "`pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID2>]` after line 6" in remedy


def test_tiles_that_overlap_by_a_few_bytes_are_pointed_out():
    body = "tile %t {}\nload %a %c0 %c0\nabs %t %t"
    assert any("0 to 1023 and 992 to 2015, overlap by only 32 bytes" in each for each in notes_of(body.format("%c992")))
    assert not any("overlap by only" in each for each in notes_of(body.format("%c0")))


def test_a_negative_id_is_traced_to_its_remsi():
    remedy = notes_of(in_a_loop("set MTE2 V %id\nwait MTE2 V %id", start="%m"))[-1]
    assert remedy.startswith("to mend it, use `arith.remui` in line 3")


def test_a_fault_in_a_callee_names_the_call():
    call = f"func.call @helper(%a) : ({TILE}) -> ()"
    helper = f"func.func private @helper(%t: {TILE}) {{ pto.tabs ins(%t : {TILE}) outs(%t : {TILE}) return }}"
    text = short_kernel(f"{call}\npto.barrier <PIPE_ALL>\nload %a %c0 %c0\n{call}")
    note = verdict_of(f"{text}\n{helper}").diagnostic.notes[0]
    assert (note.message, note.position.line) == ("this op runs in this call of @helper", 5)
