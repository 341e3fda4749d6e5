"""`@pto.jit` and `@pto.func`: Python functions as kernels, and what can be done with one."""

import inspect
import linecache
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from numbers import Integral
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, ParamSpec, TypeVar

from xdsl.dialects import func as func_dialect
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region

from ptoas import api
from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import Position
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.attributes import KernelKind, KernelKindAttr
from ptoas.dialects.pto.base import KERNEL_KIND, TARGET_ARCH
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.verify import BACKEND
from ptoas.dsl.messages import frames, message
from ptoas.dsl.rewrite import rewritten
from ptoas.dsl.tidy import tidy
from ptoas.dsl.trace import ACTIVE, Restart, Site, Trace, TraceError, caller, emit, failure, location
from ptoas.dsl.values import DType, Value, no_such, type_named, wrap
from ptoas.text.printer import print_module

P = ParamSpec("P")
T = TypeVar("T")

_SYNC_FLAG = re.compile(r"--?enable-[\w-]*sync(-solver)?(=|$)")
_LAUNCH_KEYWORDS = ("blocks", "races", "flags")
_CHOICES = {
    "target": ("a2", "a3", "a5"),
    "backend": ("emitc", "vpto", "linx", None),
    "mode": ("auto", "explicit"),
    "kernel_kind": (*map(str, KernelKind), None),
}


def _for_users(method: Callable[P, T]) -> Callable[P, T]:
    """A kernel's error says where it is, so its traceback stops at the caller."""

    @wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except api.KernelError as error:
            error.__traceback__ = None
            raise

    return call


def const_expr(value: T) -> T:
    """As an annotation, marks a compile-time parameter. As a call, insists on a compile-time value."""
    if isinstance(value, Value):
        raise TraceError(f"pto.const_expr takes a compile-time value, not {value!r}")
    return value


def func(function: Any = None, *, returns: object = None, ast_rewrite: bool = True) -> Any:
    """A helper whose `if`, `for` and `while` are the device's. It is inlined, so `returns` is not needed."""
    if function is None:
        return partial(func, ast_rewrite=ast_rewrite)
    if not ast_rewrite:
        return function
    # The text is read now, because the file may change before the first call.
    linecache.checkcache(file := function.__code__.co_filename)
    source = "".join(linecache.getlines(file, function.__globals__))
    traced = cache(partial(rewritten, function, source))
    return wraps(function)(lambda *arguments, **keywords: traced()(*arguments, **keywords))


class Options(NamedTuple):
    name: str | None = None
    target: str = "a5"
    backend: str | None = None
    mode: str = "auto"
    kernel_kind: str | None = None
    insert_sync: bool | None = None
    entry: bool = True
    ast_rewrite: bool = True


@_for_users
def jit(function: Any = None, /, **options: Any) -> Any:
    """Makes a kernel of a function. The keywords are those of `Options`."""
    if function is not None and not callable(function):
        raise _at_call(f"pto.jit takes its options by name, as in target={function!r}")
    return partial(jit, **options) if function is None else Kernel(function, options)


class _Program:
    """What a kernel and its specialisations can both do. A kernel uses the defaults of its constants."""

    def _built(self) -> "Compiled":
        raise NotImplementedError

    @property
    @_for_users
    def xdsl(self) -> ModuleOp:
        return self._built().module

    def mlir_module(self) -> ModuleOp:
        return self.xdsl.clone()

    @_for_users
    def mlir_text(self) -> str:
        return print_module(self.xdsl)

    __str__ = mlir_text

    @_for_users
    def emit(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.mlir_text())

    @_for_users
    def verify(self) -> None:
        api.parse(self.xdsl)

    @_for_users
    def output(self, flags: str = "") -> str:
        """What `ptoas` would write: C++, unless the flags or the kernel ask for something else."""
        built = self._built()
        return api.compile(built.module, built.flags(flags))

    @_for_users
    def check(self, flags: str = "") -> None:
        """Returns only if the synchronisation is proved."""
        built = self._built()
        api.check(built.module, built.flags(flags))

    def __getitem__(self, grid: int | tuple[int, object]) -> Callable[..., None]:
        """`kernel[blocks, stream](...)`. The simulator has no streams."""
        return partial(self, blocks=grid[0] if isinstance(grid, tuple) else grid)

    @_for_users
    def __call__(self, *arguments: Any, blocks: int = 1, races: bool = False, flags: str = "", **named: Any) -> None:
        """Runs in the simulator, and changes the arrays in place."""
        built = self._built()
        arguments = _in_order(built.parameters, arguments, named)
        if not isinstance(blocks, Integral) or blocks < 1:
            raise _at_call(f"the number of blocks is one positive integer, not {blocks!r}")
        try:
            api.run(built.module, *arguments, blocks=blocks, races=races, flags=built.flags(flags))
        except api.LaunchError as error:
            raise _at_call(error.diagnostics[-1].message) from None


def _at_call(text: str) -> api.KernelError:
    return failure(text, site) if (site := caller()) else api.KernelError(text)


def _in_order(parameters: Sequence[str], arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    rest = parameters[len(arguments) :]
    for name in named:
        if name not in parameters:
            raise _at_call(no_such("the kernel has no parameter", name, [*parameters, *_LAUNCH_KEYWORDS]))
        if name not in rest:
            raise _at_call(f"'{name}' is given twice")
    if named and (missing := [name for name in rest if name not in named]):
        raise _at_call(f"the call lacks '{missing[0]}'")
    return (*arguments, *(named[name] for name in rest if name in named))


class Compiled(_Program):
    """A kernel, traced with values for its constants."""

    def __init__(self, module: ModuleOp, options: Options, parameters: Sequence[str]) -> None:
        self.module, self._options, self.parameters = module, options, parameters

    def _built(self) -> "Compiled":
        return self

    def flags(self, extra: str = "") -> str:
        """The flags that the kernel implies, and then `extra`, which may choose another form of sync."""
        options, flags = self._options, []
        is_automatic = options.mode == "auto" if options.insert_sync is None else options.insert_sync
        if is_automatic and not any(map(_SYNC_FLAG.match, shlex.split(extra))):
            flags.append("--enable-insert-sync")
        placed = [op.addr is not None for op in self.module.walk() if isinstance(op, AllocOp)]
        if any(placed):
            flags.append("--pto-level=level3" if all(placed) else "--allow-fixed-addresses")
        return " ".join([*flags, extra])


class Kernel(_Program):
    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._function, code = function, function.__code__
        self.__name__, self.__doc__, self.__wrapped__ = function.__name__, function.__doc__, function
        self._site = (Position(code.co_filename, code.co_firstlineno, 1),)
        for name, value in options.items():
            if name not in Options._fields:
                raise failure(no_such("pto.jit has no option", name, list(Options._fields)), self._site)
            if value not in _CHOICES.get(name, (value,)):
                raise failure(no_such(f"{name} cannot be", value, list(filter(None, _CHOICES[name]))), self._site)
        self._options = Options(**options)
        if self._options.backend == "vpto" and self._options.target != "a5":
            raise failure('backend="vpto" needs target="a5"', self._site)
        own = inspect.signature(function).parameters.values()
        self._parameters = [each.name for each in own if each.kind is not each.KEYWORD_ONLY]
        self._body = func(function, ast_rewrite=self._options.ast_rewrite)

    def _built(self) -> Compiled:
        return self.compile()

    @_for_users
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Keywords are parameters, constants, or `blocks`, `races` and `flags`. In another kernel, this is a helper."""
        if ACTIVE.get():
            return self._body(*arguments, **keywords)
        own = inspect.signature(self._function).parameters
        launch = {key: keywords.pop(key) for key in _LAUNCH_KEYWORDS if key in keywords and key not in own}
        if unknown := [key for key in keywords if key not in own]:
            raise _at_call(
                no_such(f"{self.__name__} has no parameter or constant", unknown[0], [*own, *_LAUNCH_KEYWORDS])
            )
        named = {key: keywords.pop(key) for key in self._parameters if key in keywords}
        return self.compile(**keywords)(*_in_order(self._parameters, arguments, named), **launch)

    @_for_users
    def compile(self, **constants: object) -> Compiled:
        """Traces the function with these constants."""
        if not self._options.entry:
            raise failure("a function with entry=False can only be called from a kernel", self._site)
        resized: set[Site] = set()
        while True:
            trace = Trace(PTOContext(Arch.named(self._options.target)), resized)
            trace.root, token = sys._getframe(), ACTIVE.set(trace)
            try:
                return Compiled(self._module(self._traced(trace, constants)), self._options, self._parameters)
            except Restart:
                continue
            except Exception as error:
                site = trace.site_of(reversed(list(frames(error.__traceback__)))) or self._site
                raise failure(message(error, trace, site), site) from None
            finally:
                ACTIVE.reset(token)

    def _traced(self, trace: Trace, constants: dict[str, object]) -> Block:
        parameters = inspect.signature(self._function, eval_str=True).parameters.values()
        static = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
        if unknown := [name for name in constants if name not in static]:
            raise TraceError(no_such(f"{self.__name__} has no constant", unknown[0], list(static)))
        if missing := [name for name, value in (static | constants).items() if value is inspect.Parameter.empty]:
            raise TraceError(f"the constant '{missing[0]}' needs a value")
        dynamic = [each for each in parameters if each.name not in static]
        trace.blocks.append(body := Block(arg_types=map(_parameter_type, dynamic)))
        for argument, parameter in zip(body.args, dynamic, strict=True):
            argument.name_hint = parameter.name if parameter.name.isascii() else None
        if self._body(*map(wrap, body.args), **constants) is not None:
            raise TraceError("a kernel cannot return a value; store it through a pointer")
        if trace.blocks != [body]:
            raise TraceError("a run-time loop or branch was left by an exception")
        emit(func_dialect.ReturnOp())
        tidy(body)
        return body

    def _module(self, body: Block) -> ModuleOp:
        options = self._options
        function = func_dialect.FuncOp(options.name or self.__name__, (body.arg_types, ()), Region(body))
        function.attributes["pto.entry"] = UnitAttr()
        are_vec = {op.tile.space is Space.VEC for op in body.walk() if isinstance(op, AllocOp)}
        implied = None if len(are_vec) != 1 else KernelKind.Vector if True in are_vec else KernelKind.Cube
        if kind := options.kernel_kind or implied:
            function.attributes[KERNEL_KIND] = KernelKindAttr(KernelKind(kind))
        module = ModuleOp([function], {TARGET_ARCH: StringAttr(Arch.named(options.target).value)})
        if options.backend:
            module.attributes[BACKEND] = StringAttr(options.backend)
        module.location = function.location = location(self._site)
        return module


def _parameter_type(parameter: inspect.Parameter) -> Attribute:
    if isinstance(annotation := parameter.annotation, DType):
        return type_named(annotation.name)
    if isinstance(annotation, Attribute) and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return annotation
    raise TraceError(f"'{parameter.name}' needs a type, such as pto.ptr(pto.f32) or pto.i32; constants come after *")


@_for_users
def merge_jit_modules(*kernels: _Program) -> ModuleOp:
    """One module with the functions of several kernels."""
    modules = [kernel.xdsl for kernel in kernels]
    if not modules or any(module.attributes != modules[0].attributes for module in modules):
        raise ValueError("merge_jit_modules takes kernels with one target and one back end")
    return ModuleOp([op.clone() for module in modules for op in module.ops], dict(modules[0].attributes))
