"""Compile plain functions and methods with numba, for one tuple of argument types at a time."""

import contextlib
import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FunctionType

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils, codegen, compiler, cpu_options, imputils, registry, typing
from numba.core.base import BaseContext
from numba.core.ir import Loc

from abm_swim.compiler.dependencies import DependencyTracker
from abm_swim.compiler.diagnostics import (
    NotCompilable,
    set_user_error_location,
    translate_numba_error,
)
from abm_swim.engine import vec
from abm_swim.support.usercode import is_framework_function, is_library_file

TYPING, TARGET = registry.cpu_target.typing_context, registry.cpu_target.target_context
MAX_CALL_DEPTH = 40
# With the default limit, LLVM fails to prove that a field's array does not alias the store.
llvm.set_option("", "--capture-tracking-max-uses-to-explore=100000")


class Arithmetic(enum.Enum):
    """The arithmetic rules of one compiled function. Each value has LLVM's fast-math flags."""

    USER = "user", ()  # Python's results, or an exception
    USER_VEC = "user Vec", ()  # a Vec method that a user's function calls
    FRAMEWORK = "framework", ("contract",)
    FRAMEWORK_VEC = "framework Vec", ("contract", "nsz", "reassoc")  # also drops constant zeros


class LanesBase(types.Type):
    """The type of a sequence of lanes, which no other argument aliases."""


class InlineLibrary(codegen.JITCodeLibrary):
    """Code that is only ever inlined, so it is neither fully optimised nor linked alone.

    Either would be repeated at each level of calls, and multiply the compilation time.
    """

    callees: tuple[codegen.CodeLibrary, ...] = ()  # after their callers, or the linker drops them

    def add_linking_library(self, library: codegen.CodeLibrary) -> None:
        """Record `library` and its callees, for the kernel to link."""
        added = (library, *getattr(library, "callees", ()))
        self.callees = (*(callee for callee in self.callees if callee not in added), *added)

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Remove numba's stack variables once, before inlining copies them to each call site."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder(opt=0))

    def _finalize_final_module(self) -> None:
        self._finalized = True


@dataclass
class Specialisation:
    """One function, compiled for one tuple of argument types.

    A branch that raises keeps a loop scalar. A function of one lane therefore *defers* an error:
    it stores the exception in the `excinfo` slot of numba's calling convention and continues. The
    slot is shared with its callers, up to the function that takes `Lanes`, which raises it.

    Attributes:
        arithmetic: The rules for the function's operators.
        takes_lanes: Whether an argument is `Lanes`. Such a function is not inlined.
        has_deferred_errors: Whether the function or one of its callees can defer an error.
        dependencies: The external values that the function and its callees read.
        result: Numba's compilation result.
    """

    arithmetic: Arithmetic
    takes_lanes: bool
    has_deferred_errors: bool = False
    dependencies: DependencyTracker = field(default_factory=DependencyTracker)
    result: compiler.CompileResult = None

    @property
    def signature(self) -> typing.Signature:
        """The argument types and the return type."""
        return self.result.signature

    def emit_call(
        self,
        context: BaseContext,
        builder: ir.IRBuilder,
        args: Sequence[ir.Value],
        error_slot: ir.Value | None = None,
    ) -> ir.Value:
        """Emit a call from the function that is being compiled.

        Args:
            context: Numba's target context.
            builder: Positioned at the call.
            args: Values of the types in `signature`.
            error_slot: Receives a deferred error, if the caller handles that itself.

        Returns:
            The call's result.
        """
        context.add_linking_libs([self.result.library, *self.result.library.callees])
        if not self.has_deferred_errors:
            return context.call_internal(builder, self.result.fndesc, self.signature, args)
        caller, convention = get_current_function(), context.call_conv
        must_raise = error_slot is None and caller.takes_lanes
        if must_raise:
            error_slot = allocate_error_slot(context, builder)
        elif error_slot is None:
            error_slot = convention._get_excinfo_argument(builder.function)
            caller.has_deferred_errors = True
        return_type = self.signature.return_type
        result_slot = cgutils.alloca_once(builder, convention.get_return_type(return_type).pointee)
        builder.store(result_slot.type.pointee(None), result_slot)
        packed = context.get_arg_packer(self.signature.args).as_arguments(builder, args)
        callee = context.declare_function(builder.module, self.result.fndesc)
        code = builder.call(callee, [result_slot, error_slot, *packed])
        status = convention._get_return_status(builder, code, builder.load(error_slot))
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        if must_raise:
            raise_deferred_error(context, builder, builder.load(error_slot))
        result = context.get_returned_value(builder, return_type, builder.load(result_slot))
        return imputils.fix_returning_optional(context, builder, self.signature, status, result)


def allocate_error_slot(context: BaseContext, builder: ir.IRBuilder) -> ir.Value:
    """Emit a stack variable for a deferred error, and set it to null."""
    error_type = context.call_conv._get_excinfo_argument(builder.function).type.pointee
    return cgutils.alloca_once_value(builder, error_type(None))


def raise_deferred_error(context: BaseContext, builder: ir.IRBuilder, error: ir.Value) -> None:
    """Emit code that raises `error`, the value of an error slot, unless it is null."""
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, error)):
        builder.store(error, context.call_conv._get_excinfo_argument(builder.function))
        builder.ret(callconv.RETCODE_USEREXC)


def emit_error_check(
    context: BaseContext,
    builder: ir.IRBuilder,
    condition: ir.Value,
    error: Exception,
    location: Loc | None = None,
) -> None:
    """Emit a check that does not prevent vectorisation; see `Specialisation`.

    Args:
        context: Numba's target context.
        builder: Positioned at the check. The code after it must be safe if `condition` is true.
        condition: An `i1` that is true on failure.
        error: The exception to raise. Its class must be importable.
        location: The source line for the traceback.
    """
    function, convention = get_current_function(), context.call_conv
    description = convention.build_excinfo_struct(type(error), error.args, location, "<lambda>")
    new_error = context.get_python_api(builder).serialize_object(description)
    if function.takes_lanes:
        raise_deferred_error(
            context, builder, builder.select(condition, new_error, new_error.type(None))
        )
        return
    function.has_deferred_errors = True
    slot = convention._get_excinfo_argument(builder.function)
    earlier_error = builder.load(slot)
    is_first = builder.and_(condition, cgutils.is_null(builder, earlier_error))
    builder.store(builder.select(is_first, new_error, earlier_error), slot)


# Both are guarded by numba's compiler lock.
_specialisations: dict[tuple[object, ...], Specialisation] = {}
_call_stack: list[Specialisation] = []


def get_current_function() -> Specialisation:
    """Return the function that numba is typing or lowering."""
    return _call_stack[-1]


@contextlib.contextmanager
def begin_kernel() -> Iterator[DependencyTracker]:
    """Discard outdated specialisations, and yield the tracker of a new kernel."""
    for key, specialisation in list(_specialisations.items()):
        if not specialisation.dependencies.is_current(exhaustive=True):
            del _specialisations[key]
    _call_stack.append(Specialisation(Arithmetic.FRAMEWORK, takes_lanes=True))
    try:
        yield get_current_function().dependencies
    finally:
        _call_stack.pop()


def specialise_function(
    function: Callable[..., object], argument_types: tuple[types.Type, ...]
) -> Specialisation:
    """Compile a callee of the current function, or reuse an earlier compilation.

    Args:
        function: A plain Python function.
        argument_types: The numba type of each argument.

    Returns:
        The compiled function.

    Raises:
        NotCompilable: If the function or one of its callees cannot be compiled.
    """
    if not isinstance(function, FunctionType):
        raise NotCompilable(__file__, 0, f"{function!r} is not a plain Python function")
    caller = get_current_function()
    arithmetic = _select_arithmetic(function, caller)
    key = (function, argument_types, arithmetic)
    if key not in _specialisations:
        if len(_call_stack) > MAX_CALL_DEPTH:
            code = function.__code__
            raise NotCompilable(code.co_filename, code.co_firstlineno, "it is recursive")
        callee = Specialisation(arithmetic, any(isinstance(t, LanesBase) for t in argument_types))
        _call_stack.append(callee)
        try:
            callee.result = _compile_function(function, argument_types, callee)
        finally:
            _call_stack.pop()
            caller.dependencies.update(callee.dependencies)  # a change may fix a failure, too
        _specialisations[key] = callee
    caller.dependencies.update(_specialisations[key].dependencies)
    return _specialisations[key]


def _select_arithmetic(function: FunctionType, caller: Specialisation) -> Arithmetic:
    if function.__globals__ is vars(vec):
        is_for_user = caller.arithmetic in (Arithmetic.USER, Arithmetic.USER_VEC)
        return Arithmetic.USER_VEC if is_for_user else Arithmetic.FRAMEWORK_VEC
    return Arithmetic.FRAMEWORK if is_framework_function(function) else Arithmetic.USER


def _compile_function(
    function: FunctionType, argument_types: tuple[types.Type, ...], target: Specialisation
) -> compiler.CompileResult:
    # Both modules compile callees, so they import this one.
    from abm_swim.compiler.constants import rebind_globals
    from abm_swim.compiler.pipeline import Pipeline

    is_user_code, filename = target.arithmetic is Arithmetic.USER, function.__code__.co_filename
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"  # `checks` detects division by zero without a branch
    flags.forceinline, flags.noalias = not target.takes_lanes, target.takes_lanes
    flags.boundscheck = is_user_code
    flags.nrt = is_user_code  # the framework allocates nothing, and reference counts are scalar
    flags.fastmath = cpu_options.FastMathOptions(set(target.arithmetic.value[1]))
    library = InlineLibrary(TARGET.codegen(), function.__qualname__)
    try:
        rebound = rebind_globals(function, target.dependencies)
        return compiler.compile_extra(
            TYPING, TARGET, rebound, argument_types, None, flags, {}, library, Pipeline
        )
    except NotCompilable as failure:
        if is_user_code and not is_library_file(filename):
            set_user_error_location(failure, filename)
        raise
    except Exception as error:  # numba reports unsupported code with many exception types
        raise translate_numba_error(error, function.__code__) from error
