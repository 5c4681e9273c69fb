"""Compiled forms of `Vec`'s constructor, methods and operators, and of some conversions."""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import override

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext
from numba.core.typing import templates
from numba.extending import lower_builtin, overload

from abm_swim.compiler.constants import get_call_template, register_builtin
from abm_swim.compiler.functions import get_current_function, specialise_function
from abm_swim.engine import lanes
from abm_swim.engine.vec import LENGTH_ERROR, Vec, as_vec

VEC = types.NamedUniTuple(types.float64, 3, Vec)


def are_numbers(*args: types.Type) -> bool:
    """Return whether every type is an integer, a float or a bool."""
    return all(isinstance(arg, types.Integer | types.Float | types.Boolean) for arg in args)


def _is_vector(arg: types.Type) -> bool:
    if isinstance(arg, types.Array):
        return arg.ndim == 1 and are_numbers(arg.dtype)
    return isinstance(arg, types.BaseTuple) and len(arg) in (2, 3) and are_numbers(*arg)


@register_builtin(
    lanes.as_tuple, lambda x: x if isinstance(x, types.BaseTuple) else types.Tuple([x])
)
def _emit_as_tuple(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    is_tuple = signature.return_type == signature.args[0]
    return args[0] if is_tuple else context.make_tuple(builder, signature.return_type, args)


@overload(float)
def _convert_bool_to_float(x):  # type: ignore[no-untyped-def]  # numba compares the signatures
    return (lambda x: 1.0 * x) if isinstance(x, types.Boolean) else None


@register_builtin(Vec, lambda *args: VEC if len(args) <= 3 and are_numbers(*args) else None)
def _emit_vec(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    typed_args = zip(args, signature.args, strict=True)
    components = [context.cast(builder, *typed_arg, types.float64) for typed_arg in typed_args]
    return context.make_tuple(builder, VEC, [*components, *[ir.DoubleType()(0)] * (3 - len(args))])


def _convert_array_to_vec(array: Sequence[float]) -> Vec:
    if not 2 <= len(array) <= 3:
        raise ValueError(LENGTH_ERROR)
    return Vec(array[0], array[1], array[2] if len(array) == 3 else 0.0)


@register_builtin(as_vec, lambda arg: VEC if _is_vector(arg) else None)
def _emit_as_vec(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    (source_type,) = signature.args
    if isinstance(source_type, types.Array):
        callee = specialise_function(_convert_array_to_vec, signature.args)
        return callee.emit_call(context, builder, args)
    components = cgutils.unpack_tuple(builder, args[0], len(source_type))
    return _emit_vec(context, builder, VEC(*source_type), components)


@templates.infer_getattr
class NamedTupleMethods(templates.AttributeTemplate):
    """The methods of `Vec`, and of users' named tuples."""

    key = types.NamedUniTuple

    @override
    def generic_resolve(self, value_type: types.NamedUniTuple, name: str) -> types.Type | None:
        method = getattr(value_type.instance_class, name, None)
        if not inspect.isfunction(method):
            return None
        get_current_function().dependencies.track_member(value_type.instance_class, name)
        return types.BoundFunction(get_call_template(method), value_type)


def _register_operator(
    function: Callable[..., object],
    method_name: str,
    is_operand: Callable[..., bool],
    operand_patterns: Sequence[types.Type | type],
    is_reflected: bool = False,
) -> None:
    """Compile `function(vec, operand)`, or its reflection, as a call to a method of `Vec`."""
    order = slice(None, None, -1 if is_reflected else 1)

    @templates.infer_global(function)
    class OperatorTemplate(templates.AbstractTemplate):
        metadata = {"target": "cpu"}  # takes priority over numba's tuple concatenation

        def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
            vec, *operands = args[order]
            if vec != VEC or not is_operand(*operands) or (is_reflected and operands == [VEC]):
                return None
            return VEC(*[types.float64 if are_numbers(t) else types.unliteral(t) for t in args])

    def emit_operator(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: list
    ) -> ir.Value:
        callee = specialise_function(getattr(Vec, method_name), signature.args[order])
        return callee.emit_call(context, builder, args[order])

    for pattern in operand_patterns:
        lower_builtin(function, *[VEC, pattern][order])(emit_operator)
    if not operand_patterns:
        lower_builtin(function, VEC)(emit_operator)


_SEQUENCES = (types.BaseTuple, types.Array)
for _name in ("add", "sub"):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _register_operator(_function, f"__{_name}__", _is_vector, (VEC, *_SEQUENCES))
        _register_operator(_function, f"__r{_name}__", _is_vector, _SEQUENCES, is_reflected=True)
for _name in ("mul", "truediv"):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _register_operator(_function, f"__{_name}__", are_numbers, [types.float64])
_register_operator(operator.mul, "__mul__", are_numbers, [types.float64], is_reflected=True)
_register_operator(operator.neg, "__neg__", are_numbers, [])
