"""Numba's compiler pipeline, extended with vectorisable maths and Python's arithmetic rules."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import override

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler, lowering, typed_passes, typing, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.ir import Expr, Loc
from numba.core.typing import templates

from abm_swim.compiler import checks, maths, networks, rewrites  # noqa: F401  # for its built-in
from abm_swim.compiler.constants import convert_constant
from abm_swim.compiler.fingerprint import get_qualified_name
from abm_swim.compiler.functions import (
    Arithmetic,
    emit_error_check,
    get_current_function,
    specialise_function,
)
from abm_swim.compiler.machine_code import ProxyException
from abm_swim.compiler.values import VEC, are_numbers

type TypedValue = tuple[ir.Value, types.Type]

NUMBA_TYPES = {int: types.int64, float: types.float64}


@templates.infer_global(math.hypot)
@templates.infer_global(math.log)
class ExtraArgumentTemplate(templates.AbstractTemplate):
    """`math.hypot(x, y, z)` and `math.log(x, base)`, which numba lacks."""

    @override
    def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
        is_valid = are_numbers(*args) and len(args) == (3 if self.key is math.hypot else 2)
        return types.float64(*[types.float64] * len(args)) if is_valid and not keywords else None


class Lowering(lowering.Lower):
    """Emits LLVM IR for one function, according to its `Arithmetic`."""

    @override
    def lower_binop(self, resty: types.Type, expr: Expr, op: object) -> ir.Value:
        emit_default = functools.partial(super().lower_binop, resty, expr, op)
        arithmetic = get_current_function().arithmetic
        if arithmetic is Arithmetic.FRAMEWORK_VEC and op is operator.mul and resty == types.float64:
            return self._drop_constant_zero(emit_default(), self._load_operands(expr))
        if arithmetic is not Arithmetic.USER:
            return emit_default()
        operands = self._load_operands(expr)
        if op is operator.truediv and operands[0][1] == VEC:
            divisor = self._cast_operands(operands[1:], float)
            self._emit_check(checks.is_divisor_zero, divisor * 3, checks.DIVISION_BY_ZERO)
        if op is operator.pow and not isinstance(expr.static_rhs, int):
            op = pow  # which has a replacement; numba multiplies for a literal exponent
        return self._lower_operation(op, operands, resty, emit_default)

    @override
    def lower_expr(self, resty: types.Type, expr: Expr) -> ir.Value:
        emit_default = functools.partial(super().lower_expr, resty, expr)
        if expr.op != "unary" or get_current_function().arithmetic is not Arithmetic.USER:
            return emit_default()
        operand = (self.loadvar(expr.value.name), self.typeof(expr.value.name))
        return self._lower_operation(expr.fn, [operand], resty, emit_default)

    @override
    def _lower_call_normal(
        self, fnty: types.Type, expr: Expr, signature: typing.Signature
    ) -> ir.Value | None:
        emit_default = functools.partial(super()._lower_call_normal, fnty, expr, signature)
        if not isinstance(fnty, types.Function) or expr.kws:
            return emit_default()
        operands = [(self.loadvar(arg.name), self.typeof(arg.name)) for arg in expr.args]
        if expr.vararg:
            operands += self._unpack(
                (self.loadvar(expr.vararg.name), self.typeof(expr.vararg.name))
            )
        if fnty == _get_marker_type(rewrites.require_assigned):
            name = self.func_ir.get_definition(expr.args[1]).value
            error = UnboundLocalError(f"local variable {name!r} is read before it is assigned")
            is_assigned = self.context.cast(self.builder, *operands[0], types.boolean)
            emit_error_check(
                self.context, self.builder, self.builder.not_(is_assigned), error, self.loc
            )
            return None
        if fnty == _get_marker_type(rewrites.promote_base):
            if signature.return_type != signature.args[0]:
                floats = self._cast_operands(operands, float)
                self._emit_check(checks.is_power_inexact, floats, checks.INEXACT_POWER)
            return emit_default()
        return self._lower_operation(fnty.typing_key, operands, signature.return_type, emit_default)

    def _lower_operation(
        self,
        operation: object,
        operands: list[TypedValue],
        result_type: types.Type,
        emit_default: Callable[[], ir.Value],
    ) -> ir.Value:
        """Emit an operator or a call, with its replacement and its checks if it has any."""
        arithmetic = get_current_function().arithmetic
        is_user_code = arithmetic is Arithmetic.USER
        is_extremum = is_user_code and operation in (min, max)
        if is_extremum and len(operands) == 1 and isinstance(operands[0][1], types.BaseTuple):
            operands = self._unpack(operands[0])
        operand_types = [operand_type for _, operand_type in operands]
        if not operands or not are_numbers(*operand_types):
            return emit_default()
        kind = _get_operand_kind(operation, operand_types)
        key = (operation, (kind,) * (2 if is_extremum else len(operands)))
        is_exact = is_user_code or arithmetic is Arithmetic.USER_VEC
        replacement = checks.REPLACEMENTS.get(key) if is_exact else None
        replacement = replacement or maths.REPLACEMENTS.get((operation, len(operands)))
        operation_checks = checks.CHECKS.get(key, []) if is_user_code else []
        unsigned = [operand for operand in operands if operand[1] == types.uint64]
        if is_user_code and kind is int and unsigned:
            if result_type != types.int64:  # unsigned arithmetic wraps, as hash functions require
                replacement = None
                operation_checks = [
                    c for c in operation_checks if c.error is checks.DIVISION_BY_ZERO
                ]
            elif operation_checks or operation is int:
                for operand in unsigned:
                    self._emit_check(checks.exceeds_signed_range, [operand], checks.INT_OVERFLOW)
        if not (replacement or operation_checks):
            return emit_default()
        operands = self._cast_operands(operands, kind)
        if replacement is None:
            result = emit_default()
        elif is_extremum:
            extremum = functools.reduce(lambda *pair: self._emit_call(replacement, pair), operands)
            result = self.context.cast(self.builder, *extremum, result_type)
        else:
            value = self._emit_call(replacement, operands)
            result = self.context.cast(self.builder, *value, result_type)
        for has_failed, error in operation_checks:
            self._emit_check(has_failed, [*operands, (result, result_type)], error)
        return result

    def _load_operands(self, expr: Expr) -> list[TypedValue]:
        return [(self.loadvar(v.name), self.typeof(v.name)) for v in (expr.lhs, expr.rhs)]

    def _unpack(self, operand: TypedValue) -> list[TypedValue]:
        value, tuple_type = operand
        items = cgutils.unpack_tuple(self.builder, value, len(tuple_type))
        return list(zip(items, tuple_type, strict=True))

    def _cast_operands(self, operands: Sequence[TypedValue], kind: type) -> list[TypedValue]:
        target = NUMBA_TYPES[kind]
        return [(self.context.cast(self.builder, *operand, target), target) for operand in operands]

    def _emit_call(self, function: Callable, operands: Sequence[TypedValue]) -> TypedValue:
        values, argument_types = zip(*operands, strict=True)
        callee = specialise_function(function, argument_types)
        return callee.emit_call(self.context, self.builder, values), callee.signature.return_type

    def _emit_check(
        self, has_failed: Callable[..., bool], operands: Sequence[TypedValue], error: Exception
    ) -> None:
        condition, _ = self._emit_call(has_failed, operands)
        emit_error_check(self.context, self.builder, condition, error, self.loc)

    def _drop_constant_zero(self, product: ir.Value, factors: list[TypedValue]) -> ir.Value:
        """Replace `product` by 0 if LLVM finds a factor to be the constant 0, as z is in 2D."""
        # The `nnan` flag would do the same, but it also makes LLVM delete tests for NaN.
        builder, zero = self.builder, product.type(0)
        function_type = ir.FunctionType(cgutils.bool_t, [product.type])
        is_constant = builder.module.declare_intrinsic(
            "llvm.is.constant", [zero.type], function_type
        )
        for factor, _ in self._cast_operands(factors, float):
            is_zero = builder.fcmp_ordered("==", factor, zero)
            product = builder.select(
                builder.and_(builder.call(is_constant, [factor]), is_zero), zero, product
            )
        return product

    @override
    def return_exception(
        self, exc_class: type | None, exc_args: tuple | None = None, loc: Loc | None = None
    ) -> None:
        if exc_class and exc_class.__module__ != "builtins":
            exc_class, exc_args = ProxyException, (get_qualified_name(exc_class), *(exc_args or ()))
        super().return_exception(exc_class, exc_args, loc)

    @override
    def return_dynamic_exception(
        self, exc_class: type, exc_args: tuple, nb_types: tuple, loc: Loc | None = None
    ) -> None:
        if exc_class.__module__ != "builtins":
            exc_class, exc_args = ProxyException, (get_qualified_name(exc_class), *exc_args)
            nb_types = (None, *nb_types)
        super().return_dynamic_exception(exc_class, exc_args, nb_types, loc)


def _get_marker_type(marker: object) -> types.Type:
    return getattr(convert_constant(marker), "type", None)


def _get_operand_kind(operation: object, operand_types: list[types.Type]) -> type:
    """Return `int` if Python computes `operation` with integers, and otherwise `float`."""
    are_integers = all(isinstance(t, types.Integer | types.Boolean) for t in operand_types)
    is_float_function = getattr(operation, "__module__", "") in ("math", "numpy")
    keeps_integers = operation in checks.ROUNDINGS or not is_float_function
    return int if are_integers and keeps_integers else float


@register_pass(mutates_CFG=True, analysis_only=False)
class LoweringPass(typed_passes.NativeLowering):
    """Numba's lowering pass, with `Lowering`."""

    _name = "abm_swim_lowering"
    lowering_class = Lowering


class Pipeline(compiler.CompilerBase):
    """Numba's nopython pipeline, with `Lowering` and, for users' functions, `rewrites`."""

    @override
    def define_pipelines(self) -> list[PassManager]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (LoweringPass if cls is typed_passes.NativeLowering else cls, description)
            for cls, description in manager.passes
        ]
        if get_current_function().arithmetic is Arithmetic.USER:
            manager.add_pass_after(rewrites.CheckLocalsAssigned, untyped_passes.FixupArgs)
            manager.add_pass_after(rewrites.PromoteIntegerPowers, untyped_passes.InlineClosureLikes)
        manager.finalize()
        return [manager]
