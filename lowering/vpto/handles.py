"""Makes each tile and view static, so that an expansion finds all it needs in the op that declares its operand.

A tile is a handle: each of its names sees a `pto.set_validshape` or a `pto.tassign` through any other. Here a name that
can change, or that control flow chooses, has its own copy of the numbers. Where several names may be one tile, each
tile also gets a serial number, and a change goes to all the names that hold the same.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import allocations, buffers, views
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.mx_matmul import BYTES_PER_SCALE_ADDRESS, TGetScaleAddrOp
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import MultiTileBufType, Pointer, PtrType, TileBufType, ViewType, array_of, tile_of
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.analysis.handovers import Handover, handovers
from ptoas.lowering.layouts import Place, view_layouts
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.vpto import descriptions
from ptoas.lowering.vpto.arrays import choose
from ptoas.lowering.vpto.builder import INDEX, Builder
from ptoas.lowering.vpto.descriptions import TileFields, ViewFields
from ptoas.lowering.vpto.variables import Variable, Variables, rebuilt, substitute

_MOVES = (allocations.TAssignOp, TGetScaleAddrOp)
_CHANGES = (buffers.SetValidShapeOp, *_MOVES)
_ADDRESS, _ROWS, _COLS, _SERIAL = range(4)


class MakeHandlesStatic(ModulePass):
    """Take each tile operand straight from a pto.alloc_tile, and each view from a pto.make_tensor_view."""

    name = "pto-make-handles-static"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layouts = view_layouts(op)
        for function in functions(op):
            if not function.is_declaration:
                _Function(function, layouts).rewrite()
        Simplify().apply(ctx, op)


def _is_handle(value: SSAValue) -> bool:
    return isinstance(value.type, TileBufType | MultiTileBufType | ViewType)


def _name(value: SSAValue) -> SSAValue:
    """The result of a `pto.tassign` is its operand."""
    while isinstance(value.owner, allocations.TAssignOp):
        value = value.owner.tile
    return value


def _changed(op: Operation) -> SSAValue:
    return _name(op.dst if isinstance(op, TGetScaleAddrOp) else op.operands[0])


class _Function:
    def __init__(self, function: FuncOp, layouts: Mapping[Place, Layout]) -> None:
        self._function, self._layouts, self._ops = function, layouts, list(function.body.walk())
        self._builder = Builder(function)
        self._variables = Variables(self._builder)
        self._serial = self._variables.new()
        self._handovers: dict[Operation, list[Handover]] = defaultdict(list)
        neighbours: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for user, source, target in (each for op in self._ops for each in handovers(op) if _is_handle(each.source)):
            self._handovers[user].append(Handover(user, source := _name(source), target))
            neighbours[source].append(target)
            neighbours[target].append(source)
        self._chosen = {each.target for group in self._handovers.values() for each in group}
        self._aliases: dict[SSAValue, list[SSAValue]] = {}
        """For a name whose tile may change, all the names that may be the same tile."""
        for changed in (_changed(op) for op in self._ops if isinstance(op, _CHANGES)):
            if changed not in self._aliases:
                group = reached([changed], neighbours)
                self._aliases |= dict.fromkeys(group, group)
        self._moved = {_changed(op) for op in self._ops if isinstance(op, _MOVES)}
        self._storage: dict[SSAValue, Tile] = {}
        self._fixed: dict[SSAValue, TileFields | ViewFields] = {}
        self._cells: dict[SSAValue, list[Variable]] = {}
        self._declared: dict[SSAValue, SSAValue] = {}
        """The static twin of each name that is fixed."""
        self._recent: dict[tuple[SSAValue, Block | None], SSAValue] = {}
        """The same for the other names, since the last thing that may have changed them."""

    def rewrite(self) -> None:
        if any(isinstance(each, TileBufType | ViewType) for each in self._function.function_type.outputs):
            raise op_error(self._function, "returns a tile or a view, but VPTO passes only pointers and scalars")
        self._builder.stand_before(self._ops[0])
        parameters = [each for each in self._function.args if _is_handle(each)]
        for parameter in parameters:
            self._receive(parameter)
        replaced = []
        for op in self._ops:
            self._builder.stand_before(op)
            if op.regions or op in self._handovers or isinstance(op, _CHANGES):
                self._recent.clear()
            if op in self._handovers:
                self._hand_over(op)
            elif any(map(_is_handle, (*op.operands, *op.results))) and not op.regions and self._rewrite(op):
                replaced.append(op)
        self._remove(replaced, parameters)
        self._variables.promote()

    def _receive(self, parameter: SSAValue) -> None:
        """A tile comes as a pointer and the valid sizes that its type leaves open; a view, with sizes and strides."""
        builder, block = self._builder, self._function.body.block

        def added(value_type: Attribute = INDEX) -> SSAValue:
            return block.insert_arg(value_type, block.args.index(parameter))

        if isinstance(parameter.type, ViewType):
            pointer, shape = added(PtrType(Pointer(array_of(parameter).dtype))), array_of(parameter).shape
            sizes = [builder.index(added() if size is None else size) for size in shape]
            strides = [builder.index(added()) for _ in shape]
            self._define(parameter, descriptions.whole_view(builder, pointer, sizes, strides))
            return
        tile = self._storage[parameter] = tile_of(parameter)
        address = builder.value("castptr", added(PtrType(Pointer(tile.dtype, tile.space))), result=i64)
        valid = descriptions.valid_shape(builder, tile, [added() if x is None else None for x in tile.valid_shape])
        self._define(parameter, TileFields(builder.index(address), *valid))

    def _rewrite(self, op: Operation) -> bool:
        """Whether the op is no longer needed."""
        builder = self._builder
        if isinstance(op, allocations.AllocOp | allocations.DeclareTileOp):
            result = op.results[0]
            if not op.operand("addr") and result.first_use and self._moved.isdisjoint(self._aliases.get(result, ())):
                raise op_error(op, "declares a tile that never gets an address")
            self._storage[result] = tile_of(result)
            self._define(result, descriptions.declared_tile(builder, op))
        elif isinstance(op, allocations.MultiTileGetOp | buffers.SubViewOp | buffers.ReinterpretOp):
            parent, own = self._storage[_name(op.operands[0])], tile_of(op.result)
            self._storage[op.result] = parent.storage_of(own) if isinstance(op, buffers.SubViewOp) else own
            self._define(op.result, descriptions.derived_tile(builder, op, self._tile(op.operands[0]), parent))
        elif isinstance(op, views.MakeTensorViewOp):
            self._define(op.result, descriptions.made_view(builder, op))
        elif isinstance(op, views.PartitionViewOp):
            self._define(op.result, descriptions.partitioned_view(builder, op, self._view(op.source)))
        elif isinstance(op, allocations.TAssignOp):
            self._change(_name(op.tile), {_ADDRESS: builder.index(op.addr).to()})
        elif isinstance(op, TGetScaleAddrOp):
            self._change(_changed(op), {_ADDRESS: (self._tile(op.src).address // BYTES_PER_SCALE_ADDRESS).to()})
        elif isinstance(op, buffers.SetValidShapeOp):
            self._change(_name(op.source), {_ROWS: op.valid_row, _COLS: op.valid_col})
        elif isinstance(op, buffers.GetValidShapeOp | buffers.ValidSizeOp):
            sizes = self._tile(op.operands[0])[1:]
            for result, size in zip(op.results, sizes[getattr(op, "AXIS", 0) :], strict=False):
                substitute(result, size.to())
        elif isinstance(op, views.ViewQueryOp):
            substitute(op.result, self._answer(op))
        elif any(map(_is_handle, op.results)):
            raise op_error(op, "gives a tile or a view, which the VPTO back end does not support for this op")
        else:
            op.operands = [self._static(_name(each)) if _is_handle(each) else each for each in op.operands]
            return False
        return True

    def _answer(self, op: views.ViewQueryOp) -> SSAValue:
        builder, rank = self._builder, len(array_of(op.tensor_view).shape)
        view = descriptions.with_rank(builder, self._view(op.tensor_view), rank)
        answer, *others = (x.to() for x in (view.sizes if isinstance(op, views.GetTensorViewDimOp) else view.strides))
        for axis, other in enumerate(others, 1):
            answer = choose(builder, builder.index(op.dim_index), axis, other, answer)
        return answer

    def _define(self, name: SSAValue, fields: TileFields | ViewFields) -> None:
        if name not in self._aliases:
            self._fixed[name] = fields
            self._declared[name] = self._declare(name)
            return
        assert isinstance(fields, TileFields)
        values = [each.to() for each in fields]
        if self._has_serial(name):
            values.append((self._variables.number(self._serial) + 1).to())
            self._variables.put(self._serial, values[_SERIAL])
        self._put(name, values)

    def _has_serial(self, name: SSAValue) -> bool:
        return len(self._aliases.get(name, ())) > 1

    def _cells_of(self, name: SSAValue) -> list[Variable]:
        if name not in self._cells:
            types: list[Attribute] = [INDEX] * (_SERIAL + self._has_serial(name))
            if isinstance(name.type, ViewType):
                types = [PtrType(Pointer(array_of(name).dtype)), *[INDEX] * 4 * len(array_of(name).shape)]
            self._cells[name] = [self._variables.new(each) for each in types]
        return self._cells[name]

    def _put(self, name: SSAValue, values: Sequence[SSAValue]) -> None:
        for cell, value in zip(self._cells_of(name), values, strict=True):
            self._variables.put(cell, value)

    def _values(self, name: SSAValue) -> list[SSAValue]:
        if (fields := self._fixed.get(name)) is None:
            return [self._variables.get(cell) for cell in self._cells_of(name)]
        if isinstance(fields, TileFields):
            return [each.to() for each in fields]
        return descriptions.with_rank(self._builder, fields, len(array_of(name).shape)).flattened()

    def _tile(self, value: SSAValue) -> TileFields:
        if isinstance(fields := self._fixed.get(name := _name(value)), TileFields):
            return fields
        address, *valid = self._values(name)[:_SERIAL]
        return TileFields(self._builder.index(address), *descriptions.valid_shape(self._builder, tile_of(name), valid))

    def _view(self, name: SSAValue) -> ViewFields:
        fields = self._fixed.get(name)
        return fields if isinstance(fields, ViewFields) else ViewFields.unflattened(self._builder, self._values(name))

    def _declare(self, name: SSAValue) -> SSAValue:
        if isinstance(name.type, ViewType):
            twin = descriptions.declare_view(self._builder, name.type, self._layouts[name], self._view(name))
        else:
            twin = descriptions.declare_tile(self._builder, self._storage[name], self._tile(name))
        twin.name_hint = name.name_hint
        return twin

    def _static(self, name: SSAValue) -> SSAValue:
        if name in self._declared:
            return self._declared[name]
        if (key := (name, self._builder.origin.parent)) not in self._recent:
            self._recent[key] = self._declare(name)
        return self._recent[key]

    def _change(self, name: SSAValue, new: Mapping[int, SSAValue]) -> None:
        variables = self._variables
        for other in self._aliases[name]:
            cells = self._cells_of(other)
            for field, value in new.items():
                if other is name:
                    variables.put(cells[field], value)
                elif name in self._chosen or other in self._chosen:
                    serials = (variables.number(self._cells_of(each)[_SERIAL]) for each in (name, other))
                    old = variables.get(cells[field])
                    variables.put(cells[field], choose(self._builder, next(serials), next(serials), value, old))

    def _hand_over(self, op: Operation) -> None:
        found = self._handovers[op]
        for _, source, target in found:
            if not isinstance(source.type, ViewType):
                storage = self._storage[source]
                if (other := self._storage.setdefault(target, storage)) != storage:
                    shapes = f"{shape_text(other.shape)} and {shape_text(storage.shape)}"
                    raise op_error(op, f"chooses between windows of {shapes} tiles, whose lines lie differently")
        if isinstance(op, arith.SelectOp):
            pairs = list(zip(*(self._values(each.source) for each in found), strict=True))
            self._put(op.result, [self._builder.insert(arith.SelectOp(op.cond, *pair))[0] for pair in pairs])
            return
        if isinstance(op, scf.ForOp):
            # A loop's result is its variable.
            self._cells |= {result: self._cells_of(variable) for _, variable, result in found[1::2]}
            found = found[::2]
        for target, values in [(each.target, self._values(each.source)) for each in found]:
            self._put(target, values)

    def _remove(self, replaced: list[Operation], parameters: Sequence[SSAValue]) -> None:
        for op in reversed(self._ops):
            if isinstance(op, scf.YieldOp | scf.ConditionOp) and op in self._handovers:
                op.operands = [each for each in op.operands if not _is_handle(each)]
        selects = [op for op in self._handovers if isinstance(op, arith.SelectOp)]
        for op in (*replaced, *selects):
            Rewriter.erase_op(op, safe_erase=False)
        for op in self._ops:
            is_control = isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp)
            if is_control and (op in self._handovers or any(map(_is_handle, op.results))):
                for block in (block for region in op.regions for block in region.blocks):
                    for argument in list(filter(_is_handle, block.args)):
                        block.erase_arg(argument, safe_erase=False)
                rebuilt(op, [x for x in op.operands if not _is_handle(x)], [x for x in op.results if not _is_handle(x)])
        if parameters:
            block, outputs = self._function.body.block, self._function.function_type.outputs.data
            for parameter in [each for each in block.args if each in parameters]:
                block.erase_arg(parameter, safe_erase=False)
            self._function.function_type = FunctionType.from_lists(block.arg_types, outputs)
            self._function.arg_attrs = None
