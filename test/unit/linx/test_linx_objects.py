"""ELF objects, the lock, and the commands that use them."""

import json
import shutil
import struct
import subprocess
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptoas.cli import main
from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.linx.lock import LOCK_PATH, read_lock
from ptoas.dialects.linx.releases import RELEASES, IsaError
from ptoas.linx.assembler import assemble
from ptoas.linx.disassembler import disassemble
from ptoas.linx.elf import read_object, write_object

HASHES = {
    "0.58.1": "89b872d6eaf0252200bc9349d49b9346e2a69d894cdcc2dcd0fd71911c1e0b8c",
    "0.58.5": "747c509525579dc84038738c9a3ba26ae6ed4ef29a1d302cefb2a7b07fc150a8",
    "0.58.7": "a5f78ecd707bde4a014542158ea257c783796b95fa4fbcce37742e41fee6a881",
}
LEAF = ".globl leaf\nleaf:\nC.BSTART.STD RET\nc.setc.tgt ra\nC.BSTOP\n"
FILL = """\
.globl fill
fill:
  BSTART.TEPL TEXPANDS, FP32
  C.B.DIMI 4, ->lb0
  B.IOT mask=1000, last, ->t<128B>
  B.IOR [a1],[]
  BSTART.TSTORE FP32
  B.IOT t#1, mask=1000, last
  B.IOR [a0],[]
  C.BSTART.STD RET
  c.setc.tgt ra
"""


def stored_object(release="0.58.7"):
    """LEAF as the first version with a Linx back end wrote it. Users keep such files: never change these bytes."""
    abi = f"pto-isa-{release}-mode-function-v1"
    descriptor = f'{{"encoding_abi":"{abi}","encoding_projection_sha256":"{HASHES[release]}","release":"{release}"}}'
    sections = [
        (0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (1, 1, 6, 0, 64, 6, 0, 0, 2, 0),
        (7, 7, 2, 0, 72, 184, 0, 0, 4, 0),
        (21, 2, 0, 0, 256, 48, 4, 1, 8, 24),
        (29, 3, 0, 0, 304, 6, 0, 0, 1, 0),
        (37, 3, 0, 0, 310, 47, 0, 0, 1, 0),
    ]
    return b"".join(
        [
            struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 1, 0xE9, 1, 0, 0, 360, 0, 64, 0, 0, 64, 6, 5),
            bytes.fromhex("0038 9c02 0000 0000"),
            struct.pack("<III4s168s", 4, 165, 1, b"PTO", descriptor.encode()),
            bytes(24) + struct.pack("<IBBHQQ", 1, 0x12, 0, 1, 0, 6),
            b"\0leaf\0",
            b"\0.text\0.note.pto.isa\0.symtab\0.strtab\0.shstrtab\0" + bytes(3),
            *(struct.pack("<IIQQQQIIQQ", *section) for section in sections),
        ]
    )


@pytest.mark.parametrize("release", HASHES)
def test_a_stored_object_opens_and_is_what_we_write(release):
    assert read_object(stored_object(release)) == (RELEASES[release], bytes.fromhex("00389c020000"), {"leaf": 0}, {})
    assert write_object(assemble(LEAF, RELEASES[release])) == stored_object(release)


@pytest.mark.skipif(not shutil.which("readelf"), reason="needs binutils")
def test_readelf_shows_the_note_and_the_function(tmp_path):
    (path := tmp_path / "leaf.o").write_bytes(write_object(assemble(LEAF)))
    shown = subprocess.run(["readelf", "-WSsn", "-p.note.pto.isa", path], capture_output=True, text=True, check=True)
    words = " ".join(shown.stdout.split())
    assert shown.stderr == ""
    for expected in (".note.pto.isa NOTE", "PTO 0x000000a5", "6 FUNC GLOBAL DEFAULT 1 leaf", HASHES["0.58.7"]):
        assert expected in words


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b".note.pto.isa", b".note.pto.xyz", "missing-identity"),
        (b"PTO\0", b"GNU\0", "missing-identity"),
        (b'"release"', b'"version"', "missing-identity"),
        (b'"0.58.7"', b'"0.58.3"', "release-mismatch"),
        (b'"0.58.7"', b'"0.58.5"', "encoding-abi-mismatch"),
        (b"function-v1", b"function-v2", "encoding-abi-mismatch"),
        (b"a5f78ecd", b"c4a0188f", "encoding-hash-mismatch"),
        (b"\1\0\xe9\0", b"\1\0\x3e\0", "not a relocatable little-endian ELF64 object for Linx"),
    ],
)
def test_an_object_of_another_identity_is_refused(old, new, reason):
    with pytest.raises(CompileError, match=reason):
        read_object(stored_object().replace(old, new))


@given(st.dictionaries(st.integers(0, 743), st.integers(0, 255), max_size=4), st.just(744) | st.integers(0, 744))
def test_a_damaged_object_is_an_error_or_means_its_bytes(changes, length):
    data = bytes(changes.get(index, byte) for index, byte in enumerate(stored_object()))[:length]
    try:
        text = disassemble(program := read_object(data))
    except CompileError:
        return
    assert assemble(text).code == program.code


def test_the_lock_is_this_package_s():
    lock = json.loads(LOCK_PATH.read_text())
    assert list(lock["releases"]) == list(RELEASES)
    assert lock["compiler"]["xdsl"] == version("xdsl")
    assert lock["tile_api"]["commit"] == "27386d906e8fdcbd93aec84197939bc0b2c6caea"


def lock_with(**components):
    lock = json.loads(LOCK_PATH.read_text())
    for name, (commit, release) in components.items():
        lock["releases"]["0.58.5"]["components"][name] = {"commit": commit, "release": release}
    return json.dumps(lock)


def test_a_lock_may_pin_more_components():
    api, llvm = "a1f085ea1d3ffd87560f213bedd9038e57b54917", "eb64de8afcbda043aec7e56dae346905dc982039"
    lock = read_lock(lock_with(api=(api, "0.58.5"), llvm=(llvm, "0.58.5")))
    assert lock["0.58.5"].encoding_projection_sha256 == HASHES["0.58.5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lock_with(llvm=("dev-llvm15_56", "0.58.5")), "the llvm of 0.58.5 is at 'dev-llvm15_56', which can move"),
        (lock_with().replace("27386d906e8fdcbd93aec84197939bc0b2c6caea", "linx"), "the tile API is at 'linx'"),
        (lock_with(api=("9" * 40, "0.58.3")), "mixed releases: the api of 0.58.5 is on 0.58.3"),
        (lock_with().replace("pto-isa-0.58.5", "pto-isa-0.58.7"), "mixed releases"),
        (lock_with().replace('".note.pto.isa"', "null"), "emits no note"),
        (lock_with().replace(".note.pto.isa", ".note.linx"), "emits .note.linx"),
        (lock_with().replace('"spec"', '"other"'), "needs 'spec'"),
        ("[", "a lock is a JSON object"),
        (lock_with().replace(f'"{version("xdsl")}"', '"main"'), "xDSL is at 'main', which can move"),
        (lock_with().replace('"tile_api": {', '"tile_api": {"release": "0.58.3", '), "the tile API is on 0.58.3"),
    ],
    ids=range(10),
)
def test_a_bad_lock_is_refused(text, message):
    with pytest.raises(IsaError, match=message):
        read_lock(text)


@pytest.fixture
def ptoas(tmp_path, monkeypatch, capfd):
    def call(command):
        return main(command.split()), *capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "fill.s").write_text(FILL)
    return call


def test_text_goes_round_through_an_object_and_through_words(ptoas, tmp_path):
    for command in ("as fill.s -o first.o --linx-isa=0.58.1", "dis first.o -o back.s", "as back.s -o second.o"):
        assert ptoas(f"linx {command}") == (0, "", "")
    assert (tmp_path / "first.o").read_bytes() == (tmp_path / "second.o").read_bytes()
    assert "release-mismatch: the object is for '0.58.1', not 0.58.7" in ptoas("linx dis first.o --linx-isa=0.58.7")[2]
    (tmp_path / "words").write_text(ptoas("linx as fill.s")[1])
    assert "B.IOT t#1, mask=1000, last " in ptoas("linx dis words --linx-isa=0.58.7")[1]


def test_words_need_a_release(ptoas):
    assert "give --linx-isa" in ptoas("linx dis 0x00009e13")[2]
    assert "B.IOS mask=0001, ->S0<32KB>" in ptoas("linx dis 0x00009e13 --linx-isa=0.58.1")[1]


def test_an_error_shows_its_line_and_writes_nothing(ptoas, tmp_path):
    (tmp_path / "bad.s").write_text("BSTOP\n  C.B.IOS S3\n")
    error = "bad.s:2:3: error: C.B.IOS is retired; use B.IOS\n  C.B.IOS S3\n  ^\n"
    assert ptoas("linx as bad.s -o bad.o") == (1, "", error)
    assert not (tmp_path / "bad.o").exists()


def test_the_lock_command(ptoas, tmp_path):
    assert [json.loads(line)["release"] for line in ptoas("linx lock")[1].splitlines()] == list(HASHES)
    (tmp_path / "lock").write_text(lock_with(api=("linx", "0.58.5")))
    status, _, error = ptoas("linx lock lock")
    assert (status, error.startswith("lock: error: the api of 0.58.5 is at 'linx'")) == (1, True)


def test_assembly_text_is_not_run(ptoas):
    status, _, error = ptoas("run fill.s --out out")
    assert (status, "assemble it first" in error) == (1, True)


def test_an_object_runs(ptoas):
    np.save("a.npy", np.zeros(5, np.float32))
    ptoas("linx as fill.s -o fill.o")
    usage = "simulated 2 tile blocks; peak pool use: 128B Local, 0B Shared, of 256KB each\n"
    assert ptoas("run fill.o --out out a.npy -2.5") == (0, "", usage)
    assert np.load("out/arg0.npy").tolist() == [-2.5, -2.5, -2.5, -2.5, 0]
    assert "fill.o: error: at 0xe: TSTORE uses the address 0x7" in ptoas("run fill.o --out out 7 1.0")[2]
    assert "compiled already" in ptoas("run fill.o --linx-pes=4 --out out a.npy 1.0")[2]
