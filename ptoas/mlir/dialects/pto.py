"""The `pto` dialect. Only the builders that choose between ops, or work out a type, are written out."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl import ir as _xdsl
from xdsl.dialects.utils import EnumAttribute

from ptoas.dialects.diagnostics import suggestion as _suggestion
from ptoas.dialects.pto import attributes as _attributes
from ptoas.dialects.pto import types as _types
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.pipe_names import SyncOpType as _SyncOpType
from ptoas.dialects.pto.target import Pipe as _Pipe
from ptoas.mlir.attributes import Attribute, EnumAttr
from ptoas.mlir.builders import OpView, Parts, dialect_getattr, find_builder
from ptoas.mlir.context import Context, definitions, expect
from ptoas.mlir.dialects import _pto_types
from ptoas.mlir.dialects._pto_types import TileConfig as TileConfig
from ptoas.mlir.enums import member_of, numbered
from ptoas.mlir.operations import Operation, Value
from ptoas.mlir.types import Type

_ENUM_NAMES: dict[str, Any] = {"PIPE": _Pipe, "EVENT": _attributes.Event, "FunctionKernelKind": _attributes.KernelKind}
_ENUMS_OF_CONSTANTS: list[Any] = [_SyncOpType, _attributes.Event, _Pipe]
"""Those whose members are names of the module too, as `pto.TLOAD` is."""


def register_dialect(context: Context | None = None, load: bool = True) -> None:
    """Every context has the dialect already."""
    if context is not None:
        expect(context, Context, "the context")


def get_op_result_or_value(value: Operation | Value) -> Value:
    return value.result if isinstance(value, Operation) else value


class _LikeFirstOperand(OpView):
    @classmethod
    def _inferred_types(cls, parts: Parts) -> list[_xdsl.Attribute]:
        return [next(iter(parts.values()))[0].type]


class AddPtrOp(_LikeFirstOperand):
    OPERATION_NAME = "pto.addptr"


class TAssignOp(_LikeFirstOperand):
    OPERATION_NAME = "pto.tassign"


class PartitionViewOp(OpView):
    """Without a result type, the sizes that are constants give it."""

    OPERATION_NAME = "pto.partition_view"

    @classmethod
    def _inferred_types(cls, parts: Parts) -> list[_xdsl.Attribute]:
        view = expect(parts["source"][0].type, _types.ViewType, "the source's type")
        sizes = tuple(map(constant_of, parts["sizes"]))
        return [_types.PartitionTensorViewType(_types.Array(sizes, view.data.dtype))]


def _valid_size(given: Sequence[_xdsl.SSAValue], size: int) -> int | None:
    valid = constant_of(given[0]) if given else size
    return None if valid is None else min(valid, size)


class SubViewOp(OpView):
    """Without a result type, the window is valid throughout, or as far as `valid_row` and `valid_col` say."""

    OPERATION_NAME = "pto.subview"

    @classmethod
    def _inferred_types(cls, parts: Parts) -> list[_xdsl.Attribute]:
        source = expect(parts["source"][0].type, _types.TileBufType, "the source's type").data
        rows, cols = (size.value.data for size in parts["sizes"])
        valid_rows, valid_cols = (
            _valid_size(given, size) for given, size in ((parts["valid_row"], rows), (parts["valid_col"], cols))
        )
        return [_types.TileBufType(source._replace(rows=rows, cols=cols, valid_rows=valid_rows, valid_cols=valid_cols))]


def _build(op: str, *args: object, **named: object) -> Any:
    return __getattr__(op)(*args, **named)


def _flag_builder(op: str) -> Callable[..., Any]:
    def build(src_pipe: object, dst_pipe: object, event_id: object, **place: Any) -> Any:
        """An event id that is a value makes the op's `_dyn` form."""
        form = "Dyn" if isinstance(event_id, Value | Operation) else ""
        return _build(f"{op}{form}Op", src_pipe, dst_pipe, event_id, **place)

    return build


def _signal_builder(op: str) -> Callable[..., Any]:
    def build(pipe: object, event_id: object, ffts_mode: object = None, **named: Any) -> Any:
        """The event id is a number or a value."""
        named["event_id_dyn" if isinstance(event_id, Value | Operation) else "event_id"] = event_id
        mode = {} if ffts_mode is None else {"ffts_mode": ffts_mode}
        return _build(f"{op}Op", pipe, **mode, **named)

    return build


def _buffer_builder(op: str) -> Callable[..., Any]:
    def build(op_type: object, buf_id: object, mode: object = 0, **place: Any) -> Any:
        form = "Dyn" if isinstance(buf_id, Value | Operation) else ""
        return _build(f"{op}{form}Op", op_type, buf_id, mode=mode, **place)

    return build


set_flag, wait_flag = map(_flag_builder, ("SetFlag", "WaitFlag"))
get_buf, rls_buf = map(_buffer_builder, ("GetBuf", "RlsBuf"))
sync_set, sync_wait = sync_set_dyn, sync_wait_dyn = tuple(map(_signal_builder, ("SyncSet", "SyncWait")))
set_cross_block, wait_cross_block = map(_signal_builder, ("SetCrossBlock", "WaitCrossBlock"))
set_intra_block, wait_intra_block = map(_signal_builder, ("SetIntraBlock", "WaitIntraBlock"))


def barrier(op: object, **place: Any) -> Any:
    """Drains a pipe, or the pipe on which a kind of op runs."""
    try:
        kind = member_of(_SyncOpType, op)
    except ValueError:
        return _build("BarrierOp", op, **place)
    return _build("BarrierSyncOp", __getattr__("SyncOpTypeAttr").get(kind), **place)


def _base_for(held: type[_xdsl.Attribute]) -> tuple[type, ...]:
    if issubclass(held, EnumAttribute):
        return (EnumAttr,)
    if issubclass(held, _types.ArrayType):
        return (_pto_types.ArrayType,)
    return (_pto_types.ByText, Type if issubclass(held, _xdsl.TypeAttribute) else Attribute)


def _define_types_and_attributes() -> None:
    """All at once, so that a type or attribute that comes out of the IR is of its class."""
    names = globals()
    for held in [*definitions().loaded_types, *definitions().loaded_attrs]:
        if not held.name.startswith("pto.") or (name := held.__name__) in names:
            continue
        made = getattr(_pto_types, name, None) or type(name, _base_for(held), {"XDSL": held, "__module__": __name__})
        names.setdefault(name, made)
        if issubclass(held, EnumAttribute):
            _ENUM_NAMES.update(dict.fromkeys((name.removesuffix("Attr"), held.enum_type.__name__), held.enum_type))


def _find(dialect: str, name: str) -> Any:
    constants = {each.name: each for enum in _ENUMS_OF_CONSTANTS for each in numbered(enum)}
    if name == "__all__":
        return [*find_builder(dialect, name), *_ENUM_NAMES, *constants]
    if name in _ENUM_NAMES:
        return numbered(_ENUM_NAMES[name])
    if name in constants:
        return constants[name]
    try:
        return find_builder(dialect, name)
    except AttributeError:
        _define_types_and_attributes()  # The search may have loaded more.
        if name in globals() or name in _ENUM_NAMES:
            return globals().get(name) or _find(dialect, name)
        if name[0] != "_" and (hint := _suggestion(name, _find(dialect, "__all__"))):
            raise AttributeError(f"the {dialect} dialect has no '{name}'{hint}") from None
        raise


_define_types_and_attributes()
__getattr__ = dialect_getattr(globals(), _find)
