"""Verifies a module, and names the op at fault. xDSL's own `verify` does not say which op failed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnrealizedConversionCastOp, VectorType, i16
from xdsl.ir import Attribute, Block, Operation
from xdsl.irdl import traits_def
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.annotations import stray_op_attributes, stray_symbol_attributes
from ptoas.dialects.diagnostics import Diagnostic, about, op_error, reworded, suggestion
from ptoas.dialects.pto.attributes import KernelKindAttr
from ptoas.dialects.pto.base import KERNEL_KIND, PTOOp, arch_of, constant_of, functions_by_name, is_entry
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.sections import YieldOp
from ptoas.dialects.pto.structs import check_escapes
from ptoas.dialects.pto.tileops import TILEOP_HELPER, check_tileop_helper

BACKEND = "pto.backend"

_TERMINATORS = (func.ReturnOp, scf.YieldOp, scf.ConditionOp, YieldOp)
_CONTROL = (scf.ForOp, scf.IfOp, scf.WhileOp, scf.IndexSwitchOp, scf.ExecuteRegionOp)
_PREDICATES = {arith.CmpiOp: arith.CMPI_COMPARISON_OPERATIONS, arith.CmpfOp: arith.CMPF_COMPARISON_OPERATIONS}
_MERGE_COUNTS = VectorType(i16, [4])
"""The only vector type: how much `pto.tmrgsort` took from each list."""
_BARE_CALL = replace(func.CallOp.get_irdl_definition(), traits=traits_def())
"""Without the trait that checks the callee, which searches the whole module for each call."""


def verify_module(module: ModuleOp) -> list[Diagnostic]:
    """Gives the warnings. Raises `CompileError` at the first op that is wrong."""
    warnings: list[Diagnostic] = []
    verified: list[PTOOp] = []
    arch = arch_of(module)
    symbols = list(_verified_symbols(module))
    for symbol in symbols:
        warnings += stray_symbol_attributes(symbol)
    tables = {each.body.block: functions_by_name(each) for each in symbols if isinstance(each, ModuleOp)}
    for function in (symbol for symbol in symbols if isinstance(symbol, func.FuncOp)):
        assert function.parent is not None
        with_branches = [function.body] * (len(function.body.blocks) > 1)
        for op in function.body.walk():
            _verify_op(op, tables[function.parent])
            if isinstance(op, PTOOp):
                verified.append(op)
            elif isinstance(op, scf.ExecuteRegionOp):
                with_branches.append(op.region)
        for region in with_branches:
            from ptoas.dialects.branches import live_values

            live_values(region)  # It refuses a use that its definition does not dominate.
        if TILEOP_HELPER in function.attributes:
            check_tileop_helper(function, arch)
    # A doubt may look at other ops, such as those in its op's region, so all must be valid by now.
    for op in verified:
        warnings += stray_op_attributes(op)
        warnings += (about(op, "warning", f"'{op.name}' op {doubt}") for doubt in op.doubts(arch))
    return warnings


def _verified_symbols(module: ModuleOp) -> Iterator[func.FuncOp | ModuleOp]:
    """A module, and the modules and functions in it, verified but for their ops."""
    if [len(region.blocks) for region in module.regions] != [1]:
        raise op_error(module, "expects one block")
    if module.operands or module.results or module.body.block.args:
        raise op_error(module, "takes no operands, results or block arguments")
    if (backend := module.attributes.get(BACKEND)) not in (None, *map(StringAttr, ("emitc", "vpto", "linx"))):
        raise op_error(module, f'expects {BACKEND} to be "emitc", "vpto" or "linx", not {backend}')
    if not _has_valid_kind(module):
        raise op_error(module, f"expects {KERNEL_KIND} to be a #pto.kernel_kind")
    yield module
    symbols: dict[str, Operation] = {}
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from _verified_symbols(op)
            continue
        if not isinstance(op, func.FuncOp):
            raise op_error(op, "is not supported directly in a module, which holds functions and modules")
        _verify_op(op, {})
        if (first := symbols.setdefault(op.sym_name.data, op)) is not op:
            raise op_error(op, f"redefines @{op.sym_name.data}", about(first, "note", "first defined here"))
        yield op


def _has_valid_kind(op: Operation) -> bool:
    return isinstance(op.attributes.get(KERNEL_KIND), KernelKindAttr | None)


def _verify_op(op: Operation, callees: Mapping[str, func.FuncOp]) -> None:
    try:
        # xDSL checks traits in no fixed order, so this one comes first to keep the message the same in each run.
        is_terminator = op.successors or isinstance(op, _TERMINATORS)
        require(op.next_op is None or not is_terminator, "must be the last op of its block")
        if isinstance(op, scf.WhileOp | scf.IndexSwitchOp):
            _check_before_xdsl(op)
        if isinstance(op, func.CallOp):
            _check_call(op, callees)
        else:
            op.verify_()
        if not isinstance(op, PTOOp):
            _check_standard_op(op)
        check_escapes(op)
    except VerifyException as error:
        raise op_error(op, reworded(str(error))) from error


def _check_call(call: func.CallOp, callees: Mapping[str, func.FuncOp]) -> None:
    _BARE_CALL.verify(call)
    if (callee := callees.get(call.callee.root_reference.data)) is None:
        advice = suggestion(str(call.callee), (f"@{name}" for name in callees))
        raise op_error(call, f"'{call.callee}' could not be found in this module{advice}")
    signature = callee.function_type
    for found, wanted, own, its in (
        (tuple(call.operand_types), signature.inputs.data, "passes", "takes"),
        (tuple(call.result_types), signature.outputs.data, "has the results", "returns"),
    ):
        if found != wanted:
            message = f"{own} {_listed(found)}, but {call.callee} {its} {_listed(wanted)}"
            raise op_error(call, message, about(callee, "note", "declared here"))


def _check_standard_op(op: Operation) -> None:
    if op.dialect_name() == "arith" or isinstance(op, UnrealizedConversionCastOp):
        _check_arithmetic(op)
    elif isinstance(op, func.FuncOp):
        require(isinstance(op.parent_op(), ModuleOp), "must be directly in the module")
        require(_has_valid_kind(op), f"expects {KERNEL_KIND} to be a #pto.kernel_kind")
        require(not (is_entry(op) and op.function_type.outputs.data), "is an entry, so it must return nothing")
        for block in op.body.blocks:
            require(_ends_with_branch(block) or isinstance(block.last_op, func.ReturnOp), "must end with a return")
    elif isinstance(op, _CONTROL):
        _check_control(op)
    elif op.dialect_name() == "cf":
        from ptoas.dialects.branches import check_branch

        check_branch(op)
        require(
            isinstance(op.parent_op(), func.FuncOp | scf.ExecuteRegionOp), "must be in a function or scf.execute_region"
        )
    else:
        require(isinstance(op, (func.CallOp, *_TERMINATORS)), "is not supported")


def _ends_with_branch(block: Block) -> bool:
    return block.last_op is not None and bool(block.last_op.successors)


def _check_arithmetic(op: Operation) -> None:
    require(len(op.results) == 1 and (op.operands or isinstance(op, arith.ConstantOp)), "is not supported")
    if isinstance(op, UnrealizedConversionCastOp) and len(op.operands) == 1:
        before, after = as_pointer(op.operands[0].type), as_pointer(op.results[0].type)
        if before and after and before.space is after.space:
            return
    for value in () if isinstance(op, arith.SelectOp) else (*op.operands, *op.results):
        if not is_scalar(value.type) and not (isinstance(op, arith.ConstantOp) and value.type == _MERGE_COUNTS):
            raise VerifyException(f"is not supported on {value.type}")
    if (number := constant_of(op.results[0])) is not None:
        require(-(1 << 63) <= number < 1 << 64, "has a value that does not fit in 64 bits")
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        count = len(_PREDICATES[type(op)])
        require(0 <= op.predicate.value.data < count, f"expects its predicate to be 0 to {count - 1}")


def _check_before_xdsl(op: scf.WhileOp | scf.IndexSwitchOp) -> None:
    """What xDSL's verifiers of these ops take for granted."""
    require(all(len(region.blocks) == 1 for region in op.regions), "expects one block in each region")
    if isinstance(op, scf.IndexSwitchOp):
        for region in op.regions:
            _check_yield(region.block, op.result_types)
        return
    require(len(op.regions) == 2, "expects two regions")
    before, after = (region.block for region in op.regions)
    for name, block, types in (("first", before, op.operand_types), ("second", after, op.result_types)):
        wanted, found = _listed(types), _listed(block.arg_types)
        require(found == wanted, f"expects its {name} region to take {wanted}, not {found}")
    test = before.last_op
    require(isinstance(test, scf.ConditionOp), "expects its first region to end with an scf.condition")
    assert test is not None
    wanted, found = _listed(op.result_types), _listed(test.operand_types[1:])
    require(found == wanted, f"has the results {wanted}, but its scf.condition passes {found}")
    _check_yield(after, op.operand_types, "operands")


def _check_control(op: Operation) -> None:
    if isinstance(op, scf.WhileOp):
        return
    if isinstance(op, scf.ForOp):
        step = constant_of(op.step)
        require(step is None or step > 0, f"expects a positive step, not {step}")
        require(op.iter_args.types == op.result_types, "expects one result for each of its iter_args")
    else:
        require(not any(region.blocks[0].args for region in op.regions if region.blocks), "takes no block arguments")
    if isinstance(op, scf.IfOp):
        require(op.false_region.blocks or not op.results, "needs an else, because it has results")
    may_branch = isinstance(op, scf.ExecuteRegionOp)
    for region in op.regions:
        require(may_branch or len(region.blocks) <= 1, "expects one block in each region")
        for block in region.blocks:
            if not (may_branch and _ends_with_branch(block)):
                _check_yield(block, op.result_types)


def _check_yield(block: Block, types: Sequence[Attribute], role: str = "results") -> None:
    expected = _listed(types)
    require(isinstance(block.last_op, scf.YieldOp), f"expects each region to end with an scf.yield of {expected}")
    assert block.last_op is not None
    found = _listed(block.last_op.operand_types)
    require(found == expected, f"has the {role} {expected}, but a region yields {found}")


def _listed(types: Sequence[Attribute]) -> str:
    return f"({', '.join(map(str, types))})"
