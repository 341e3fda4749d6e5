"""The rules of modules, functions and the standard dialects."""

import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source
from support.compiling import error_of
from support.terse import (
    assert_doubted,
    assert_refused,
    kernel,
)

TILE = "!pto.tile_buf<vec, 8x8xf32>"
HELPER = "attributes {pto.tileop.helper}"
SIMT = "pto.section.simt<<<32, 1, 1>>>"
LAUNCH = "pto.simt_launch @g<<<%i, %i, %i>>>"
THREAD = "func.func private @g() attributes {pto.simt_entry}"
NEGATE = "%not = arith.xori %c, %c : i1"
DOMINATE = "uses %not, whose definition does not dominate it"

REFUSED = [
    ("scf.for %j = $n to $n step %c0 {}", "a positive step, not 0"),
    ("scf.if $flag -> (i32) { scf.yield $i : i32 }", "needs an else"),
    ("scf.if $flag -> (i32) { scf.yield $x : f32 } else { scf.yield $i : i32 }", "(i32), but a region yields (f32)"),
    ('"scf.if"($flag) ({^entry(%j: index): scf.yield}, {}) : (i1) -> ()', "takes no block arguments"),
    ("scf.yield", "must be the last"),
    ("func.call @absent() : () -> ()", "'@absent' could not be found"),
    ("func.func private @inner()", "must be directly in the module"),
    ("arith.constant dense<1> : tensor<2xi32>", "not supported on tensor<2xi32>"),
    (f"arith.constant {1 << 64} : index", "does not fit in 64 bits"),
    ('"arith.cmpi"($i, $i) <{predicate = 10}> : (i32, i32) -> i1', "predicate to be 0 to 9"),
    ('"arith.cmpf"($x, $x) <{predicate = -1}> : (f32, f32) -> i1', "predicate to be 0 to 15"),
    ("arith.index_castui $i : i32 to i64", "between index and an integer type"),
    ("arith.addf $i, $i : i32", "cannot take i32"),
    ("arith.constant dense<0> : vector<8xi16>", "not supported on vector<8xi16>"),
    ("scf.while : () -> () { scf.yield } do { scf.yield }", "first region to end with an scf.condition"),
    ("scf.while : () -> () { scf.condition($flag) } do { scf.condition($flag) }", "to end with an scf.yield"),
    ("scf.while : () -> () { scf.condition($flag) $i : i32 } do { scf.yield }", "its scf.condition passes (i32)"),
    ("scf.while : () -> i32 { scf.condition($flag) $i : i32 } do { scf.yield }", "second region to take (i32), not ()"),
    ("scf.while (%j = $i) : (i32) -> () { scf.condition($flag) } do { scf.yield }", "operands (i32), but a region"),
    ("scf.while : () -> () { scf.condition($flag) } do {}", "one block in each region"),
    ("scf.while : (i32) -> () {} do {}", "an initial value for each operand type"),
    ("scf.index_switch $n -> i32 default {}", "(i32), but a region yields ()"),
    ("scf.index_switch $n case 1 {} case 1 {} default {}", "duplicate case value"),
    ("scf.execute_region -> i32 { cf.br ^end ^end: scf.yield }", "(i32), but a region yields ()"),
    ("scf.if $flag { cf.br ^end ^end: scf.yield }", "block"),
    ('cf.assert $flag, "no"', "no way to stop with a message"),
    ("pto.section.cube { ^entry(%j: index): }", "to have no arguments, not 1"),
    ('"pto.section.vector"() ({}) : () -> ()', "expects one block, not 0"),
    ("pto.fusion_region {} : i32", "to terminate with pto.yield"),
    ("pto.fusion_region { pto.yield() : () -> () } : i32", "to return 1 values, not 0"),
    ("pto.fusion_region { pto.yield($x) : (f32) -> () } : i32", "value #0 to have the type i32, not f32"),
    ("pto.section.cube { pto.yield() : () -> () }", "directly in a pto.fusion_region"),
    ("pto.section.simt<<<32, -1, 1>>> {}", "non-negative i32 launch dimensions"),
    ("pto.section.simt<<<64, 64, 1>>> {}", "1 to 2048 threads, not 4096"),
    ("pto.section.simt<<<64, 1>>> {}", "three launch dimensions, not 2"),
    (f"{SIMT} {{ scf.if $flag {{ {SIMT} {{}} }} }}", "nested pto.section.simt is not allowed"),
    ("pto.syncthreads", "must be in a pto.section.simt"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("func.func private @first()", "redefines @first"),
        ("%c0 = arith.constant 0 : index", "not supported directly in a module"),
        ("func.func private @f() -> i32 attributes {pto.entry}", "is an entry, so it must return nothing"),
        ('func.func private @f() attributes {pto.kernel_kind = "cube"}', "to be a #pto.kernel_kind"),
        ("func.func @f() { pto.barrier <PIPE_V> }", "must end with a return"),
        ("func.func @f() { cf.br ^next ^next: pto.barrier <PIPE_V> }", "must end with a return"),
        (
            "func.func @f(%i: i32) { cf.br ^b(%i : i32) ^b(%x: f32): return }",
            "passes (i32) to a block that takes (f32)",
        ),
        ("func.func @f() { cf.br ^b return ^b: return }", "must be the last op"),
        ("func.func @f() { ^first: cf.br ^first }", "cannot go to the first block"),
        (
            f"func.func @f(%c: i1) -> i1 {{ cf.cond_br %c, ^a, ^b ^a: {NEGATE} cf.br ^b ^b: return %not : i1 }}",
            DOMINATE,
        ),
        (f"func.func @f(%c: i1) {{ cf.br ^b ^never: {NEGATE} return ^b: scf.if %not {{}} return }}", DOMINATE),
        ('module attributes {pto.backend = "llvm"} {}', 'to be "emitc", "vpto" or "linx"'),
        ("module attributes {pto.kernel_kind = 1} {}", "to be a #pto.kernel_kind"),
        ("module { func.func @f() { call @first() : () -> () return } }", "'@first' could not be found"),
        ("func.func @f(%i: i32) { call @first(%i) : (i32) -> () return }", "passes (i32), but @first takes ()"),
        (
            "func.func @f(%i: i32) { call @g(%i) : (i32) -> () return } func.func private @g(f32)",
            "passes (i32), but @g takes (f32)",
        ),
        ("func.func @f() { %i = call @first() : () -> i32 return }", "has the results (i32), but @first returns ()"),
        ('func.func @f() { "func.call"() : () -> () return }', "'callee' expected"),
        ("func.func @f() { call @f() : () -> () return }", "calls itself (@f -> @f)"),
        ("func.func @f() attributes {pto.simt_entry} { pto.section.simt<<<1, 1, 1>>> {} return }", "must not appear"),
        (f"func.func @f() {{ {SIMT} {{ pto.syncthreads }} return }}", "is not supported by the C++ back end"),
        (f"func.func @f(%i: i32) {{ {LAUNCH.replace('@g', '@first')}() : () -> () return }}", "marked with"),
        (f"func.func @f(%i: i32) {{ {LAUNCH}(%i) : (i32) -> () return }} {THREAD}", "to take these arguments"),
        (f"func.func @f(%i: i32) {{ {SIMT} {{ {LAUNCH}() : () -> () }} return }} {THREAD}", "not appear in SIMT code"),
        (f"func.func private @f() -> i32 {HELPER}", "must not return values"),
        (f"func.func private @f(!pto.ptr<f32>) {HELPER}", "take tiles and scalars"),
        (f"func.func @f() {HELPER} {{ pto.barrier <PIPE_V> return }}", "must not contain pipe synchronization"),
        (f"func.func @f() {HELPER} {{ pto.alloc_tile : {TILE} return }}", "Tile allocation or high-level TileOps"),
        (f"func.func @f(%t: {TILE}) {HELPER} {{ pto.tabs ins(%t : {TILE}) outs(%t : {TILE}) return }}", "high-level"),
        (f"func.func @f() {HELPER} {{ {SIMT} {{}} return }}", "SIMT operations directly"),
        (f"func.func @f() {HELPER} {{ call @g() : () -> () return }} func.func private @g() {HELPER}", "another one"),
    ],
)
def test_refused_in_a_module(second_line, message):
    error = error_of(f"func.func private @first()\n{second_line}")
    assert message in error.message
    assert error.position.line == 2


def test_recursion_is_reported_at_the_first_function_of_the_cycle():
    calls = {"outside": "c", "a": "b", "b": "c", "c": "a"}
    error = error_of("\n".join(f"func.func @{f}() {{ call @{g}() : () -> () return }}" for f, g in calls.items()))
    assert "(@a -> @b -> @c -> @a)" in error.message
    assert error.position.line == 2


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("cube: pto.section.vector {}", "never runs"),
        ("pto.section.vector { pto.section.cube {} }", "never runs"),
        ("cube: pto.section.cube {}", None),
    ],
)
def test_a_section_for_the_other_core_draws_a_warning(case, message):
    assert_doubted(case, message)


def test_an_attribute_without_meaning_draws_a_warning():
    text, _ = kernel("tabs t -> t {note = 1, front_end.note = 2}")
    compilation = Compilation(Source("test.pto", text), Options(level="level3"))
    assert "TABS(" in compilation.run()
    assert [(each.severity, each.message, each.position.line) for each in compilation.diagnostics] == [
        ("warning", "'pto.tabs' op ignores the attribute 'note'", 2)
    ]


def test_an_attribute_that_only_shares_a_word_with_the_ops_own_is_no_error():
    text, _ = kernel("trsqrt t -> t {highPrecision = true}")
    compilation = Compilation(Source("test.pto", text), Options(level="level3"))
    assert "TRSQRT(" in compilation.run()
    assert "ignores the attribute 'highPrecision'; it has precisionType" in compilation.diagnostics[0].message
