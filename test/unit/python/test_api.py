"""The functions of the package itself."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr

import ptoas
from ptoas.cli import main
from support.compiling import SAMPLES

ADD = next(path for path in SAMPLES if path.name == "vector_add.pto")
SYNC = "--enable-insert-sync"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_path_text_and_a_module_compile_as_the_command_does(sample, capfd):
    assert main([str(sample), SYNC, "--pto-level=level3"]) == 0
    expected, module = capfd.readouterr().out, ptoas.parse(sample)
    before = str(module)
    assert [ptoas.compile(kernel, SYNC) for kernel in (sample, sample.read_text(), module, module)] == [expected] * 4
    assert str(module) == before


def test_calls_leave_nothing_behind_and_may_overlap():
    kernels = SAMPLES * 2
    expected = [ptoas.compile(kernel, SYNC) for kernel in kernels]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda kernel: ptoas.compile(kernel, SYNC), kernels)) == expected
    for kernel in SAMPLES:
        module = weakref.ref(ptoas.parse(kernel))
        gc.collect()
        assert module() is None


def test_a_compile_does_without_the_implicit_builder_which_is_not_safe_in_threads(monkeypatch):
    monkeypatch.delattr("xdsl.builder._override_operation_post_init")
    assert any("for (" in cpp for cpp in [ptoas.compile(kernel, SYNC) for kernel in SAMPLES])


def test_check_returns_only_for_a_proof():
    assert ptoas.check(ADD, SYNC) is None
    with pytest.raises(ptoas.KernelError, match="race") as raised:
        ptoas.check(ADD)
    assert not isinstance(raised.value, ptoas.NotDecidedError)
    assert raised.value.diagnostics[-1].position.file == str(ADD)


def test_an_error_in_a_module_shows_the_line_that_made_the_op(tmp_path):
    (script := tmp_path / "make.py").write_text("import ptoas\nadd_tiles(a, b)\n")
    module = ptoas.parse(ADD)
    add = next(op for op in module.walk() if op.name == "pto.tadd")
    add.location = FileLineColLoc(StringAttr(str(script)), IntAttr(2), IntAttr(1))
    add.attributes["layuot"] = StringAttr("")
    with pytest.warns(ptoas.KernelWarning, match=r"make.py:2:1: warning: .*\nadd_tiles\(a, b\)\n\^") as said:
        ptoas.compile(module)
    assert said[0].filename == __file__


@pytest.mark.parametrize(
    ("kernel", "flags", "error", "message"),
    [
        ("func.func @f() {", "", ptoas.KernelError, "<text>:1:17: error"),
        ("missing.pto", "", ptoas.KernelError, "missing.pto: error: cannot read"),
        (ADD, ["--enable-insert-sync"], TypeError, "one string, not a list"),
        (ADD, "--pto-backend=vpto --pto-arch=a5", ptoas.KernelError, "--emit-vpto"),
        (3, "", TypeError, "not int"),
        (ADD, "-o k.cpp", ValueError, "cannot name an input or an output"),
        (ADD, "--pto-backend=linx --emit-linx-object", ValueError, "a call gives text"),
    ],
)
def test_wrong_input_is_an_exception(kernel, flags, error, message):
    with pytest.raises(error, match=message):
        ptoas.compile(kernel, flags)
