"""What compiled code sees in place of each global, closure variable and class constant."""

import enum
import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import errors, typing
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin, typeof_impl

from abm_swim.compiler import maths, super_calls
from abm_swim.compiler.dependencies import (
    ABSENT,
    DependencyTracker,
    Namespace,
    is_framework_enum,
    read_external_values,
)
from abm_swim.compiler.diagnostics import NotCompilable
from abm_swim.compiler.fingerprint import is_versioned_callable
from abm_swim.compiler.functions import TYPING, get_current_function, specialise_function
from abm_swim.support.usercode import get_signature

type Emitter = Callable[[BaseContext, ir.IRBuilder, typing.Signature, Sequence[ir.Value]], ir.Value]

UNSEEDED_MESSAGE = "the model's seed does not reach np.random or random; draw from self.rng instead"


@dataclass(eq=False)
class TypedConstant:
    """A value that its numba type describes completely."""

    type: types.Type


class IndirectModule:
    """Replaces a module in a tuple or a class attribute, where its members cannot be tracked."""


typeof_impl.register(TypedConstant)(lambda value, context: value.type)
_builtins: dict[object, TypedConstant] = {}


def register_builtin(
    original: object, infer_type: Callable[..., types.Type | None]
) -> Callable[[Emitter], Emitter]:
    """Return a decorator that compiles calls to `original` with the decorated emitter.

    Args:
        original: The callable that Python mode uses.
        infer_type: Maps the argument types to the result type, or to None if they are invalid.

    Returns:
        A decorator for `emit(context, builder, signature, args)`.
    """

    class BuiltinTemplate(AbstractTemplate):
        key = object()

        def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
            args = [types.unliteral(arg) for arg in args]
            result_type = None if keywords else infer_type(*args)
            return None if result_type is None else typing.signature(result_type, *args)

    _builtins[original] = TypedConstant(types.Function(BuiltinTemplate))
    return lower_builtin(BuiltinTemplate.key, types.VarArg(types.Any))


@functools.cache
def get_call_template(function: FunctionType) -> type[AbstractTemplate]:
    """Return the numba template for calls to `function`. Numba sets `this` for a method call."""

    class CallTemplate(AbstractTemplate):
        key = object()
        this = None
        python_function = staticmethod(function)

        def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature:
            python_signature = get_signature(function)
            try:
                bound = python_signature.bind(*[self.this] * bool(self.this), *args, **keywords)
            except TypeError as error:
                raise errors.TypingError(f"{function.__qualname__}(): {error}") from None
            given = bound.arguments
            argument_types = tuple(
                types.unliteral(given[name]) if name in given else types.Omitted(parameter.default)
                for name, parameter in python_signature.parameters.items()
            )
            signature = specialise_function(function, argument_types).signature
            signature = signature.replace(pysig=python_signature)
            return signature.as_method() if self.this else signature

    @lower_builtin(CallTemplate.key, types.VarArg(types.Any))
    def emit_call(
        context: BaseContext, builder: ir.IRBuilder, signature: typing.Signature, args: list
    ) -> ir.Value:
        return specialise_function(function, signature.args).emit_call(context, builder, args)

    return CallTemplate


def _make_unsupported_function(cause: str) -> TypedConstant:
    class UnsupportedCallTemplate(AbstractTemplate):
        key = None

        def generic(self, args: Sequence[types.Type], keywords: dict) -> None:
            raise NotCompilable(__file__, 0, cause)  # the caller's line replaces this location

    return TypedConstant(types.Function(UnsupportedCallTemplate))


def convert_constant(value: object) -> object:
    """Return what compiled code sees in place of `value`."""
    if isinstance(value, Namespace):
        module = ModuleType(value.name)
        vars(module).update(_convert_variables(value.members))
        return module
    if isinstance(value, ModuleType):
        return IndirectModule()
    if isinstance(value, enum.IntEnum) and is_framework_enum(type(value)):
        return int(value)
    if type(value) is int and 2**63 <= value < 2**64:
        return np.uint64(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(convert_constant, value))
    if callable(value) and type(value).__hash__ is not None:
        return _convert_callable(value)
    return value


def _convert_callable(value: Callable[..., object]) -> object:
    if value in _builtins:
        return _builtins[value]
    if value is print:
        return _make_unsupported_function("print runs only in Python; remove it to compile")
    owner = getattr(value, "__self__", None)
    if owner is np.random.mtrand._rand or isinstance(owner, random.Random):
        return _make_unsupported_function(UNSEEDED_MESSAGE)
    value = maths.FRAMEWORK_REPLACEMENTS.get(value, getattr(value, "py_func", value))
    if isinstance(value, type):
        return value
    if has_numba_type(value):
        if not (is_versioned_callable(value) or maths.is_intrinsic(value)):
            get_current_function().dependencies.is_cacheable = False  # it may have an `@overload`
        return value
    if isinstance(value, FunctionType) and not _is_from_numpy_or_scipy(value):
        return TypedConstant(types.Function(get_call_template(value)))
    name = getattr(value, "__name__", type(value).__name__)
    return _make_unsupported_function(f"numba cannot compile {name}(); use math or NumPy instead")


def _is_from_numpy_or_scipy(function: FunctionType) -> bool:
    return function.__globals__.get("__name__", "").partition(".")[0] in ("numpy", "scipy")


def _convert_variables(variables: dict[str, object]) -> dict[str, object]:
    return {name: convert_constant(v) for name, v in variables.items() if v is not ABSENT}


def has_numba_type(value: object) -> bool:
    """Return whether numba itself could compile `value` into a kernel."""
    try:
        return TYPING.resolve_value_type(value) is not None
    except ValueError, errors.NumbaError:
        return False


def rebind_globals(function: FunctionType, tracker: DependencyTracker) -> FunctionType:
    """Return a copy of `function` whose external values are converted, and added to `tracker`."""
    global_values, closure_values = read_external_values(function, tracker)
    code, scope = function.__code__, _convert_variables(global_values)
    scope["__name__"] = function.__module__ or "__main__"
    if "super" in global_values and isinstance(owner := closure_values.get("__class__"), type):
        code = super_calls.rewrite_super_calls(function)
        scope[super_calls.SUPER_NAME] = convert_constant(super)
        scope[super_calls.OWNER_NAME] = TypedConstant(super_calls.OwnerType(owner))
    closure = tuple(CellType(convert_constant(closure_values[name])) for name in code.co_freevars)
    return FunctionType(code, scope, function.__name__, function.__defaults__, closure)
