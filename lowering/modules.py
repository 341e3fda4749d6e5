"""Links the modules inside a module into one, so that later passes see a flat list of functions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import KERNEL_KIND, TARGET_ARCH, arch_of, function_of, functions, is_entry, kernel_kind
from ptoas.dialects.pto.sections import section_of
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.verify import BACKEND
from ptoas.lowering.rewriting import insert_before

_LOGICAL_NAME = "pto.ptodsl.logical_name"
"""A second name, which PTODSL gives each specialisation of a function."""


@dataclass(frozen=True)
class FlattenModules(ModulePass):
    """Move the functions of nested modules into the outermost, and give each its module's kernel kind."""

    name = "pto-flatten-modules"

    backend: str | None = None
    """The back end that the command line names, which overrides the modules."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        found = list(_functions_within(op))
        for function in found:
            if not function.is_declaration and (module := _nearest_with(KERNEL_KIND, function)):
                function.attributes.setdefault(KERNEL_KIND, module.attributes[KERNEL_KIND])
        named = {} if self.backend else _named_backends(op)
        self._settle_backend(op)
        if not (children := list(_modules_within(op))):
            return
        linker = _Linker(found)
        halves = linker.halves()
        references = [(user, name, linker.resolve(user, name, symbol)) for user, name, symbol in _references(found)]
        kept = linker.kept()
        # A broken link is the input's fault, so it is told before this limit of ours.
        _require_one(named)
        _merge_attributes(ctx, op, children)
        for vector, cube in halves.items():
            _join(cube, vector)
        _make_names_unique(kept)
        for user, name, function in references:
            user.properties[name] = SymbolRefAttr(function.sym_name)
        for module in (op, *children):
            for function in functions(module):
                module.body.block.detach_op(function)
        for child in list(op.ops):
            op.body.block.erase_op(child)
        op.body.block.add_ops(kept)

    def _settle_backend(self, top: ModuleOp) -> None:
        if (backend := self.backend or asked_backend(top)) in ("vpto", "linx") or BACKEND in top.attributes:
            top.attributes[BACKEND] = StringAttr(backend or "emitc")


def asked_backend(top: ModuleOp) -> str | None:
    """The first back end that a module names for its functions."""
    first = next(iter(_named_backends(top).values()), None)
    return first.data if isinstance(first, StringAttr) else None


def _named_backends(top: ModuleOp) -> dict[Operation, Attribute]:
    askers = [_nearest_with(BACKEND, function) for function in _functions_within(top)] or [top]
    return {module: module.attributes[BACKEND] for module in askers if module and BACKEND in module.attributes}


def _require_one(named: dict[Operation, Attribute]) -> None:
    first = next(iter(named.values()), None)
    for module, backend in named.items():
        if backend != first:
            advice = "one compile has one back end, which --pto-backend chooses"
            raise op_error(module, f"asks for the back end {backend}, but an earlier module for {first}; {advice}")


class _Linker:
    """A name means a function of the same module or, failing a definition there, a public one of another."""

    def __init__(self, found: list[FuncOp]) -> None:
        self._local = {(function.parent, function.sym_name.data): function for function in found}
        self._public: dict[str, list[FuncOp]] = defaultdict(list)
        self._by_logical_name: dict[str, list[FuncOp]] = defaultdict(list)
        for function in filter(_is_exported, found):
            self._public[function.sym_name.data].append(function)
            if isinstance(logical := function.attributes.get(_LOGICAL_NAME), StringAttr):
                self._by_logical_name[logical.data].append(function)
        self._external: dict[str, FuncOp] = {}
        self._cube_half: dict[FuncOp, FuncOp] = {}

    def halves(self) -> dict[FuncOp, FuncOp]:
        """A vector function and a cube function of one name are one kernel, which goes by the cube function."""
        for name, sharing in self._public.items():
            by_kind = {kernel_kind(function): function for function in sharing}
            if len(sharing) == len(KernelKind) and set(by_kind) == set(KernelKind):
                cube, vector = by_kind[KernelKind.Cube], by_kind[KernelKind.Vector]
                if vector.function_type != cube.function_type or cube.function_type.outputs:
                    note = about(cube, "note", "the cube core's part is here")
                    raise op_error(vector, "must take the parameters of its cube part, and return nothing", note)
                self._cube_half[vector], self._public[name] = cube, [cube]
        return self._cube_half

    def resolve(self, user: Operation, role: str, name: str) -> FuncOp:
        function = function_of(user)
        assert function is not None
        if local := self._local.get((function.parent, name)):
            return self._meant_by(local)
        if len(candidates := self._exported_as(name)) != 1:
            why = f"{len(candidates)} other modules export one" if candidates else "no other module has a public one"
            raise op_error(
                user, f"expects '{role}' to reference an existing func.func; there is no @{name} here, and {why}"
            )
        return candidates[0]

    def kept(self) -> list[FuncOp]:
        """The definitions, and one declaration for each function that no module defines."""
        for name, (first, *others) in self._public.items():
            if others:
                raise op_error(others[0], f"exports @{name} a second time", about(first, "note", "first defined here"))
        return [function for function in self._local.values() if self._meant_by(function) is function]

    def _exported_as(self, name: str) -> list[FuncOp]:
        return self._public.get(name) or self._by_logical_name.get(name, [])

    def _meant_by(self, function: FuncOp) -> FuncOp:
        if not function.is_declaration:
            return self._cube_half.get(function, function)
        name = function.sym_name.data
        meant, *others = self._exported_as(name) or [self._external.setdefault(name, function)]
        note = about(meant, "note", "found here")
        if others:
            raise op_error(function, f"is ambiguous: {1 + len(others)} public functions go by the name @{name}", note)
        if meant.function_type != function.function_type:
            raise op_error(function, f"has another type in another module: {meant.function_type}", note)
        return meant


def _join(cube: FuncOp, vector: FuncOp) -> None:
    """Leaves the first with a section for each."""
    for theirs, ours in zip(vector.args, cube.args, strict=True):
        theirs.replace_all_uses_with(ours)
    sections = []
    for function, kind in ((cube, KernelKind.Cube), (vector, KernelKind.Vector)):
        if len(function.body.blocks) > 1:
            raise op_error(function, "is one part of a kernel, so it must have one block; use scf.execute_region")
        *body, _ = function.body.block.ops
        sections.append(section_of(kind, map(function.body.block.detach_op, body)))
    for section in sections:
        insert_before(next(reversed(cube.body.block.ops)), section)
    cube.attributes = {name: x for name, x in (vector.attributes | cube.attributes).items() if name != KERNEL_KIND}


def _is_exported(function: FuncOp) -> bool:
    return not function.is_declaration and function.sym_visibility != StringAttr("private")


def _modules_within(module: ModuleOp) -> Iterator[ModuleOp]:
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from (op, *_modules_within(op))


def _functions_within(module: ModuleOp) -> Iterator[FuncOp]:
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from _functions_within(op)
        elif isinstance(op, FuncOp):
            yield op


def _nearest_with(attribute: str, op: Operation) -> Operation | None:
    module = op.parent_op()
    return module if module is None or attribute in module.attributes else _nearest_with(attribute, module)


def _references(found: list[FuncOp]) -> Iterator[tuple[Operation, str, str]]:
    """Each op that names a function, with the property that does, and the name."""
    for op in (op for function in found for op in function.walk()):
        for role, value in op.properties.items():
            if isinstance(value, SymbolRefAttr):
                yield op, role, value.root_reference.data


def _merge_attributes(ctx: Context, top: ModuleOp, children: list[ModuleOp]) -> None:
    arch = arch_of(top)
    arches: list[Arch] = []
    for child in children:
        for name, value in child.attributes.items():
            if name == TARGET_ARCH:
                arches.append(asked := Arch.named(value.data if isinstance(value, StringAttr) else ""))
                if asked is not arches[0]:
                    raise op_error(child, f"is for {asked}, but an earlier module is for {arches[0]}")
                if asked is not arch:
                    report(ctx, about(child, "warning", f"this module is for {asked}, but is compiled for {arch}"))
            elif name not in (BACKEND, KERNEL_KIND) and (other := top.attributes.setdefault(name, value)) != value:
                raise op_error(child, f"has {name} = {value}, but another module has {other}; they become one module")


def _make_names_unique(kept: list[FuncOp]) -> None:
    """Renames private helpers. A name that anything outside this file may use stays."""
    owners: dict[str, FuncOp] = {}
    for function in filter(_is_seen_outside, kept):
        if (first := owners.setdefault(name := function.sym_name.data, function)) is not function:
            raise op_error(function, f"shares the outside name @{name}", about(first, "note", "with this function"))
    taken = {function.sym_name.data for function in kept}
    suffixes: dict[str, int] = defaultdict(int)
    for function in kept:
        stem = name = function.sym_name.data
        if owners.setdefault(stem, function) is not function:
            while name in taken:
                suffixes[stem] += 1
                name = f"{stem}_{suffixes[stem]}"
            taken.add(name)
            function.sym_name = StringAttr(name)


def _is_seen_outside(function: FuncOp) -> bool:
    is_external = function.attributes.get("pto.visibility") == StringAttr("external")
    return _is_exported(function) or function.is_declaration or is_entry(function) or is_external
