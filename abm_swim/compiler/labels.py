"""The compiled form of a text label: its code, which can be compared with labels and literals."""

import operator
from collections.abc import Sequence
from typing import override

from llvmlite import ir
from numba import types
from numba.core import typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from abm_swim.compiler.constants import register_builtin
from abm_swim.engine.labels import decode_label, encode_label


class LabelType(types.Type):
    """The type of the result of `decode_label`."""


LABEL = LabelType("Label")


@register_model(LabelType)
class LabelModel(models.PrimitiveModel):
    """The label's code, as a float."""

    def __init__(self, manager: DataModelManager, label_type: LabelType) -> None:
        super().__init__(manager, label_type, ir.DoubleType())


@register_builtin(decode_label, lambda code: LABEL)
def _emit_decode(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    return args[0]


def _register_comparison(function: object, symbol: str) -> None:
    @templates.infer_global(function)
    class Comparison(templates.AbstractTemplate):
        prefer_literal = True

        @override
        def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
            is_text = all(isinstance(arg, LabelType | types.StringLiteral) for arg in args)
            return types.boolean(*args) if is_text and LABEL in args else None

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: typing.Signature,
        args: Sequence[ir.Value],
    ) -> ir.Value:
        codes = [
            value if kind == LABEL else ir.DoubleType()(encode_label(kind.literal_value))
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return builder.fcmp_ordered(symbol, *codes)

    for kinds in ((LabelType, LabelType), (LabelType, types.StringLiteral)):
        lower_builtin(function, *kinds)(emit)
    lower_builtin(function, types.StringLiteral, LabelType)(emit)


_register_comparison(operator.eq, "==")
_register_comparison(operator.ne, "!=")
