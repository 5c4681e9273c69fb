"""Prefetching of the next block, for kernels that visit each block of a large store only briefly.

A column takes only eight cache lines in a block, which is too short a run for the CPU's own
prefetcher. A kernel that takes one step in each call would then wait for memory most of the time.
"""

import itertools
import re
from collections.abc import Sequence

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext

from abm_swim.compiler.constants import register_builtin
from abm_swim.compiler.instructions import LOCAL_NAME
from abm_swim.engine.lanes import prefetch
from abm_swim.engine.layout import LANES, Layout

CACHE_LINE_BYTES = 64
_NAME = LOCAL_NAME.pattern
# A contiguous load or store of a vector of 8-byte cells, with or without a mask.
_VECTOR_ACCESS = re.compile(
    r"^  (?:\S+ = )?(?:load|store|(?:tail )?call(?=[^@\n]*@llvm\.masked\.(?:load|store)))"
    rf"[^<\n]*<(?P<width>[48]|16) x (?:double|i64)>.*?\bptr (?:\w+ (?:\d+ )?)*"
    rf"(?P<pointer>{_NAME}).*\n",
    re.MULTILINE,
)
_DECLARATION = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)\n"


def add_prefetches(module: llvm.ModuleRef, layout: Layout) -> llvm.ModuleRef:
    """Follow each vector access by a prefetch of the same cells in the next block.

    A prefetch never faults, so it is harmless after the last block and for other memory.

    Args:
        module: An optimised module.
        layout: The layout of the store.

    Returns:
        A new module that computes the same values.
    """
    counter, block_bytes = itertools.count(), 8 * LANES * layout.width

    def append_prefetches(access: re.Match[str]) -> str:
        lines = [access[0]]
        for offset in range(0, 8 * int(access["width"]), CACHE_LINE_BYTES):
            name, distance = f"%prefetch.{next(counter)}", block_bytes + offset
            lines.append(f"  {name} = getelementptr i8, ptr {access['pointer']}, i64 {distance}\n")
            lines.append(f"  call void @llvm.prefetch.p0(ptr {name}, i32 0, i32 2, i32 1)\n")
        return "".join(lines)

    return llvm.parse_assembly(_VECTOR_ACCESS.sub(append_prefetches, str(module)) + _DECLARATION)


@register_builtin(prefetch, lambda array, flat_index: types.none)
def _emit_prefetch(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    pointer = builder.bitcast(builder.gep(array.data, [args[1]]), cgutils.voidptr_t)
    hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # a read, of moderate locality, of data
    function_type = ir.FunctionType(ir.VoidType(), [pointer.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [pointer, *hints])
    return context.get_dummy_value()
