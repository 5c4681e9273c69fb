"""Compile a function over lanes, with everything that it calls, to one object file."""

import contextlib
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, compiler, errors, typing
from numba.core.base import BaseContext
from numba.extending import intrinsic

from abm_swim.compiler import atomics, functions, labels, permutations  # noqa: F401  # built-ins
from abm_swim.compiler.constants import convert_constant
from abm_swim.compiler.dependencies import DependencyTracker
from abm_swim.compiler.diagnostics import NotCompilable
from abm_swim.compiler.loops import LanesType, get_block_pointer
from abm_swim.compiler.machine_code import MachineCode
from abm_swim.compiler.parts import PartType
from abm_swim.compiler.prefetching import add_prefetches
from abm_swim.compiler.vector_blocks import optimise_vector_blocks
from abm_swim.engine.layout import Layout
from abm_swim.support.garbage_collection import disable_gc, promote_to_oldest_generation

# With either flag of the model, a kernel takes one step in each block before it visits the next.
PREFETCH_FLAGS = ("_prefetches_blocks", "_has_pairs")


class KernelLibrary(codegen.JITCodeLibrary):
    """A library that is linked and optimised, but not added to numba's execution engine."""

    _final_module: llvm.ModuleRef
    has_addresses = False  # of Python objects or large arrays, which differ between processes

    def _optimize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self.has_addresses = bool(self._dynamic_globals)
        self._fold_constant_zeros()
        super()._optimize_final_module()
        passes = llvm.create_new_module_pass_manager()
        passes.add_instruction_namer_pass()  # numbered values would have to stay in order
        passes.run(self._final_module, self._codegen._pass_builder(opt=0))
        self._final_module = optimise_vector_blocks(self._final_module)

    def _fold_constant_zeros(self) -> None:
        """Resolve `llvm.is.constant` now. LLVM does so too late to simplify the branches."""
        pass_builder = self._codegen._pass_builder(opt=0)
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        for _ in range(2):
            passes.add_sroa_pass()
            passes.add_sccp_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
        passes.run(self._final_module, pass_builder)
        unresolved_call = r"(?:tail )?call i1 @llvm\.is\.constant\.f64\(.*"
        llvm_ir = re.sub(unresolved_call, "or i1 false, false", str(self._final_module))
        self._final_module = llvm.parse_assembly(llvm_ir)

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_kernel(
    function: Callable[..., int], layout: Layout, model_layout: Layout, args: tuple[object, ...]
) -> tuple[MachineCode | NotCompilable, DependencyTracker]:
    """Compile `function(lanes, *args)`. The caller must hold numba's compiler lock.

    Args:
        function: The entry point.
        layout: The layout of the lanes.
        model_layout: The layout of the model's values.
        args: Example values, which fix the argument types.

    Returns:
        The machine code or the failure, and the dependencies that compilation read.
    """
    flags = compiler.Flags()
    flags.no_compile = flags.no_cfunc_wrapper = flags.release_gil = flags.nrt = True
    argument_types = numba.typeof((np.zeros((1, 1, 1)), np.zeros(1), 0, 0, 0, args)).types
    library = KernelLibrary(functions.TARGET.codegen(), "kernel")
    with (
        _disable_instruction_scheduler(),
        _filter_llvm_remarks(),
        disable_gc(),
        warnings.catch_warnings(action="ignore", category=errors.NumbaWarning),
        functions.begin_kernel() as tracker,
    ):
        try:
            functions.TARGET.refresh()  # registers the functions that numba can compile
            entry = _make_entry_point(function, LanesType(PartType(layout, model_layout)))
            contexts = (functions.TYPING, functions.TARGET)
            result = compiler.compile_extra(
                *contexts, entry, argument_types, None, flags, {}, library
            )
            library._ensure_finalized()
            if any(slot.content for n, slot in model_layout.slots.items() if n in PREFETCH_FLAGS):
                library._final_module = add_prefetches(library._final_module, layout)
            tracker.is_cacheable &= not library.has_addresses
            return _emit_machine_code(library, result.fndesc.llvm_cpython_wrapper_name), tracker
        except NotCompilable as failure:
            return failure, tracker
        finally:
            promote_to_oldest_generation()


def _make_entry_point(function: Callable[..., int], lanes_type: LanesType) -> Callable[..., int]:
    """Return a function that calls `function` on the rows `start:stop`, `step` rows at a time."""
    body = convert_constant(function)

    @intrinsic
    def get_lanes(typing_context, data, model_data, first_row, count):  # type: ignore[no-untyped-def]
        def emit(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: typing.Signature,
            args: list[ir.Value],
        ) -> ir.Value:
            data, model_data = (
                context.make_array(array_type)(context, builder, array).data
                for array_type, array in zip(signature.args, args[:2], strict=False)
            )
            members = [get_block_pointer(builder, lanes_type, data, args[2]), model_data, args[3]]
            return cgutils.make_anonymous_struct(
                builder, members, context.get_value_type(lanes_type)
            )

        return lanes_type(data, model_data, first_row, count), emit

    def run_rows(data, model_data, start, stop, step, args):  # type: ignore[no-untyped-def]
        largest = 0
        for row in range(start, stop, step):
            result = body(get_lanes(data, model_data, row, min(step, stop - row)), *args)
            largest = max(largest, result)
        return largest

    return run_rows


def _emit_machine_code(library: KernelLibrary, entry_symbol: str) -> MachineCode:
    module = library._final_module
    symbols = [*module.functions, *module.global_variables]
    return MachineCode(
        entry_symbol=entry_symbol,
        environment_symbols=[s.name for s in symbols if s.name.startswith("_ZN08NumbaEnv")],
        external_symbols=[
            s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")
        ],
        vectorised_loops=_find_vectorised_loops(str(module)),
        object_code=_get_target_machine(library.codegen).emit_object(module),
    )


def _get_target_machine(generator: codegen.JITCPUCodegen) -> llvm.TargetMachine:
    """Return numba's target machine, or one that loads a constant in one instruction, not two."""
    triple, cpu_name, features = generator.magic_tuple()
    if not (triple.startswith("x86_64") and "linux" in triple):
        return generator._tm
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu_name, features, opt=3, reloc="pic", codemodel="small", jit=True
    )


def _find_vectorised_loops(llvm_ir: str) -> list[str]:
    """Return the names of the `map_lanes` loops whose metadata marks them as vectorised."""
    nodes = dict(re.findall(r"^(!\d+) = (?:distinct )?!\{(.*)\}$", llvm_ir, re.MULTILINE))
    loops = [" ".join(nodes.get(n, "") for n in node.split(", ")) for node in nodes.values()]
    vectorised = " ".join(hints for hints in loops if "isvectorized" in hints)
    return sorted(set(re.findall(r'"map_lanes\.([^"]+)"', vectorised)))


@contextlib.contextmanager
def _disable_instruction_scheduler() -> Iterator[None]:
    """Keep the order from `schedule_instructions`, and the halves of each vector adjacent."""
    llvm.set_option("", "--enable-misched=false")
    try:
        yield
    finally:
        llvm.set_option("", "--enable-misched=true")


@contextlib.contextmanager
def _filter_llvm_remarks() -> Iterator[None]:
    """Remove from stderr the remark that LLVM always prints for a loop that stays scalar."""
    with tempfile.TemporaryFile() as captured:
        stderr = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            captured.seek(0)
            os.write(2, b"".join(line for line in captured if b"remark: " not in line))
