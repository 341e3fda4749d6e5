"""One case for each rule of the verifiers, and the odd but valid ops that they must let pass.

A case is written tersely: `$name` is a function argument, whose type is in TYPES, and `tadd a b -> d` stands for
`pto.tadd ins(%a, %b : ...) outs(%d : ...)`. The op under test is the last one.
"""

import re

import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source
from support.compiling import compile_text, error_of, warnings_of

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


def spelt_out(op):
    if not (terse := re.fullmatch(r"([\w.]+) ([\w ]+) -> (\w+)(.*)", op)):
        return op
    name, inputs, output, attributes = terse.groups()
    types = [f"!{each}" if each in TYPES else "i32" if each == "length" else "index" for each in inputs.split()]
    values = [f"${each}" if each in TYPES else f"%{each}" for each in inputs.split()]
    return f"pto.{name} ins({', '.join(values)} : {', '.join(types)}) outs(${output} : !{output}){attributes}"


def kernel(case):
    """The text and the arch. A case may start with `a5:`, `cube:` or `vector:`; `; ` separates its ops."""
    prefix, body = re.fullmatch(r"((?:(?:a5|cube|vector): )*)(.*)", case).groups()
    ops = [spelt_out(op) for op in body.split("; ")]
    constants = [
        f"%{name} = arith.constant {name[1:].replace('_', '-')} : index"
        for name in dict.fromkeys(re.findall(r"%(c_?\d+)\b", " ".join(ops)))
    ]
    arguments = ", ".join(f"%{name}: !{name}" for name in dict.fromkeys(re.findall(r"\$(\w+)", " ".join(ops))))
    kind = "".join(f"attributes {{pto.kernel_kind = #pto.kernel_kind<{each}>}}" for each in KINDS if each in prefix)
    text = "\n".join([f"func.func @f({arguments}) {kind} {{", *constants, *ops, "return }"]).replace("$", "%")
    return re.sub(r"!(\w+)\b(?!\.)", lambda alias: TYPES[alias[1]], text), "a5" if "a5" in prefix else "a3"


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


REFUSED = [
    *(
        (through_window(*case), "cannot take a subview that is narrower than its parent")
        for case in [
            ("padded", 8, 8, "vec, 8x8xf32, pad=1", "pto.tfillpad ins($small : !small) outs(%w : WINDOW)"),
            ("t", 2, 32, "vec, 2x32xf32", "pto.treshape %w : WINDOW -> !row"),
            ("big_mat", 16, 16, TILES["mat"], "pto.tmov ins(%w : WINDOW) outs($left : !left)"),
            ("tall_acc", 16, 16, TILES["acc"], "pto.tmatmul ins($left, $right : !left, !right) outs(%w : WINDOW)"),
        ]
    ),
    (
        through_window("t", 8, 8, "vec, 8x8xf32", "pto.tfillpad ins(%w : WINDOW) outs($small : !small)"),
        "at least as large as src, not 8x8 for 16x64",
    ),
    # Types
    ("pto.declare_tile -> !pto.tile_buf<gm, 8x8xf32>", "a tile lives on the chip"),
    ("pto.declare_tile -> !pto.tile_buf<vec, ?x8xf32>", "rows and cols must be positive constants"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8xf32>", "a tile has two dimensions"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xi7>", "'i7' is not a supported element type"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, valid=9x8>", "valid shape 9x8 exceeds the tile's shape 8x8"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, fractal=7>", "fractal must be 32, 512 or 1024, not 7"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, pad=4>", "expected 0 to 3"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, pad=1, pad=1>", "'pad' is given twice"),
    ("pto.declare_tile -> !pto.tile_buf<loc=vec, dtype=f32, rows=8>", "lacks 'cols'"),
    (f"pto.declare_tile -> !pto.tile_buf<vec, {1 << 63}x8xf32>", "does not fit in 64 bits"),
    # Tiles
    ("pto.alloc_tile : !crumb", "each row to be a multiple of 32 bytes, not 16"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 7x8xf32, blayout=col_major>", "each column to be a multiple of 32"),
    (f"pto.alloc_tile : !pto.tile_buf<mat, 8x16xf16, {NZ}>", "shape 8x16 to be whole boxes of 16x16"),
    ("pto.alloc_tile valid_row = $n : !open", "needs a valid_col operand"),
    ("pto.alloc_tile valid_row = $n : !t", "takes no valid_row operand"),
    ("pto.alloc_tile valid_row = %c17 valid_col = $n : !open", "valid_row to be 0 to 16, not 17"),
    ("pto.set_validshape $t, $n, $n : !t", "valid shape is ?x?"),
    ("pto.set_validshape $open, $n, %c_1 : !open", "valid_col to be 0 to 64, not -1"),
    ("pto.treshape $t : !t -> !flat", "result in the vec address space, not mat"),
    ("pto.treshape $t : !t -> !half", "same total byte size, not 4096 and 2048"),
    ("pto.treshape $t : !t -> !boxed", "between boxed and non-boxed"),
    (subview("$n", "vec, 8x64xf32"), "two offsets and two sizes"),
    (subview("$n, $n", "vec, 4x64xf32"), "shape to be the sizes, 8x64"),
    (subview("$n, $n", "vec, 8x64xi32"), "keep the source's space, element type and layout"),
    (subview("%c9, $n", "vec, 8x64xf32"), "covers rows 9 to 17, but the source has 16"),
    (subview("%c_1, $n", "vec, 8x64xf32"), "covers rows -1 to 7"),
    (subview("$n, $n", "vec, 32x64xf32, valid=1x1", sizes="32, 64"), "covers rows 0 to 32"),
    (subview("$n, $n", f"vec, 8x64xf32, {NZ}", source="boxed"), "in rows to be multiples of 16"),
    (subview("$n, $n", "vec, 8x64xf32, valid=?x64"), "needs valid [...]"),
    (subview("$n, $n", "vec, 8x64xf32", "valid [%c4, %c64]"), "give the result's 8 valid rows"),
    (subview("$n, $n", "vec, 8x64xf32, valid=?x?", "valid [%c9, $n]"), "valid_row to be 0 to 8, not 9"),
    # Views
    ("pto.addptr $p, $n : !p -> !pto.ptr<f16>", "result to have the pointer's type"),
    (tensor_view("$n", "?x?xf32"), "expects 2 sizes and 2 strides"),
    (tensor_view("$n, " * 5 + "$n", "?x" * 6 + "f32"), "at most 5 dimensions, not 6"),
    (tensor_view("%c_1", "?xf32"), "shape[0] not to be negative"),
    (tensor_view("%c8", "4xf32"), "has 8 for shape[0], but the result type has 4"),
    (partition("$n", "!part"), "expects 2 offsets and 2 sizes"),
    (partition("$n, $n", "!part_i8"), "same element type, not f32 and i8"),
    (partition("$n, %c8", "!part"), "has 8 for sizes[1], but the result type has 64"),
    # Movement
    ("tload t -> t", "expected pto.partition_tensor_view, not !pto.tile_buf"),
    ("tload part -> acc", "dst in the vec or mat address space, not acc"),
    ("tload part_f8 -> tiny", "on a3, not f8E5M2"),
    ("tload part -> half", "same element size, not f32 and f16"),
    ("tload nothing -> t", "src's static sizes to be positive"),
    ("a5: tload part -> zz", "a boxed vec dst to use blayout=col_major, slayout=row_major"),
    ("tload part -> t {init_out_buffer = true}", "'init_out_buffer', which is not supported"),
    ("a5: tstore flat -> part", "src in the vec or acc address space, not mat"),
    ("tstore t -> nothing", "dst's static sizes to be positive"),
    ("tstore upper -> part", "src's 512 valid elements, not 1024"),
    ("tstore t -> part_i8", "same element size"),
    ("tstore tiny -> part_f8", "on a3, not f8E5M2"),
    ("tstore acc_half -> part", "src's element type to be i32 or f32"),
    ("tstore acc -> part_i8", "dst's element type to be i32, f16, bf16 or f32"),
    ("tstore t -> part {reluPreMode = #pto<relu_pre_mode normal_relu>}", "only when src is in acc"),
    ("tstore t -> part {atomicTyp = #pto<atomic_type atomic_add>}", "did you mean 'atomicType'?"),
    ("tmov t -> flat", "cannot move a tile from vec to mat on a3"),
    ("tmov t -> t {accToVecMode = #pto.acc_to_vec_mode<single_mode_vec0>}", "only from acc to vec"),
    ("tmov acc_half -> mat", "src's element type to be i32 or f32"),
    ("tmov t -> half", "same element size"),
    ("tmov big_mat -> left", "same shape, not 32x32 and 16x16"),
    ("textract mat n n -> bias", "cannot extract into bias"),
    ("textract t n n -> ints", "same element type"),
    ("textract mat_ints n n -> left_ints", "cannot feed the cube i32"),
    ("textract boxed n n -> small", "same layout from vec to vec"),
    ("textract big_mat c0 c32 -> left", "reads columns 32 to 48, but src has 32"),
    # Elementwise
    ("tadd t -> t", "takes ins(src0, src1), but has 1 here"),
    ("tadd t flat -> t", "src1 in the vec address space, not mat"),
    ("tadd t half -> t", "src0 and src1 to have the same element type, not f32 and f16"),
    ("tadd brain brain -> brain", "i16, i32, f16 or f32 on a3, not bf16"),
    ("a5: tmul bytes bytes -> bytes", "on a5, not i8"),
    ("tdiv ints ints -> ints", "f16 or f32 on a3, not i32"),
    ("tadd t turned -> t", "src1 to use the row_major blayout"),
    ("tadd t upper -> t", "same valid rows, not 16 and 8"),
    ("texp ints -> ints", "f16 or f32"),
    ("texp turned -> t", "src to use the row_major blayout"),
    ("texp narrow -> t", "same valid columns, not 32 and 64"),
    ("trsqrt t crumb -> t", "tmp to hold at least 32 bytes, not 16"),
    ("tadds t t -> t", "scalar to be an integer or a float"),
    ("tadds upper x -> t", "same valid rows"),
    ("tdivs x x -> t", "one tile and one scalar"),
    ("tdivs x upper -> t", "same valid rows"),
    ("tcvt t -> tiny", "on a3, not f8E5M2"),
    ("a5: tcvt half -> tiny", "8-bit floats only from and to f32"),
    ("tcvt upper -> half", "same valid rows"),
    ("tcvt t block -> shorts", "tmp to hold at least 256 bytes, not 32"),
    ("tcvt narrow row -> narrow_shorts", "tmp to hold at least 3968 bytes, not 256"),
    ("tcvt half block -> bytes", "tmp to hold at least 256 bytes"),
    # Reductions and broadcasts
    ("trowsum turned t -> col", "src to use the row_major blayout"),
    ("trowsum zz t -> col", "src to use the none_box slayout"),
    ("trowsum upper t -> col", "same valid rows"),
    ("trowsum t t -> turned", "col_major dst to have one column"),
    ("trowsum t t -> t", "one valid column, not 64"),
    ("trowmax t t -> no_col", "one valid column, not 0"),
    ("tcolmax turned -> row", "row_major blayout"),
    ("tcolmax zz -> row", "none_box slayout"),
    ("tcolmax narrow -> row", "same valid columns"),
    ("tcolsum t block -> row {isBinary = true}", "tmp to have at least 64 columns"),
    ("texpands x -> acc", "vec or mat address space"),
    ("texpands x -> longs", "not i64"),
    ("texpands t -> t", "scalar to be an integer or a float"),
    ("texpands x -> turned", "row_major blayout"),
    ("trowexpand col -> zz", "none_box slayout"),
    ("trowexpand col -> upper", "same valid rows"),
    ("trowexpand col -> hollow", "valid sizes to be both 0 or neither"),
    ("tcolexpand row -> narrow", "same valid columns"),
    ("trowexpandmul t col -> turned", "dst to use the row_major blayout"),
    ("trowexpandmul upper col -> upper", "src0 and src1 to have the same valid rows"),
    ("tcolexpandmul upper row -> t", "src0 and dst to have the same valid rows"),
    ("tcolexpandmul t block -> t", "src1 and dst to have the same valid columns"),
    # Rearrangements
    ("tci i -> shorts", "start and dst to have the same element type"),
    ("tci i -> col_ints", "more than one column"),
    ("tci i row -> ints", "at least 768 bytes"),
    ("ttrans turned t -> t", "row_major blayout"),
    ("tconcat t upper -> t", "same valid rows"),
    ("tconcat t narrow -> t", "joins 96 valid columns, but dst has only 64"),
    ("a5: tconcat turned t -> t", "row_major blayout"),
    ("tgather t shorts shorts -> t", "indices's element type to be i32"),
    ("tgather t ints t -> t", "indices and tmp to have the same element type"),
    ("tgather t ints upper_ints -> t", "indices and tmp to have the same valid rows"),
    ("tsort32 row row -> row", "idx's element type to be i32"),
    ("tsort32 turned ints -> t", "row_major blayout"),
    ("tmrgsort t i -> t", "src to have one row, not 16"),
    ("%length = arith.constant 32 : i32; tmrgsort row length -> row", "multiple of 64, not 32"),
    ("tfillpad t -> padded {mode = 1}", "does not accept 'mode'"),
    ("tfillpad acc -> acc", "src in the vec or mat address space"),
    ("tfillpad half -> mat", "dst in the vec address space"),
    ("tfillpad half -> padded", "same element size"),
    ("tfillpad longs -> longs", "elements of 1, 2 or 4 bytes"),
    ("tfillpad t -> t", "pad to be other than null"),
    ("tfillpad t -> small", "at least as large as src, not 8x8 for 16x64"),
    ("tfillpad mat -> big_mat", "same type when in mat"),
    ("tfillpad t -> padded {padValue = #pto.pad_value<zero>}", "padValue only for mat tiles"),
    ("tfillpad mat -> mat {padValue = #pto.pad_value<max>}", "padValue to equal dst's pad, zero"),
    # Matrix products
    ("tmatmul mat right -> acc", "lhs in the left address space"),
    ("tmatmul left mat -> acc", "rhs in the right address space"),
    ("tmatmul.acc t left right -> acc", "acc_in in the acc address space"),
    ("tmatmul left_ints right -> acc", "i8, f16, bf16 or f32 on a3, not i32"),
    ("tmatmul left right_f32 -> acc", "same element type"),
    ("tmatmul left right -> acc_ints", "dst to be f32 for f16 inputs"),
    ("tmatmul.acc acc_ints left right -> acc", "dst and acc_in to have the same element type"),
    ("tmatmul left wide_right -> acc", "MxK, KxN and MxN, not 16x16, 16x32, 16x16"),
    ("tmatmul tall_left right -> tall_acc", "at most 4095"),
    ("a5: tmatmul left right_zz -> acc", "rhs to use blayout=row_major, slayout=col_major"),
    # Scalars
    ("pto.load_scalar $p[$n] : !p -> i32", "same element type, not f32 and i32"),
    ("pto.store_scalar $t, $p[$n] : !p, !t", "value to be an integer or a float"),
    ("pto.tgetval ins($flat, $n : !flat, index) outs : f32", "vec address space"),
    ("tsetval n i -> t", "same element type"),
    ("pto.declare_local_array -> !pto.local_array<?xf32>", "positive static sizes"),
    ("pto.local_array_get $array[$n, $n] : !array -> f32", "expects 1 indices, not 2"),
    ("pto.local_array_set $array[%c8], $x : !array, f32", "index 8 for a dimension of 8"),
    # Sync and communication
    ("pto.set_flag[<PIPE_ALL>, <PIPE_V>, <EVENT_ID0>]", "single pipes"),
    ("pto.set_flag[<PIPE_S>, <PIPE_V>, <EVENT_ID8>]", "expected one of: EVENT_ID0"),
    ("pto.fence.barrier_all <local_memory>", "scopes gm and all"),
    ("pto.cmo.cacheinvalid all <vec>", "only the gm address space"),
    ("pto.cmo.cacheinvalid $n single_cache_line : index", "a pointer or a view"),
    ("pto.syncall() mode = <soft>, core_type = <mix>", "only the hard mode"),
    (tput("part", "part", "flat"), "ping in the vec address space"),
    (tput("part", "part", "half"), "same element type"),
    (tput("part", "nothing", "t"), "same shape"),
    (tput("nothing", "nothing", "t"), "dst's static sizes to be positive"),
    (tput("part", "part", "t", "row"), "ping and pong to have the same type"),
    (twait("part"), "signal's element type to be i32"),
    (twait("any_signal"), "signal to have a static shape"),
    (twait("no_signal"), "signal's static sizes to be positive"),
    # Queues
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
    # The standard dialects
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
]

ACCEPTED = [
    through_window("t", 1, 8, "vec, 1x8xf32", "pto.treshape %w : WINDOW -> !block"),
    "a5: tadd brain brain -> brain",
    "tadd open upper -> open",
    "a5: tmov t -> flat",
    "a5: tload part -> boxed",
    "a5: tcvt t -> tiny",
    "tstore open -> part",
    "tstore empty -> part",
    "tcvt t row -> shorts",
    "tcvt open row -> open_shorts",
    "trowsum t t -> empty_col",
    "trowexpand col -> empty",
    "trowexpandmul t col -> empty",
    "tmatmul left half_right -> acc",
    subview("%c12, %c0", "vec, 8x64xf32, valid=4x64"),
    subview("%c12, %c0", "vec, 8x64xf32, valid=?x?", "valid [$n, $n]"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    text, arch = kernel(case)
    error = error_of(text, arch=arch, passes="", emit_ir=True)
    assert message in error.message
    assert error.position.line == text.count("\n")


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    text, arch = kernel(case)
    op_name = re.findall(r"(?<!!)pto\.[\w.]+", text)[-1]
    assert op_name in compile_text(text, arch=arch, passes="", emit_ir=True)


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("func.func private @first()", "redefines @first"),
        ("%c0 = arith.constant 0 : index", "not supported directly in a module"),
        ("func.func private @f() -> i32 attributes {pto.entry}", "is an entry, so it must return nothing"),
        ('func.func private @f() attributes {pto.kernel_kind = "cube"}', "to be a #pto.kernel_kind"),
        ("func.func @f() { pto.barrier <PIPE_V> }", "must end with a return"),
        ("func.func @f() { return ^next: return }", "has several blocks"),
    ],
)
def test_refused_in_a_module(second_line, message):
    error = error_of(f"func.func private @first()\n{second_line}")
    assert message in error.message
    assert error.position.line == 2


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("vector: tmatmul left right -> acc", "uses PIPE_M, which the core of a pto.kernel_kind<vector>"),
        ("cube: tabs t -> t", "uses PIPE_V, which the core of a pto.kernel_kind<cube>"),
        ("vector: pto.barrier <PIPE_FIX>", "uses PIPE_FIX"),
        ("vector: pto.set_flag[<PIPE_M>, <PIPE_V>, <EVENT_ID0>]", "uses PIPE_M"),
        ("pto.set_flag[<PIPE_V>, <PIPE_V>, <EVENT_ID0>]", "from a pipe to itself"),
        ("tcvt t -> bytes", "no form from f32 to i8 in the library for a3, only to f16,"),
        ("tcvt bytes -> ints", "no form from i8 to i32"),
        ("a5: tcvt bytes -> ints", None),
        ("tload part -> small", "loads 16x64 elements into a tile of 8x8"),
        ("vector: tload part -> t", None),
        *(
            (
                f"%v = {tensor_view('%c16', '16xf32')}; pto.partition_view %v, offsets = [{start}], sizes = [%c8]"
                " : !pto.tensor_view<16xf32>",
                message,
            )
            for start, message in (("%c9", "covers 9 to 17 in dimension 0, where the view has 16"), ("%c8", None))
        ),
    ],
)
def test_doubted(case, message):
    text, arch = kernel(case)
    found = warnings_of(text, arch=arch, passes="", emit_ir=True)
    assert [message in each for each in found] == [True] * bool(message)


def test_an_attribute_without_meaning_draws_a_warning():
    text, _ = kernel("tabs t -> t {note = 1, front_end.note = 2}")
    compilation = Compilation(Source("test.pto", text), Options(level="level3"))
    assert "TABS(" in compilation.run(dump=print)
    assert [(each.severity, each.message, each.position.line) for each in compilation.diagnostics] == [
        ("warning", "'pto.tabs' op ignores the attribute 'note'", 2)
    ]
