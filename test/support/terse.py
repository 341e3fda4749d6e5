"""A short notation for the cases of the verifiers' tests.

A case is written tersely: `$name` is a function argument, whose type is in TYPES, and `tadd a b -> d` stands for
`pto.tadd ins(%a, %b : ...) outs(%d : ...)`. The op under test is the last one.
A test file may add `types` of its own.
"""

import re

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.target import Arch
from support.compiling import compile_text, error_of, parse, warnings_of

NZ = "blayout=col_major, slayout=row_major"
TILES = {
    "t": "vec, 16x64xf32",
    "half": "vec, 16x64xf16",
    "brain": "vec, 16x64xbf16",
    "tiny": "vec, 16x64xf8E5M2",
    "bytes": "vec, 16x64xi8",
    "shorts": "vec, 16x64xi16",
    "ints": "vec, 16x64xi32",
    "longs": "vec, 16x64xi64, pad=1",
    "upper": "vec, 16x64xf32, valid=8x64",
    "upper_ints": "vec, 16x64xi32, valid=8x64",
    "narrow": "vec, 16x64xf32, valid=16x32",
    "narrow_shorts": "vec, 16x64xi16, valid=16x32",
    "hollow": "vec, 16x64xf32, valid=16x0",
    "empty": "vec, 16x64xf32, valid=0x0",
    "open": "vec, 16x64xf32, valid=?x?",
    "open_shorts": "vec, 16x64xi16, valid=?x?",
    "turned": "vec, 16x64xf32, blayout=col_major",
    "boxed": f"vec, 16x64xf32, {NZ}",
    "zz": "vec, 16x64xf32, slayout=row_major",
    "padded": "vec, 16x64xf32, pad=1",
    "small": "vec, 8x8xf32, pad=1",
    "block": "vec, 1x8xf32",
    "crumb": "vec, 1x4xf32",
    "row": "vec, 1x64xf32",
    "row_ints": "vec, 1x64xi32",
    "col": "vec, 16x1xf32, blayout=col_major",
    "col_ints": "vec, 16x1xi32, blayout=col_major",
    "no_col": "vec, 16x1xf32, valid=16x0, blayout=col_major",
    "empty_col": "vec, 16x1xf32, valid=0x0, blayout=col_major",
    "flat": "mat, 16x64xf32",
    "mat": f"mat, 16x16xf16, {NZ}, pad=1",
    "big_mat": f"mat, 32x32xf16, {NZ}, pad=1",
    "mat_ints": f"mat, 16x16xi32, {NZ}",
    "bias": "bias, 16x16xf16",
    "left": "left, 16x16xf16, slayout=row_major",
    "left_ints": "left, 16x16xi32, slayout=row_major",
    "tall_left": "left, 4096x16xf16, slayout=row_major",
    "right": "right, 16x16xf16, slayout=col_major",
    "right_f32": "right, 16x16xf32, slayout=col_major",
    "right_zz": "right, 16x16xf16, slayout=row_major",
    "wide_right": "right, 16x32xf16, slayout=col_major",
    "half_right": "right, 16x32xf16, valid=16x16, slayout=col_major",
    "acc": f"acc, 16x16xf32, {NZ}, fractal=1024",
    "acc_ints": f"acc, 16x16xi32, {NZ}, fractal=1024",
    "acc_half": f"acc, 16x16xf16, {NZ}, fractal=1024",
    "tall_acc": f"acc, 4096x16xf32, {NZ}, fractal=1024",
}
PARTS = {"part": "16x64xf32", "part_i8": "16x64xi8", "part_f8": "16x64xf8E5M2", "nothing": "0x64xf32"}
SIGNALS = {"signal": "1xi32", "any_signal": "?xi32", "no_signal": "0xi32"}
TYPES = {
    **{name: f"!pto.tile_buf<{text}>" for name, text in TILES.items()},
    **{name: f"!pto.partition_tensor_view<{text}>" for name, text in (PARTS | SIGNALS).items()},
    "view": "!pto.tensor_view<?x?xf32>",
    "p": "!pto.ptr<f32>",
    "array": "!pto.local_array<8xf32>",
    "queue": "!pto.pipe",
    "n": "index",
    "i": "i32",
    "x": "f32",
    "flag": "i1",
}
KINDS = ("cube", "vector")


def spelt_out(op, known):
    if not (terse := re.fullmatch(r"([\w.]+) ([\w ]+) -> (\w+)(.*)", op)):
        return op
    name, inputs, output, attributes = terse.groups()
    types = [f"!{each}" if each in known else "i32" if each == "length" else "index" for each in inputs.split()]
    values = [f"${each}" if each in known else f"%{each}" for each in inputs.split()]
    return f"pto.{name} ins({', '.join(values)} : {', '.join(types)}) outs(${output} : !{output}){attributes}"


def kernel(case, types=None):
    """The text and the arch. A case may start with `a5:`, `cube:` or `vector:`; `; ` separates its ops."""
    prefix, body = re.fullmatch(r"((?:(?:a5|cube|vector): )*)(.*)", case).groups()
    known = TYPES | (types or {})
    ops = [spelt_out(op, known) for op in body.split("; ")]
    constants = [
        f"%{name} = arith.constant {name[1:].replace('_', '-')} : index"
        for name in dict.fromkeys(re.findall(r"%(c_?\d+)\b", " ".join(ops)))
    ]
    arguments = ", ".join(f"%{name}: !{name}" for name in dict.fromkeys(re.findall(r"\$(\w+)", " ".join(ops))))
    kind = "".join(f"attributes {{pto.kernel_kind = #pto.kernel_kind<{each}>}}" for each in KINDS if each in prefix)
    text = "\n".join([f"func.func @f({arguments}) {kind} {{", *constants, *ops, "return }"]).replace("$", "%")
    return re.sub(r"!(\w+)\b(?!\.)", lambda alias: known[alias[1]], text), "a5" if "a5" in prefix else "a3"


def last_op(case, types=None):
    """With its arch."""
    text, arch = kernel(case, types)
    module = parse(compile_text(text, arch=arch, passes="", emit_ir=True), arch)
    *_, op = (op for op in module.walk() if isinstance(op, PTOOp))
    return op, Arch(arch)


def subview(offsets, result, valid="", source="t", sizes="8, 64"):
    return f"pto.subview ${source}[{offsets}] sizes [{sizes}] {valid} : !{source} -> !pto.tile_buf<{result}>"


def tensor_view(shape, result):
    return f"pto.make_tensor_view $p, shape = [{shape}], strides = [{shape}] : !pto.tensor_view<{result}>"


def partition(sizes, result):
    return f"pto.partition_view $view, offsets = [$n, $n], sizes = [{sizes}] : !view -> {result}"


def reserve(settings):
    return f'pto.reserve_buffer {{name = "b", {settings}}} -> i32'


def initialize(settings="", operands="gm_slot_buffer = $p : !p, c2v_consumer_buf = $i : i32"):
    return f"pto.aiv_initialize_pipe {{{settings or 'dir_mask = 1, slot_size = 64'}}} ({operands})"


def queue(settings="dir_mask = 1"):
    return f"%q = pto.initialize_l2l_pipe {{slot_size = 64, {settings}}} ($i : i32) -> !queue"


def tput(dst, src, *staging):
    types = ", ".join(f"!{name}" for name in (dst, src, *staging))
    return f"pto.comm.tput(${dst}, ${src}, buf({', '.join(f'${name}' for name in staging)}) : {types})"


def twait(signal):
    return f"pto.comm.twait(${signal}, $i : !{signal}, i32) {{cmp = #pto<wait_cmp eq>}}"


def through_window(source, rows, cols, window, op):
    """`op` on %w, the top-left corner of `source`, whose type it calls WINDOW."""
    narrow = subview("%c0, %c0", window, source=source, sizes=f"{rows}, {cols}")
    return f"%w = {narrow}; {op.replace('WINDOW', f'!pto.tile_buf<{window}>')}"


def assert_refused(case, message, types=None):
    text, arch = kernel(case, types)
    error = error_of(text, arch=arch, passes="", emit_ir=True)
    assert message in error.message
    assert error.position.line == text.count("\n")


def assert_accepted(case, types=None):
    text, arch = kernel(case, types)
    op_name = re.findall(r"(?<![!#])pto\.[\w.]+", text)[-1]
    assert op_name in compile_text(text, arch=arch, passes="", emit_ir=True)


def assert_doubted(case, message, types=None):
    """The case draws one warning with the message or, for None, no warning."""
    text, arch = kernel(case, types)
    found = warnings_of(text, arch=arch, passes="", emit_ir=True)
    assert [message in each for each in found] == [True] * bool(message), found
