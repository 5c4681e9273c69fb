"""A kernel's object code, and linking it into the running process."""

import ctypes
import sys
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm
from numba import _dynfunc
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


class MachineCode(NamedTuple):
    """A relocatable object file, and the symbols that are needed to link it.

    Attributes:
        object_code: The contents of the object file.
        entry_symbol: The function that has CPython's calling convention.
        environment_symbols: Variables that must point to a numba `Environment`.
        external_symbols: Symbols that the process must define.
        vectorised_loops: The names of the `map_lanes` functions that LLVM vectorised.
    """

    object_code: bytes
    entry_symbol: str
    environment_symbols: list[str]
    external_symbols: list[str]
    vectorised_loops: list[str]


class ProxyException(Exception):
    """Raised by compiled code for a user's exception class: `args[0]` is the class's name.

    Numba would store a pickled copy of the class, which no `except` clause would match.
    """


def link_machine_code(code: MachineCode) -> Callable[..., int] | None:
    """Load `code` into an execution engine of its own, so that symbol names cannot collide.

    Args:
        code: The output of `compile_kernel`, from this process or from the cache.

    Returns:
        The entry point, or None if an external symbol is undefined.
    """
    context = cpu_target.target_context
    rtsys.initialize(context)
    if not all(map(llvm.address_of_symbol, code.external_symbols)):
        context.refresh()  # imports the rest of numba, which takes ten times as long as linking
        if not all(map(llvm.address_of_symbol, code.external_symbols)):
            return None
    target_machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        jit=True
    )
    # llvmlite's memory manager keeps the sections adjacent, as the small code model requires.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine, use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_code))
    engine.finalize_object()
    module = sys.modules[__name__]
    environment = Environment(vars(module))
    for symbol in code.environment_symbols:
        ctypes.c_void_p.from_address(engine.get_global_value_address(symbol)).value = id(
            environment
        )
    address = engine.get_function_address(code.entry_symbol)
    _engines.append(engine)
    return _dynfunc.make_function(module, "kernel", "", address, environment, ())


# Never freed: numba memoises unpickled exceptions by their address in the object code.
_engines: list[llvm.ExecutionEngine] = []
