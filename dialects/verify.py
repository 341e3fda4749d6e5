"""Verifies a module, and names the op at fault. xDSL's own `verify` does not say which op failed."""

from collections.abc import Iterator

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Block, Operation
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.diagnostics import Diagnostic, about, op_error, reworded, suggestion
from ptoas.dialects.pto.attributes import KernelKindAttr
from ptoas.dialects.pto.base import KERNEL_KIND, PTOOp, arch_of, constant_of, is_entry
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.rules import require

_TERMINATORS = (func.ReturnOp, scf.YieldOp)
_STRUCTURE = (func.CallOp, scf.ForOp, scf.IfOp, *_TERMINATORS)
_PREDICATES = {arith.CmpiOp: arith.CMPI_COMPARISON_OPERATIONS, arith.CmpfOp: arith.CMPF_COMPARISON_OPERATIONS}


def verify_module(module: ModuleOp) -> list[Diagnostic]:
    """Gives the warnings. Raises `CompileError` at the first op that is wrong."""
    if [len(region.blocks) for region in module.regions] != [1]:
        raise op_error(module, "expects one block")
    symbols: dict[str, Operation] = {}
    for op in module.ops:
        if not isinstance(op, func.FuncOp):
            raise op_error(op, "is not supported directly in a module, which holds functions")
        _verify_op(op)
        if (first := symbols.setdefault(op.sym_name.data, op)) is not op:
            raise op_error(op, f"redefines @{op.sym_name.data}", about(first, "note", "first defined here"))
    warnings: list[Diagnostic] = []
    arch = arch_of(module)
    for function in module.ops:
        for op in function.regions[0].walk():
            _verify_op(op)
            if isinstance(op, PTOOp):
                warnings += _stray_attributes(op)
                warnings += (about(op, "warning", f"'{op.name}' op {doubt}") for doubt in op.doubts(arch))
    return warnings


def _verify_op(op: Operation) -> None:
    try:
        # xDSL checks traits in no fixed order, so this one comes first to keep the message the same in each run.
        require(op.next_op is None or not isinstance(op, _TERMINATORS), "must be the last op of its block")
        op.verify_()
        if not isinstance(op, PTOOp):
            _check_standard_op(op)
    except VerifyException as error:
        raise op_error(op, reworded(str(error))) from error


def _stray_attributes(op: PTOOp) -> Iterator[Diagnostic]:
    """MLIR lets any op carry any attribute. One that looks meant to have an effect is an error all the same."""
    for name in op.attributes:
        if name in op.UNSUPPORTED_ATTRIBUTES:
            raise op_error(op, f"has the attribute '{name}', which is not supported")
        if "." not in name:
            if hint := suggestion(name, list(op.get_irdl_definition().properties)):
                raise op_error(op, f"has no attribute '{name}'{hint}")
            yield about(op, "warning", f"'{op.name}' op ignores the attribute '{name}'")


def _check_standard_op(op: Operation) -> None:
    if isinstance(op, func.FuncOp):
        require(isinstance(op.parent_op(), ModuleOp), "must be directly in the module")
        kind = op.attributes.get(KERNEL_KIND)
        require(kind is None or isinstance(kind, KernelKindAttr), f"expects {KERNEL_KIND} to be a #pto.kernel_kind")
        require(not (is_entry(op) and op.function_type.outputs.data), "is an entry, so it must return nothing")
        require(len(op.body.blocks) <= 1, "has several blocks; only scf.for and scf.if are supported")
        for block in op.body.blocks:
            require(isinstance(block.last_op, func.ReturnOp), "must end with a return")
    elif isinstance(op, _STRUCTURE):
        _check_structure(op)
    elif op.dialect_name() == "arith" or isinstance(op, UnrealizedConversionCastOp):
        _check_arithmetic(op)
    else:
        raise VerifyException("is not supported")


def _check_arithmetic(op: Operation) -> None:
    require(len(op.results) == 1 and (op.operands or isinstance(op, arith.ConstantOp)), "is not supported")
    for value in () if isinstance(op, arith.SelectOp) else (*op.operands, *op.results):
        if not is_scalar(value.type):
            raise VerifyException(f"is not supported on {value.type}")
    if (number := constant_of(op.results[0])) is not None:
        require(-(1 << 63) <= number < 1 << 64, "has a value that does not fit in 64 bits")
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        count = len(_PREDICATES[type(op)])
        require(0 <= op.predicate.value.data < count, f"expects its predicate to be 0 to {count - 1}")


def _check_structure(op: Operation) -> None:
    if isinstance(op, scf.ForOp):
        step = constant_of(op.step)
        require(step is None or step > 0, f"expects a positive step, not {step}")
        require(op.iter_args.types == op.result_types, "expects one result for each of its iter_args")
    if isinstance(op, scf.IfOp):
        require(op.false_region.blocks or not op.results, "needs an else, because it has results")
        require(not any(block.args for region in op.regions for block in region.blocks), "takes no block arguments")
    for region in op.regions:
        require(len(region.blocks) <= 1, "expects one block in each region")
        for block in region.blocks:
            _check_yield(op, block)


def _check_yield(op: Operation, block: Block) -> None:
    expected = ", ".join(map(str, op.result_types))
    require(isinstance(block.last_op, scf.YieldOp), f"expects each region to end with an scf.yield of ({expected})")
    assert block.last_op is not None
    found = ", ".join(map(str, block.last_op.operand_types))
    require(found == expected, f"has the results ({expected}), but a region yields ({found})")
