"""Types and attributes as a file holds them: in the words that MLIR prints, with upstream's defaults written out."""

from collections.abc import Mapping
from functools import cache
from io import StringIO

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Attribute
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import reworded
from ptoas.dialects.pto.target import Arch
from ptoas.text.parser import UNLOCATED_ERRORS, PTOParser
from ptoas.text.printer import PTOPrinter
from ptoas.text.source import Source

_NO_RELU = "reluPreMode = #pto<relu_pre_mode no_relu>"
_NOT_ATOMIC = "atomicType = #pto<atomic_type atomic_none>"

# These are facts of the format: its records carry them, whatever our ops take an absent attribute to mean.
_DEFAULTS = {
    "tmatmul tmatmul.acc tmatmul.bias tmatmul.mx tmatmul.mx.acc tgemv tgemv.acc tgemv.bias tgemv.mx tgemv.mx.acc": (
        "accPhase = #pto<acc_phase unspecified>"
    ),
    "tmov textract tinsert": _NO_RELU,
    "tstore": f"{_NOT_ATOMIC}, {_NO_RELU}, stPhase = #pto<st_phase unspecified>",
    "comm.tput": _NOT_ATOMIC,
    "get_buf get_buf_dyn rls_buf rls_buf_dyn": "mode = 0 : i32",
    "set_cross_block": "ffts_mode = 0 : i32",
    "mgather": "gatherOob = #pto<gather_oob undefined>",
    "mscatter": "scatterAtomicOp = #pto<scatter_atomic_op none>, scatterOob = #pto<scatter_oob undefined>",
    "tci": "descending = false",
    "ttri": "upperOrLower = 0 : i32",
    "tcmps": "cmpMode = #pto<cmp eq>",
    "tcvt": "rmode = #pto<round_mode RINT>, sat_mode = #pto<saturation_mode OFF>",
    "trandom": "rounds = 10 : i32",
    "tmrgsort": "exhausted = false",
    "tquant.mx": "grpAxis = #pto<mx_group_axis axis1>, interleave = false, quantScaleAlg = #pto<quant_scale_alg ocp>",
    "tdiv tdivs tcolexpanddiv trowexpanddiv": "precisionType = #pto<div_precision default>",
    "tpow tpows": "precisionType = #pto<pow_precision default>",
    "texp": "precisionType = #pto<exp_precision default>",
    "tfmod": "precisionType = #pto<fmod_precision default>",
    "tlog": "precisionType = #pto<log_precision default>",
    "trecip": "precisionType = #pto<recip_precision default>",
    "trem": "precisionType = #pto<rem_precision default>",
    "trsqrt": "precisionType = #pto<rsqrt_precision default>",
    "tsqrt": "precisionType = #pto<sqrt_precision default>",
}


class _Speller(PTOPrinter):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, ArrayAttr):
            with self.in_square_brackets():
                self.print_list(attribute.data, self._print_element)
        elif isinstance(attribute, DictionaryAttr):
            self.print_attr_dict(attribute.data)
        else:
            super().print_attribute(attribute)

    def _print_element(self, element: Attribute) -> None:
        if isinstance(element, IntegerAttr) and element.type == i64:
            self.print_int(element.value.data)
        else:
            self.print_attribute(element)


def spelt(attribute: Attribute) -> str:
    stream = StringIO()
    _Speller(stream).print_attribute(attribute)
    return stream.getvalue()


def parsed(ctx: PTOContext, text: str) -> Attribute:
    """The type or attribute that is all of `text`. Raises `ValueError`."""
    try:
        parser = PTOParser(ctx, Source("", text))
        attribute = parser.parse_attribute()
        if parser._current_token.kind is not MLIRTokenKind.EOF:
            parser.raise_error("text is left over")
    except ParseError as error:
        raise ValueError(reworded(error.msg)) from error
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    except UNLOCATED_ERRORS as error:
        raise ValueError(reworded(str(error) or "it is too large")) from error
    return attribute


@cache
def defaults(op_name: str) -> Mapping[str, Attribute]:
    for names, text in _DEFAULTS.items():
        if op_name in (f"pto.{name}" for name in names.split()):
            dictionary = parsed(PTOContext(Arch.A3), f"{{{text}}}")
            assert isinstance(dictionary, DictionaryAttr)
            return dictionary.data
    return {}
