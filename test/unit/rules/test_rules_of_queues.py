"""The rules of queues between cores."""

import pytest

from support.terse import (
    assert_refused,
    initialize,
    queue,
    reserve,
)

REFUSED = [
    (reserve("size = 0, location = <vec>, auto = true"), "size to be greater than 0"),
    (reserve("size = 64, location = <acc>, auto = true"), "location to be vec or mat"),
    (reserve("size = 64, location = <vec>, auto = false"), "a base exactly when auto = false"),
    (reserve("size = 64, size = 64"), "once each"),
    ("cube: " + initialize(), "must be in a function with pto.kernel_kind<vector>"),
    ("vector: " + initialize("dir_mask = 4, slot_size = 64"), "dir_mask to be 1, 2 or 3"),
    ("vector: " + initialize("dir_mask = 1, slot_size = 0"), "slot_size to be greater than 0"),
    ("vector: " + initialize("dir_mask = 1, slot_size = 64, local_slot_num = 9"), "at most slot_num, 8"),
    ("vector: " + initialize("dir_mask = 3, slot_size = 64"), "a consumer buffer for each direction"),
    ("vector: " + initialize("acc_push_epilogue = 1"), "'acc_push_epilogue' is not supported"),
    ("vector: " + initialize(operands="c2v_consumer_buf = $i : i32"), "needs gm_slot_buffer"),
    ("a5: vector: " + initialize("dir_mask = 1, slot_size = 64, local_slot_num = 1"), "no local_slot_num on a5"),
    ("vector: pto.tfree_from_aic {split = 5}", "split to be 0 to 4"),
    ("cube: pto.tpush_to_aiv($t : !t) {split = 0}", "tile in the acc address space"),
    ("cube: pto.tpop_from_aiv {split = 0} -> !t", "tile in the mat address space"),
    ("vector: pto.tpop_from_aic($n, $n) {split = 0} -> !t", "valid sizes only for a ?x? tile"),
    (queue("dir_mask = 3"), "second local address"),
    (queue("dir_mask = 1, flag_base = 15"), "flag_base to be 0 to 14"),
    ("pto.tfree($queue : !queue) {split = 0}", "a queue from this function"),
    (queue() + "; pto.tpush($flat, %q : !flat, !queue) {split = 0}", "acc or vec address space"),
    (queue() + "; pto.tpop($t, %q : !t, !queue) {split = 0}", "a tile from pto.declare_tile"),
    (queue() + "; %m = pto.declare_tile -> !mat; pto.tpop(%m, %q : !mat, !queue) {split = 0}", "does not run that way"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)
