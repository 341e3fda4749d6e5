"""Writes docs/ops.md and docs/vpto_ops.md from the ops' definitions, with examples from test/lit/dialect.

Usage: python docs/generate_ops.py
"""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Dialect
from xdsl.irdl import BaseAttr, OptionalDef, PropertyDef, VariadicDef
from xdsl.printer import Printer

from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.base import SEGMENT_SIZES, TARGET_ARCH, PTOOp
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Padded, Role
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto import VPTO
from ptoas.text.parser import parse_module
from ptoas.text.source import Source

CATALOGUE = Path(__file__).parents[1] / "test" / "lit" / "dialect"

HEADING = """\
# Op reference

`python docs/generate_ops.py` writes this page from the ops' definitions. [The language](language.md) has the types.

Operands are in the order of the generic form, and those in brackets are optional. `i8` to `i64` cover the signed and
unsigned types, and `f8` and `f4` each format. Pipes and effects can depend on the operands, so those of the example are
given.

In the examples, `!vec`, `!mat` and so on stand for tile types in that memory. Defaults are in bold.
"""
VPTO_HEADING = """\
# VPTO op reference

`python docs/generate_ops.py` writes this page from the ops' definitions, in the manner of [the tile ops'](ops.md).
[The VPTO back end](vpto.md) has the rules that they share.
"""
PAGES = {"ops.md": (PTO, HEADING), "vpto_ops.md": (VPTO, VPTO_HEADING)}
VERBS = {Role.READ: "reads", Role.WRITE: "writes", Role.SCRATCH: "has as scratch"}

Examples = dict[Arch, PTOOp]


def examples() -> dict[str, Examples]:
    """The first use of each op, on each arch that its file is for. Files for both come first."""
    found: dict[str, Examples] = defaultdict(dict)
    first_file: dict[str, Path] = {}
    for path in sorted(CATALOGUE.glob("*.pto"), key=lambda path: (path.stem.endswith(("_a3", "_a5")), path)):
        for arch in [each for each in Arch if path.stem.endswith(f"_{each}")] or Arch:
            module = parse_module(PTOContext(arch), Source(path.name, path.read_text()))
            module.attributes[TARGET_ARCH] = StringAttr(arch.value)
            for op in module.walk():
                if isinstance(op, PTOOp) and first_file.setdefault(op.name, path) == path:
                    found[op.name].setdefault(arch, op)
    return found


def by_arch(texts: dict[Arch, str]) -> str:
    if not any(texts.values()) or (len(texts) > 1 and len(set(texts.values())) == 1):
        return next(iter(texts.values()))
    return "; ".join(f"on {arch}, {text or 'none'}" for arch, text in texts.items())


def operands(op_type: type[PTOOp]) -> str:
    def shown(name: str, definition: object) -> str:
        if isinstance(definition, OptionalDef):
            return f"[`{name}`]"
        return f"`{name}`..." if isinstance(definition, VariadicDef) else f"`{name}`"

    return ", ".join(shown(*each) for each in op_type.get_irdl_definition().operands)


def attribute(name: str, definition: PropertyDef) -> str:
    kind = definition.constr.attr if isinstance(definition.constr, BaseAttr) else None
    text = f"[`{name}`]" if isinstance(definition, OptionalDef) else f"`{name}`"
    if kind and issubclass(kind, EnumAttribute):
        default = definition.default_value.data if isinstance(definition.default_value, EnumAttribute) else None
        text += f" ({', '.join(f'**{each}**' if each is default else each for each in kind.enum_type)})"
    return text


def effects(op: PTOOp, arch: Arch) -> str:
    names = {value: name for name, value in reversed(op.named_operands().items()) if not isinstance(value, tuple)}
    parts = []
    for phase in op.phases(arch):
        touched: dict[Role, dict[str, None]] = defaultdict(dict)
        for target, role in phase.accesses:
            if name := names.get(target.tile if isinstance(target, Padded) else target):
                touched[role][f"`{name}`"] = None
        verbs = [f"{verb} {' '.join(touched[role])}" for role, verb in VERBS.items() if role in touched]
        parts.append(" ".join([phase.pipe.name, *[", ".join(verbs)] * bool(verbs)]))
    return ", then ".join(parts)


def example(op: PTOOp) -> str:
    """The op on one line, with no regions, and with short names for tile types."""
    text = StringIO()
    Printer(text).print_op(op)
    line = re.sub(r"\{\n(.*\n)?\}", "{ ... }", text.getvalue().strip(), flags=re.S)
    return re.sub(r"!pto\.tile_buf<(\w+)[^<>]*>", r"!\1", line)


def entry(op_type: type[PTOOp], uses: Examples) -> Iterator[str]:
    meaning = inspect.cleandoc(op_type.__doc__ or "").replace("*", r"\*")
    yield from (f"### {op_type.name}\n", f"{meaning}\n", f"```mlir\n{example(next(iter(uses.values())))}\n```\n")
    properties, dtypes = op_type.get_irdl_definition().properties, getattr(op_type, "DTYPES", None)
    facts = {
        "Operands": operands(op_type),
        "Attributes": "; ".join(attribute(*each) for each in properties.items() if each[0] != SEGMENT_SIZES),
        "Element types": by_arch({arch: " ".join(dtypes.on(arch)) for arch in uses})
        if isinstance(dtypes, DTypes)
        else "",
        "Pipe": by_arch({arch: effects(op, arch) for arch, op in uses.items()}),
        "In place on": by_arch(
            {arch: " ".join(map("`{}`".format, op.in_place_inputs(arch))) for arch, op in uses.items()}
        ),
    }
    yield from (f"- {label}: {text}" for label, text in facts.items() if text)
    yield ""


def reference(dialect: Dialect, heading: str, uses: dict[str, Examples]) -> str:
    families: dict[str, list[type[PTOOp]]] = defaultdict(list)
    for op_type in dialect.operations:
        assert issubclass(op_type, PTOOp)
        families[op_type.__module__].append(op_type)
    index, body = ["| Family | Ops |", "|---|---|"], []
    for module, members in families.items():
        title = (sys.modules[module].__doc__ or "").splitlines()[0].rstrip(".")
        links = (f"[{each.name.removeprefix('pto.')}](#{each.name.replace('.', '')})" for each in members)
        index.append(f"| {title} | {', '.join(links)} |")
        body.append(f"## {module.rpartition('.')[2].replace('_', ' ').capitalize()}\n")
        body += (line for each in members for line in entry(each, uses[each.name]))
    return re.sub(r"\n{3,}", "\n\n", "\n".join([heading, *index, "", *body]))


def pages() -> dict[Path, str]:
    uses = examples()
    if lacking := [op.name for dialect, _ in PAGES.values() for op in dialect.operations if op.name not in uses]:
        raise LookupError(f"test/lit/dialect has no example of {', '.join(lacking)}")
    return {Path(__file__).with_name(name): reference(*page, uses) for name, page in PAGES.items()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
