"""The builder API: `ptoas.mlir`."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import ptoas
from ptoas.dialects.pto import PTO
from ptoas.mlir import ir
from ptoas.mlir.builders import builder_names
from ptoas.mlir.dialects import arith, builtin, cf, func, pto, scf

F32, INDEX = ir.F32Type.get(), ir.IndexType.get()
I1, I32 = ir.IntegerType.get_signless(1), ir.IntegerType.get_signless(32)


@pytest.fixture
def module():
    """Ops go into a function of it, before the return."""
    with ir.Context(), ir.Location.unknown():
        made = ir.Module.create()
        block = func.FuncOp("kernel", ([], []), ip=ir.InsertionPoint(made.body)).add_entry_block()
        func.ReturnOp([], ip=ir.InsertionPoint(block))
        with ir.InsertionPoint.at_block_terminator(block):
            yield made


def tile(dtype=F32):
    return pto.alloc_tile(pto.TileBufType.get([16, 16], dtype, pto.AddressSpace.VEC))


def verified_text(module):
    assert module.operation.verify()
    assert str(ir.Module.parse(str(module))) == str(module)
    return str(module)


def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/builder.md").read_text()
    (script := tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    assert runpy.run_path(str(script))["y"][0] == 128


@pytest.mark.parametrize("dialect", [pto, arith, scf, func, cf, builtin])
def test_each_op_has_a_class_and_a_function(dialect):
    names = builder_names(dialect.__name__.rpartition(".")[2])
    assert names and set(names) <= set(dialect.__all__)
    assert all(callable(getattr(dialect, name)) for name in names)
    assert all(hasattr(dialect, name) for name in dialect.__all__)


def test_each_enum_member_makes_the_attribute_that_its_text_does():
    for held in (each for each in PTO.attributes if hasattr(each, "enum_type")):
        view, enum = getattr(pto, held.__name__), getattr(pto, held.__name__.removesuffix("Attr"))
        for number, member in zip(enum, held.enum_type, strict=True):
            parsed = ir.Attribute.parse(str(held(member)))
            assert parsed == view.get(number) and type(parsed) is view and parsed.value == number


def test_enums_have_upstreams_names_and_numbers():
    assert (pto.PIPE.PIPE_FIX, pto.PIPE.PIPE_ALL, pto.AddressSpace.VEC, pto.AccPhase.Final) == (10, 6, 6, 3)
    assert (pto.RoundMode.ROUND, pto.DivPrecision.HighPrecision, pto.EVENT_ID3) == (2, 1, 3)
    assert pto.CmpModeAttr.get(ir.Context(), pto.CmpMode.LT) == pto.CmpModeAttr.get("lt")


def test_arguments_are_in_upstreams_order(module):
    a, b, scratch, out = (tile() for _ in range(4))
    assert pto.TRemOp(a, b, out, tmp=scratch).operands[2] == pto.TRemOp(a, b, scratch, out).tmp == scratch
    assert pto.TMovOp(None, a, out).dst == pto.tmov(a, out).dst == out
    assert pto.TMulSOp(src0=a, scalar=arith.ConstantOp(F32, 2), dst=out).src0 == a
    assert pto.TScatterOp(a, indexes := tile(I32), out).indexes == indexes
    assert pto.TGetValOp(F32, a, arith.constant(INDEX, 0)).dst.type == F32
    pto.PrintOp("%f", arith.constant(F32, 1.5))
    assert 'pto.print ins("%f"' in verified_text(module)


def test_result_types_are_inferred(module):
    zero, eight = arith.constant(INDEX, 0), arith.constant(INDEX, 8)
    unknown = arith.index_cast(INDEX, pto.get_block_idx())
    assert str(pto.subview(tile(), [zero, zero], [8, 16]).type) == "!pto.tile_buf<vec, 8x16xf32>"
    window = pto.subview(tile(), [zero, zero], [16, 16], valid_row=eight, valid_col=unknown)
    assert window.type.valid_shape == [8, -1]
    test, half = arith.cmpi(arith.CmpIPredicate.slt, zero, eight), arith.constant(F32, 0.5)
    assert (test.type, arith.select(test, zero, eight).type, arith.AddIOp(zero, eight).result.type) == (
        I1,
        INDEX,
        INDEX,
    )
    assert arith.cmpf(arith.CmpFPredicate.OLT, arith.negf(half), arith.MulFOp(half, half)).type == I1
    assert re.search("cmpi slt.*cmpf olt", verified_text(module), re.S)


def test_an_id_may_be_a_number_or_a_value(module):
    value = arith.constant(INDEX, 1)
    assert pto.set_flag(pto.PIPE.PIPE_V, "PIPE_MTE3", 2).event_id == pto.EventAttr.get(pto.EVENT_ID2)
    assert pto.wait_flag(pto.PIPE.PIPE_V, pto.PIPE.PIPE_MTE3, value).name == "pto.wait_flag_dyn"
    assert pto.sync_set(pto.PIPE.PIPE_MTE3, value).event_id_dyn == value
    assert pto.sync_set(pto.PIPE.PIPE_MTE3, 3, ffts_mode=0).event_id.value == 3
    assert [pto.barrier(each).name for each in (pto.PIPE.PIPE_V, pto.TVEC)] == ["pto.barrier", "pto.barrier_sync"]


def test_control_flow_and_calls(module):
    with ir.InsertionPoint.at_block_begin(module.body):
        double = func.FuncOp.from_py_func(INDEX, name="double")(lambda x: arith.addi(x, x))
    one = arith.constant(INDEX, 1)
    for index, total, _ in scf.for_(0, 4, iter_args=[one]):
        branch = scf.IfOp(arith.cmpi(arith.CmpIPredicate.eq, index, one), [INDEX], hasElse=True)
        with ir.InsertionPoint(branch.then_block):
            scf.YieldOp([double(total)])
        with ir.InsertionPoint(branch.else_block):
            scf.yield_([total])
        scf.YieldOp(branch.results)
    loop = scf.WhileOp([INDEX], [one])
    with ir.InsertionPoint(before := loop.before.blocks.append(INDEX)):
        scf.ConditionOp(arith.constant(I1, False), before.arguments)
    with ir.InsertionPoint(after := loop.after.blocks.append(INDEX)):
        scf.YieldOp(after.arguments)
    assert re.search(
        r"-> index.*scf.for.*iter_args.*scf.if.*call @double.*else.*scf.while", verified_text(module), re.S
    )


def test_a_switch(module):
    switch = scf.IndexSwitchOp([], arith.constant(INDEX, 1), [2, 5], 2)
    for region in (switch.defaultRegion, *switch.caseRegions):
        scf.YieldOp([], ip=ir.InsertionPoint(region.blocks.append()))
    assert re.search("case 2.*case 5.*default", verified_text(module), re.S)


def test_branches():
    module = builtin.ModuleOp()
    entry = func.FuncOp("kernel", ([I1], []), ip=ir.InsertionPoint(module.body)).add_entry_block()
    last = entry.create_after()
    middle = last.create_before()
    cf.CondBranchOp(entry.arguments[0], [], [], middle, last, ip=ir.InsertionPoint(entry))
    cf.BranchOp([], last, ip=ir.InsertionPoint(middle))
    func.return_([], ip=ir.InsertionPoint(last))
    assert module.verify() and list(entry.operations[0].successors) == [middle, last]


def test_the_ir_can_be_read_and_changed(module):
    a, b = tile(), tile()
    op = ir.Operation.create("pto.tabs", operands=[a, a], attributes={"my.note": ir.StringAttr.get("hello")})
    assert isinstance(op, pto.TAbsOp) and op.parent.name.value == "kernel" and op.parent.parent == module.operation
    assert [(each.name, each.attr.value) for each in op.attributes] == [("my.note", "hello")]
    op.operands[1] = b
    assert [(use.owner, use.operand_number) for use in b.uses] == [(op, 1)]
    assert (b.get_name(), ir.OpResult(b).result_number, ir.BlockArgument.isinstance(b)) == ("%1", 0, False)
    with pytest.raises(ValueError, match="results are used"):
        b.owner.erase()
    b.replace_all_uses_with(a)
    b.owner.erase()
    op.clone().move_before(op)
    ir.Operation.create("pto.alloc_tile", results=[a.type]).move_after(a.owner)
    names = []
    module.operation.walk(lambda each: names.append(each.OPERATION_NAME), ir.WalkOrder.PRE_ORDER)
    assert names == ["builtin.module", "func.func", *["pto.alloc_tile"] * 2, *["pto.tabs"] * 2, "func.return"]
    assert verified_text(module).count("pto.tabs ins(%0 :") == 2
    assert '"pto.tabs"(%0, %0)' in module.operation.get_asm(print_generic_op_form=True)


def test_types_and_attributes():
    assert isinstance(ir.Type.parse("ui8"), ir.IntegerType) and ir.Type.parse("ui8").is_unsigned
    assert ir.F32Type(ir.Type.parse("f32")) == F32 and ir.FloatType.isinstance(F32) and F32.width == 32
    view = ir.Type.parse("!pto.tensor_view<?x4xf32>")
    assert view == pto.TensorViewType.get([-1, 4], F32) and (view.rank, view.element_type) == (2, F32)
    assert isinstance(view, pto.TensorViewType) and not pto.PartitionTensorViewType.isinstance(view)
    assert str(pto.PtrType.get(pto.HiF8Type.get(), ir.Context())) == "!pto.ptr<!pto.hif8, gm>"
    listed = ir.Attribute.parse('[1 : i32, true, 2.5 : f32, "a", @f]')
    assert [each.value for each in listed] == [1, True, 2.5, "a", "f"]
    assert list(ir.DenseI64ArrayAttr.get([3, 4])) == [3, 4]
    assert ir.DictAttr.get({"a": ir.TypeAttr.get(F32)})["a"].value == F32


def test_locations(module):
    inner = ir.Location.file("model.py", 3, 4)
    with ir.Location.name("layer", ir.Location.callsite(inner, [ir.Location.fused([inner, inner])])):
        pto.TAbsOp(tile(), tile(I32))
    assert '"model.py":3:4' in module.operation.get_asm(enable_debug_info=True)
    with pytest.raises(ir.MLIRError, match=r"model\.py:3:4: error: 'pto\.tabs' op"):
        module.operation.verify()


def test_an_error_shows_the_line_of_python(module):
    op = pto.TAbsOp(tile(), tile(I32))
    with pytest.raises(ptoas.KernelError, match=r"test_builder\.py:\d+:5: error: .*\n +op = pto\.TAbsOp"):
        ptoas.compile(module)
    with pytest.raises(ir.MLIRError, match=r"'pto\.tabs' op"):
        op.verify()


def test_a_malformed_op_prints_in_generic_form(module):
    ir.Operation.create("pto.tabs", operands=[tile()])
    assert '"pto.tabs"(%0)' in str(module)
    with pytest.raises(ir.MLIRError):
        module.operation.verify()


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: pto.TAbsOp(tile()), TypeError, r"TAbsOp\(src, dst\): lacks 'dst'"),
        (lambda: pto.TAbsOp(tile(), tile(), tile()), TypeError, "takes 2 arguments by position"),
        (lambda: pto.TAbsOp(tile(), dts=tile()), TypeError, "no parameter 'dts'"),
        (lambda: pto.TAbsOp(tile(), tile(), src=tile()), TypeError, "'src' twice"),
        (lambda: pto.TAbsOp(tile(), 3), TypeError, "expected dst to be of class Value, not int"),
        (lambda: pto.TAbsOp(F32, tile(), tile()), TypeError, "has 0 results"),
        (lambda: pto.AllocTileOp(), TypeError, "needs its result type"),
        (lambda: pto.TCvtOp(tile(), tile(), rmode=pto.PIPE.PIPE_V), ValueError, "rmode: expected one of NONE"),
        (lambda: pto.TAbbsOp, AttributeError, "did you mean 'TAbsOp'"),
        (lambda: pto.TileBufTyp, AttributeError, "did you mean 'TileBufType'"),
        (lambda: pto.RoundMod, AttributeError, "did you mean 'RoundMode'"),
        (lambda: pto.TCvtOp(tile(), tile(), rmode="ROND"), ValueError, "did you mean 'ROUND'"),
        (lambda: ir.Operation.create("pto.tabz"), ir.MLIRError, "did you mean 'pto.tabs'"),
        (lambda: pto.TileBufType.get([4], F32, "vec"), ValueError, "two positive sizes"),
        (lambda: arith.ConstantOp(I32, 1 << 40), ValueError, "does not fit in i32"),
        (lambda: arith.ConstantOp(I32, 1.5), TypeError, "integer"),
        (lambda: ir.IntegerType(F32), ValueError, "cannot cast"),
        (lambda: ir.Type.parse("f32 f32"), ir.MLIRError, "expected the end"),
        (lambda: ir.Module.parse("module {"), ir.MLIRError, "<text>:1:9: error"),
        (lambda: ir.Operation.create("pto.nothing"), ir.MLIRError, "unknown or unsupported op"),
        (lambda: pto.TrapOp(ip=ir.InsertionPoint(ir.InsertionPoint.current.block)), IndexError, "has ended"),
    ],
)
def test_misuse(module, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_an_exception_leaves_nothing_current():
    with pytest.raises(ZeroDivisionError), ir.Context(), ir.InsertionPoint(ir.Module.create().body):
        loop = scf.for_(4)
        next(loop)
        raise ZeroDivisionError
    for scope in (ir.Context, ir.InsertionPoint):
        with pytest.raises(ValueError, match="no current"):
            _ = scope.current


def test_threads_build_apart():
    together = Barrier(4, timeout=60)

    def build(number):
        with ir.Context(), ir.InsertionPoint((module := ir.Module.create()).body):
            together.wait()
            func.FuncOp(f"f{number}", ([], []), body_builder=lambda _: (together.wait(), func.ReturnOp([])))
        return [(op.name.value, len(op.entry_block.operations)) for op in module.body]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, range(4))) == [[(f"f{number}", 1)] for number in range(4)]
