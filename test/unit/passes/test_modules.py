"""What `pto-flatten-modules` refuses. test/lit/passes/flatten_modules.pto shows what it makes."""

import pytest

from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.modules import FlattenModules
from support.compiling import error_of, parse, warnings_of

IMPORT = 'func.func @user() { %0 = pto.import_reserved_buffer {name = "b", peer_func = @f} -> i32 return }'
PUBLIC = "func.func @f() { return }"
PRIVATE = "func.func private @f() { return }"
EMITC = 'attributes {pto.backend = "emitc"}'
VPTO = 'attributes {pto.backend = "vpto"}'


def logically_f(name):
    return f'func.func @{name}() attributes {{pto.ptodsl.logical_name = "f"}} {{ return }}'


def modules(*bodies):
    """One a line. A body may start with the module's attributes, and then has its own braces."""
    return "\n".join(f"module {body}" if body.startswith("attributes") else f"module {{ {body} }}" for body in bodies)


@pytest.mark.parametrize(
    ("bodies", "line", "message"),
    [
        ((IMPORT, PRIVATE), 1, "no other module has a public one"),
        ((IMPORT, PUBLIC, PUBLIC), 1, "2 other modules export one"),
        ((IMPORT, "func.func @f__ptodsl_1() { return }"), 1, "expects 'peer_func' to reference an existing func.func"),
        ((PUBLIC, PUBLIC), 2, "exports @f a second time"),
        ((logically_f("a"), logically_f("b"), "func.func private @f()"), 3, "is ambiguous"),
        ((PUBLIC, "func.func private @f(i32)"), 2, "has another type in another module"),
        (("func.func private @f()", "func.func private @f(i32)"), 2, "has another type in another module"),
        ((PUBLIC, "func.func private @f() attributes {pto.entry} { return }"), 2, "shares the outside name @f"),
        ((f"{EMITC} {{ {PRIVATE} }}", f"{VPTO} {{ {PRIVATE} }}"), 2, 'asks for the back end "vpto"'),
        ((f"{EMITC} {{ {IMPORT} }}", f"{VPTO} {{ {PRIVATE} }}"), 1, "no other module has a public one"),
        (('attributes {pto.target_arch = "a3"} {}', 'attributes {pto.target_arch = "a5"} {}'), 2, "an earlier module"),
        (("attributes {my.mode = 1} {}", "attributes {my.mode = 2} {}"), 2, "they become one module"),
    ],
)
def test_refused(bodies, line, message):
    error = error_of(modules(*bodies))
    assert message in error.message
    assert error.position.line == line


def test_a_module_for_another_arch_draws_a_warning():
    text = modules('attributes {pto.target_arch = "a5"} {}', PUBLIC)
    assert warnings_of(text, arch="a3") == ["this module is for a5, but is compiled for a3"]
    assert warnings_of(text) == []


def test_a_given_back_end_overrides_the_modules():
    module = parse(modules(PRIVATE, f"{VPTO} {{ {PUBLIC} }}"))
    FlattenModules("emitc").apply(PTOContext(Arch.A3), module)
    assert [function.sym_name.data for function in module.ops] == ["f_1", "f"]
