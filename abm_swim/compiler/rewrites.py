"""Passes over the untyped IR of a user's function, where numba's semantics differ from Python's."""

import dis
import operator
from collections.abc import Sequence
from typing import override

from llvmlite import ir as llvm_ir
from numba import types
from numba.core import compiler, imputils, ir, ir_utils, typing
from numba.core.base import BaseContext
from numba.core.compiler_machinery import FunctionPass, register_pass

from abm_swim.compiler.constants import convert_constant, register_builtin
from abm_swim.compiler.diagnostics import NotCompilable


def require_assigned(is_assigned: bool, name: str) -> None:
    """Mark a read of the local variable `name`. `pipeline.Lowering` emits the check."""


def promote_base(base: float, exponent: float) -> None:
    """Mark the base of a power, which becomes a float if both operands are integers."""


def _infer_base_type(base: types.Type, exponent: types.Type) -> types.Type:
    are_integers = all(isinstance(t, types.Integer | types.Boolean) for t in (base, exponent))
    return types.float64 if are_integers else base


@register_builtin(promote_base, _infer_base_type)
def _emit_promoted_base(
    context: BaseContext,
    builder: llvm_ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[llvm_ir.Value],
) -> llvm_ir.Value:
    base = context.cast(builder, args[0], signature.args[0], signature.return_type)
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, base)


register_builtin(require_assigned, lambda is_assigned, name: types.none)


def _append_value(body: list[ir.Stmt], scope: ir.Scope, value: ir.Inst) -> ir.Var:
    variable = scope.redefine("$inserted", value.loc)
    body.append(ir.Assign(value, variable, value.loc))
    return variable


def _append_call(
    body: list[ir.Stmt], scope: ir.Scope, function: object, args: list[ir.Var], location: ir.Loc
) -> ir.Var:
    callee = _append_value(body, scope, ir.Global("marker", convert_constant(function), location))
    return _append_value(body, scope, ir.Expr.call(callee, args, (), location))


@register_pass(mutates_CFG=False, analysis_only=False)
class CheckLocalsAssigned(FunctionPass):
    """Check each read of a local variable that may be unassigned, which numba reads as zero."""

    _name = "check_locals_assigned"

    def __init__(self) -> None:
        super().__init__()

    @override
    def run_pass(self, state: compiler.StateDict) -> bool:
        code, blocks = state.func_id.code, state.func_ir.blocks
        instructions = list(dis.get_instructions(code))
        for instruction in instructions:
            if instruction.opname == "PUSH_EXC_INFO":  # a deferred error would bypass the handler
                cause = "`try` and `with` run only in Python; test the condition with `if`"
                raise NotCompilable(code.co_filename, _find_line(instructions, instruction), cause)
        names = {i.argval for i in instructions if i.opname == "LOAD_FAST_CHECK"}
        entry = blocks[min(blocks)]
        scope = entry.scope
        flags = {name: scope.redefine(f"{name}$assigned", entry.loc) for name in sorted(names)}
        for block in blocks.values() if flags else ():
            body = []
            for flag in flags.values() if block is entry else ():
                body.append(ir.Assign(ir.Const(False, block.loc, False), flag, block.loc))
            for statement in block.body:
                location = statement.loc
                target = statement.target if isinstance(statement, ir.Assign) else None
                for variable in _list_read_variables(statement):
                    if (name := variable.unversioned_name) in flags:
                        label = _append_value(body, scope, ir.Const(name, location))
                        _append_call(body, scope, require_assigned, [flags[name], label], location)
                body.append(statement)
                if target is not None and target.unversioned_name in flags:
                    flag = flags[target.unversioned_name]
                    body.append(ir.Assign(ir.Const(True, location, False), flag, location))
            block.body = body
        state.func_ir._definitions = ir_utils.build_definitions(blocks)
        return bool(flags)


def _find_line(instructions: list[dis.Instruction], start: dis.Instruction) -> int:
    return next(i.line_number for i in instructions if i.offset >= start.offset and i.line_number)


def _list_read_variables(statement: ir.Stmt) -> list[ir.Var]:
    if not isinstance(statement, ir.Assign):
        return statement.list_vars()
    if isinstance(statement.value, ir.Var):
        return [statement.value]
    return statement.value.list_vars() if isinstance(statement.value, ir.Expr) else []


@register_pass(mutates_CFG=False, analysis_only=False)
class PromoteIntegerPowers(FunctionPass):
    """Make `int ** int` a float unless the exponent is a non-negative constant.

    Python's result type depends on the exponent's sign, and numba's `2 ** -1` is 0.
    """

    _name = "promote_integer_powers"

    def __init__(self) -> None:
        super().__init__()

    @override
    def run_pass(self, state: compiler.StateDict) -> bool:
        function = state.func_ir

        def get_constant(variable: ir.Var) -> object:
            definition = ir_utils.guard(ir_utils.get_definition, function, variable)
            if isinstance(definition, ir.Expr) and definition.op == "getattr":
                return getattr(get_constant(definition.value), definition.attr, None)
            is_constant = isinstance(definition, ir.Const | ir.Global | ir.FreeVar)
            return definition.value if is_constant else None

        def promote(body: list[ir.Stmt], scope: ir.Scope, base: ir.Var, exponent: ir.Var) -> ir.Var:
            constant = get_constant(exponent)
            if isinstance(constant, int) and constant >= 0:
                return base
            return _append_call(body, scope, promote_base, [base, exponent], statement.loc)

        for block in function.blocks.values():
            body: list[ir.Stmt] = []
            for statement in block.body:
                value = statement.value if isinstance(statement, ir.Assign) else statement
                operation = value.op if isinstance(value, ir.Expr) else ""
                if operation.endswith("binop") and value.fn in (operator.pow, operator.ipow):
                    value.lhs = promote(body, block.scope, value.lhs, value.rhs)
                elif operation == "call" and len(value.args) == 2:
                    callee = get_constant(value.func)
                    if callee is pow or callee is operator.pow:
                        value.args = [promote(body, block.scope, *value.args), value.args[1]]
                body.append(statement)
            block.body = body
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True
