"""The compiled forms of `engine.atomics`."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import typing
from numba.core.base import BaseContext

from abm_swim.compiler.constants import register_builtin
from abm_swim.engine import atomics


def _register_atomic(
    function: object, result_type: types.Type, emit_access: Callable[..., ir.Value]
) -> None:
    """Compile `function(array, index, *values)` as `emit_access(builder, pointer, *values)`."""

    @register_builtin(function, lambda *args: result_type)
    def emit_call(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: typing.Signature,
        args: Sequence[ir.Value],
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        result = emit_access(builder, builder.gep(data, [args[1]]), *args[2:])
        return context.get_dummy_value() if result_type == types.none else result


_register_atomic(
    atomics.load_acquire,
    types.int64,
    lambda builder, pointer: builder.load_atomic(pointer, "acquire", 8),
)
_register_atomic(
    atomics.store_release,
    types.none,
    lambda builder, pointer, value: builder.store_atomic(value, pointer, "release", 8),
)
_register_atomic(
    atomics.compare_and_swap,
    types.boolean,
    lambda builder, *args: builder.extract_value(builder.cmpxchg(*args, "seq_cst"), 1),
)
