"""Each limit on the input lets through what is at it, and refuses what is past it by name."""

import pytest

import ptoas
from ptoas.bytecode import BytecodeError, decoder, records
from ptoas.bytecode.convert import to_bytecode, to_text
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.linx.releases import DEFAULT_RELEASE
from ptoas.linx import assembler, disassembler, elf, program
from ptoas.lowering.vpto import kinds
from ptoas.text import limits
from ptoas.text.source import Source
from support.compiling import compile_text, error_of

TILE = "!pto.tile_buf<vec, 8x8xf32>"


def kernel(body, before="", after=""):
    return f"{before}\nfunc.func @k(%n: index) {{\n{body}\nreturn\n}}\n{after}"


def marked(attribute, before=""):
    return kernel(f"pto.barrier <PIPE_ALL> {{a.b = {attribute}}}", before)


def located(location, after=""):
    return kernel(f"pto.barrier <PIPE_ALL> loc({location})", after=after)


def aliases(sigil, first, following, count):
    lines = (f"{sigil}a{at + 1} = {following.replace('LAST', f'{sigil}a{at}')}" for at in range(count))
    return "\n".join([f"{sigil}a0 = {first}", *lines])


def declared(struct, before=""):
    return kernel(f"%s = pto.declare_struct -> {struct}", before)


NESTED = {
    "regions": lambda depth: kernel(
        "scf.for %i = %n to %n step %n {" + "pto.section.cube {" * (depth - 2) + "}" * (depth - 1)
    ),
    "arrays": lambda depth: marked("[" * depth + "]" * depth),
    "dictionaries": lambda depth: marked("{a = " * (depth - 1) + "{}" + "}" * (depth - 1)),
    "structs": lambda depth: declared("!pto.struct<" * (depth - 1) + "i32" + ">" * (depth - 1)),
    "locations": lambda depth: located('"a"(' * (depth - 1) + "unknown" + ")" * (depth - 1)),
    "attribute aliases": lambda depth: marked(f"#a{depth - 1}", aliases("#", "[]", "[LAST]", depth - 1)),
    "type aliases": lambda depth: declared(f"!a{depth - 1}", aliases("!", "i32", "!pto.struct<LAST>", depth - 1)),
    "location aliases": lambda depth: located(
        f"#a{depth - 1}", aliases("#", "loc(unknown)", 'loc(callsite("f" at LAST))', depth - 1)
    ),
}


@pytest.mark.parametrize("kind", NESTED)
def test_nesting(kind):
    most = 64 if kind == "regions" else 32
    assert "@k" in compile_text(NESTED[kind](most), emit_ir=True)
    assert f"nested more than {most} deep" in error_of(NESTED[kind](most + 1)).message


def test_the_deepest_type_in_the_deepest_region_of_the_generic_form():
    struct = "!pto.struct<" * 31 + "i32" + ">" * 31
    text = kernel("pto.section.cube {" * 62 + f"pto.declare_struct -> {struct}" + "}" * 62)
    generic = compile_text(text, passes="", emit_ir=True, generic_ir=True)
    assert compile_text(generic, passes="", emit_ir=True, generic_ir=True) == generic


def test_tuning_leaves_loops_that_are_too_deep_to_estimate():
    loops = "".join(f"scf.for %i{depth} = %n to %m step %n {{" for depth in range(40))
    work = f"%t = pto.alloc_tile : {TILE} pto.tabs ins(%t : {TILE}) outs(%t : {TILE})"
    text = kernel(loops + work + "}" * 40).replace("%n: index", "%n: index, %m: index")
    options = {"level": "level2", "insert_sync": True}
    assert compile_text(text, tune=True, **options) == compile_text(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        declared("!a50", aliases("!", "i32", "!pto.struct<LAST, LAST>", 50)),
        marked("#a50", aliases("#", "1", "[LAST, LAST]", 50)),
        located("#a30", aliases("#", "loc(unknown)", "loc(fused[LAST, LAST])", 30)),
    ],
    ids=["types", "attributes", "locations"],
)
def test_aliases_that_double(text):
    assert "stands for more than the limit of 256 KiB" in error_of(text).message


def test_an_alias_counts_at_each_use_but_the_comments_after_it_do_not():
    uses = f"[{', '.join(['#a'] * 400)}]"
    assert "the limit of 64 MiB" in error_of(marked(uses, f'#a = "//{"x" * 200_000}"')).message
    assert "k(" in compile_text(marked(uses, f"#a = 1 // {'x' * 200_000}"))


@pytest.mark.parametrize(
    ("within", "beyond", "message"),
    [
        (f"tensor<{'1x' * 16}f32>", f"!pto.tensor_view<{'1x' * 17}f32>", "at most 16 dimensions"),
        ("dense<0> : tensor<8x8xi32>", "dense<0> : tensor<65xi32>", "64 elements at most"),
        ("dense<1> : tensor<2xi8>", "dense<1> : tensor<2xcomplex<i8>>", "complex numbers are not supported"),
        ("1.0 : f64", "1.0 : f80", "the type is too wide"),
    ],
)
def test_sizes_in_attributes(within, beyond, message):
    assert "a.b" in compile_text(marked(within), emit_ir=True)
    assert message in error_of(marked(beyond)).message


@pytest.mark.parametrize("op", ["pto.barrier <PIPE_ALL>", '"pto.get_block_idx"() : () -> i64'])
def test_too_many_ops_are_refused_before_any_is_parsed(op, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPS", 10)
    assert "k(" in compile_text(kernel(f'// pto.tabs\n{op} loc("pto.py":1:1)\n' * 8))
    error = error_of(kernel("wrong\n" + f"{op}\n" * 10))
    assert (error.message, error.position.line) == (limits.TOO_MANY_OPS, 13)


@pytest.mark.parametrize("body", ["return\n" * 10, "return" + "".join(f" ^b{at}:" for at in range(9))])
def test_blocks_and_ops_without_a_dialect_count_too(body, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPS", 10)
    assert error_of(kernel(body)).message == limits.TOO_MANY_OPS


def test_tokens(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPS", 10)
    monkeypatch.setattr(limits, "MAX_TOKENS", 100)
    assert "k(" in compile_text(marked([1] * 30))
    assert "the limit of 100 tokens" in error_of(marked([1] * 50)).message


def test_the_length_of_a_token():
    assert "the token is longer than the limit of 1 MiB" in error_of(kernel("x" * ((1 << 20) + 1))).message
    assert error_of(marked(f"0x{'f' * 4000} : index"), emit_ir=True).message == "the number is too large"


@pytest.mark.parametrize(
    "op",
    [
        "pto.declare_tile -> !pto.tile_buf<vec, ROWSx1024xf32>",
        "pto.declare_local_array -> !pto.local_array<ROWSx1024xf32>",
    ],
)
def test_tiles_and_arrays(op):
    assert "4096x1024" in compile_text(kernel(op.replace("ROWS", "4096")), passes="", emit_ir=True)
    assert "larger than the limit of 16 MiB" in error_of(kernel(op.replace("ROWS", "4097"))).message


def test_subviews_of_subviews():
    chain = [f"%t{at + 1} = pto.subview %t{at}[%n, %n] sizes [8, 8] : {TILE} -> {TILE}" for at in range(33)]
    error = error_of(kernel("\n".join([f"%t0 = pto.declare_tile -> {TILE}", *chain])))
    assert (error.position.line, error.message) == (36, "'pto.subview' op is a subview of subviews more than 32 deep")


def test_a_message_that_quotes_a_long_name_is_cut():
    text = Source("k.pto", "").render(Diagnostic("error", f"%{'x' * 100_000} is not defined"))
    assert len(text) < 5000
    assert text.endswith("xx is not defined\n")


@pytest.mark.parametrize(
    ("module", "limit", "message"), [(records, "MAX_OPS", "ops"), (decoder, "_MOST_SPELT", "types and attributes")]
)
def test_bytecode(module, limit, message, monkeypatch):
    data = to_bytecode(Source("k.pto", kernel("pto.barrier <PIPE_ALL>\n" * 9)))
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(BytecodeError, match=message):
        to_text(data)


def test_linx_words(monkeypatch):
    longer = assembler.assemble(text := "C.BSTOP\n\n" * 4)
    for module in (assembler, disassembler, program):
        monkeypatch.setattr(module, "MAX_WORDS", 3)
    assert len(list(assembler.assemble("C.BSTOP\n" * 3).words())) == 3
    with pytest.raises(CompileError, match="the limit of 500,000 words") as raised:
        assembler.assemble(text)
    assert raised.value.diagnostic.position.line == 7
    with pytest.raises(CompileError, match="the limit of 500,000 words"):
        disassembler.read_words("0 0 0 0", DEFAULT_RELEASE, "words")
    with pytest.raises(CompileError, match="the limit of 500,000 words"):
        disassembler.disassemble(elf.read_object(elf.write_object(longer)))


def test_linx_statements_and_symbols(monkeypatch):
    with pytest.raises(CompileError, match="the limit of 4096 characters"):
        assembler.assemble("a" * 4096 + ":")
    data = elf.write_object(assembler.assemble("C.BSTOP")._replace(functions=dict.fromkeys("abc", 0)))
    monkeypatch.setattr(elf, "_MOST_SYMBOLS", 3)
    with pytest.raises(CompileError, match="the limit of 3 symbols"):
        elf.read_object(data)


def test_calls_that_double_as_they_are_inlined(monkeypatch):
    monkeypatch.setattr(kinds, "_MOST_COPIED_OPS", 100)
    calls = [f"func.call @f{at + 1}(%t) : ({TILE}) -> ()\n" * 2 for at in range(9)] + ["pto.barrier <PIPE_ALL>\n"]
    text = "\n".join(f"func.func private @f{at}(%t: {TILE}) {{ {body} return }}" for at, body in enumerate(calls))
    assert "add up to over 100 ops" in error_of(text, arch="a5", backend="vpto", emit_vpto=True).message


def calls_in_branches(functions, depth):
    def body(number):
        call = f"func.call @f{number - 1}(%c, %t) : (i1, {TILE}) -> ()"
        work = call if number else f"pto.tabs ins(%t : {TILE}) outs(%t : {TILE})"
        return "scf.if %c {\n" * depth + work + "\n}" * depth

    callees = "".join(
        f"func.func private @f{at}(%c: i1, %t: {TILE}) {{{body(at)} return}}\n" for at in range(functions)
    )
    return f"{callees}func.func @k(%c: i1) {{\n%t = pto.alloc_tile : {TILE}\n{body(functions)} return}}"


def test_calls_cannot_nest_regions_past_the_limit():
    vpto = "--pto-arch=a5 --pto-backend=vpto --emit-vpto"
    assert "pto.vabs" in ptoas.compile(calls_in_branches(4, 10), vpto)
    with pytest.raises(ptoas.KernelError, match="regions would then nest over 64 deep"):
        ptoas.compile(calls_in_branches(40, 10), vpto)
    with pytest.raises(ptoas.NotDecidedError, match="with its calls, regions nest more than 64 deep"):
        ptoas.check(calls_in_branches(40, 10), "--enable-insert-sync")
