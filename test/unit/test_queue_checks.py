"""Mistakes in a queue's sizes, made by editing the cube and vector sample."""

import pytest

from support.compiling import SAMPLES, error_of, warnings_of

SAMPLE = next(path for path in SAMPLES if path.stem == "cube_vector").read_text()


def edited(*replacements):
    text = SAMPLE
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def test_slots_that_overrun_their_buffer():
    assert warnings_of(edited(("slot_num = 2", "slot_num = 4"))) == [
        "the queue's 4 slots of 16384 bytes do not fit their buffer of 32768 bytes"
    ]


def test_a_tile_larger_than_a_slot():
    assert warnings_of(edited(("slot_size = 16384", "slot_size = 8192"))) == [
        "a tile of 16384 bytes does not fit the queue's slot_size = 8192"
    ]


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ([("slot_num = 2", "slot_num = 13")], "has 13 slots of 16384 bytes, which end past the 196608 bytes of vec"),
        ([("address_space<vec>", "address_space<mat>")], "receives its tiles in vec, but their buffer is in mat"),
    ],
)
def test_slots_outside_the_consumers_memory(replacements, message):
    assert message in error_of(edited(*replacements)).message


def test_a5_does_not_keep_the_second_vector_core_from_a_syncall():
    syncall = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<mix>"
    text = edited(("split = 1", "split = 0"), ("pto.tfree_from_aic", f"{syncall}\npto.tfree_from_aic"))
    # The sample asks which core it is on, and so would be left to decide for itself.
    error = error_of(text.replace("pto.get_subblock_idx", "pto.get_block_idx"), arch="a5")
    assert "must test pto.get_subblock_idx itself" in error.message
    assert "pto.syncall" in text.splitlines()[error.notes[0].position.line - 1]
