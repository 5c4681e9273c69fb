"""Numba's type for a sequence of lanes, and the vectorised loop `map_lanes`."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import override

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from abm_swim.compiler.constants import register_builtin
from abm_swim.compiler.functions import (
    TARGET,
    LanesBase,
    Specialisation,
    allocate_error_slot,
    raise_deferred_error,
    specialise_function,
)
from abm_swim.compiler.parts import INDEX, POINTER, PartType, get_cell_pointer
from abm_swim.engine import lanes
from abm_swim.engine.layout import LANES, Layout

CPU_FEATURES = TARGET.codegen().magic_tuple()[2]
HAS_AVX512 = "+avx512f" in CPU_FEATURES  # and so 32 vector registers instead of 16
HAS_ONLY_AVX2 = "+avx2" in CPU_FEATURES and not HAS_AVX512
# Two registers per value: a lane's step is one long dependency chain, and two chains overlap.
WIDTH = 16 if HAS_AVX512 else 8 if "+avx" in CPU_FEATURES else 4
MAX_COPIED_COLUMNS = 161  # with more, copying each lane costs more than it saves
MAX_SCALAR_LANES = 2  # up to this many lanes run faster without padding to a whole vector
RESULT = ir.IntType(32)
ERROR_RESULT = RESULT(2**31 - 1)  # replaces the result of a lane that has a deferred error


class LanesType(LanesBase):
    """The type of consecutive parts that start at the first lane of a block."""

    def __init__(self, part: PartType) -> None:
        self.part = part
        super().__init__(f"Lanes({part})")


@register_model(LanesType)
class LanesModel(models.StructModel):
    """Pointers to the first block and to the model's values, and the number of lanes."""

    def __init__(self, manager: DataModelManager, lanes_type: LanesType) -> None:
        members = [("blocks", POINTER), ("model_data", POINTER), ("count", types.int64)]
        super().__init__(manager, lanes_type, members)


def get_block_pointer(
    builder: ir.IRBuilder, lanes_type: LanesType, start: ir.Value, row: ir.Value
) -> ir.Value:
    """Emit the address of the block that holds `row`, given the address `start` of block 0."""
    block_size = INDEX(lanes_type.part.layout.width * LANES)
    offset = builder.mul(builder.udiv(row, INDEX(LANES)), block_size)
    return builder.gep(start, [offset], inbounds=True)


def _make_part(
    builder: ir.IRBuilder, block: ir.Value, lane: ir.Value, model_data: ir.Value
) -> ir.Value:
    columns = builder.gep(block, [lane], inbounds=True)
    return cgutils.make_anonymous_struct(builder, [columns, model_data])


@templates.infer_global(len)
class LengthTemplate(templates.AbstractTemplate):
    """Infers the type of `len(lanes)`."""

    @override
    def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
        return types.int64(*args) if isinstance(args[0], LanesType) else None


@lower_builtin(len, LanesType)
def _emit_length(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    return builder.extract_value(args[0], 2)


@templates.infer_global(operator.getitem)
class GetItemTemplate(templates.AbstractTemplate):
    """Infers the type of `lanes[index]`."""

    @override
    def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
        return args[0].part(args[0], types.int64) if isinstance(args[0], LanesType) else None


@lower_builtin(operator.getitem, LanesType, types.int64)
def _emit_getitem(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    start, model_data, _ = cgutils.unpack_tuple(builder, args[0], 3)
    block = get_block_pointer(builder, signature.args[0], start, args[1])
    return _make_part(builder, block, builder.urem(args[1], INDEX(LANES)), model_data)


@register_builtin(lanes.get_blocks, lambda lanes_type, start, stop: lanes_type)
def _emit_get_blocks(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    start, model_data, count = cgutils.unpack_tuple(builder, args[0], 3)
    first_row = builder.mul(args[1], INDEX(LANES))
    block = get_block_pointer(builder, signature.args[0], start, first_row)
    lane_count = builder.sub(
        _emit_minimum(builder, count, builder.mul(args[2], INDEX(LANES))), first_row
    )
    return cgutils.make_anonymous_struct(builder, [block, model_data, lane_count])


def _specialise_body(
    function_type: types.Function, lanes_type: LanesType, *args: types.Type
) -> Specialisation:
    function = function_type.templates[0].python_function
    return specialise_function(function, (lanes_type.part, *args))


def _emit_map_lanes(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
    is_disjoint: bool,
    width: int,
) -> ir.Value:
    function_type, lanes_type = signature.args[:2]
    body = _specialise_body(*signature.args)
    name = function_type.templates[0].python_function.__name__
    start, shared_model_data, count = cgutils.unpack_tuple(builder, args[1], 3)

    # A copy on the stack lets LLVM keep the model's values in registers.
    model_width = lanes_type.part.model_layout.width
    model_data = cgutils.alloca_once(builder, ir.DoubleType(), size=model_width)
    cgutils.raw_memcpy(builder, model_data, shared_model_data, INDEX(model_width), 8, align=8)

    padded_count = builder.and_(builder.add(count, INDEX(WIDTH - 1)), INDEX(-WIDTH))
    is_scalar = builder.icmp_signed("<=", count, INDEX(MAX_SCALAR_LANES))
    padded_count = builder.select(is_scalar, count, padded_count)
    largest = cgutils.alloca_once_value(builder, RESULT(0))
    results = cgutils.alloca_once(builder, RESULT, size=LANES)
    errors = cgutils.alloca_once(builder, allocate_error_slot(context, builder).type.pointee, LANES)
    with cgutils.for_range_slice(builder, INDEX(0), padded_count, INDEX(LANES)) as (first_row, _):
        block = get_block_pointer(builder, lanes_type, start, first_row)
        lane_count = _emit_minimum(builder, builder.sub(padded_count, first_row), INDEX(LANES))
        with _emit_vector_loop(builder, lane_count, name, is_disjoint, width) as lane:
            error_slot = allocate_error_slot(context, builder)
            part = _make_part(builder, block, lane, model_data)
            with _copy_to_registers(builder, lanes_type.part.layout, part) as part:
                result = body.emit_call(context, builder, [part, *args[2:]], error_slot)
            if has_result := body.signature.return_type != types.none:
                result = context.cast(builder, result, body.signature.return_type, types.int32)
            else:
                result = RESULT(0)
            if body.has_deferred_errors:
                error = builder.load(error_slot)
                builder.store(error, builder.gep(errors, [lane], inbounds=True))
                result = builder.select(cgutils.is_null(builder, error), result, ERROR_RESULT)
            builder.store(result, builder.gep(results, [lane], inbounds=True))
        previous = builder.load(largest)
        if has_result or body.has_deferred_errors:
            _emit_maximum(builder, results, lane_count, largest)
        if body.has_deferred_errors:
            has_error = builder.icmp_signed("==", builder.load(largest), ERROR_RESULT)
            with cgutils.if_unlikely(builder, has_error):
                builder.store(previous, largest)
                real_count = _emit_minimum(builder, builder.sub(count, first_row), INDEX(LANES))
                with cgutils.for_range(builder, real_count) as loop:
                    error = builder.load(builder.gep(errors, [loop.index]))
                    raise_deferred_error(context, builder, error)
                _emit_maximum(builder, results, real_count, largest)  # only padding lanes failed
    _set_function_attributes(builder.function)
    return builder.sext(builder.load(largest), INDEX)


def _infer_map_type(*args: types.Type) -> types.Type:
    _specialise_body(*args)  # so that a failure is reported while typing
    return types.int64


def _register_map(function: object, is_disjoint: bool = False, width: int = WIDTH) -> None:
    register_builtin(function, _infer_map_type)(
        lambda context, builder, signature, args: _emit_map_lanes(
            context, builder, signature, args, is_disjoint, width
        )
    )


_register_map(lanes.map_lanes)
_register_map(lanes.map_narrow_lanes, width=4 if HAS_ONLY_AVX2 else WIDTH)
_register_map(lanes.map_disjoint_lanes, is_disjoint=True)


def _emit_minimum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _emit_maximum(builder: ir.IRBuilder, values: ir.Value, count: ir.Value, slot: ir.Value) -> None:
    """Reduce in a separate loop, because LLVM misses a reduction among the body's branches."""
    with _emit_vector_loop(builder, count, "maximum") as index:
        value, maximum = builder.load(builder.gep(values, [index])), builder.load(slot)
        builder.store(
            builder.select(builder.icmp_signed(">", value, maximum), value, maximum), slot
        )


def _set_function_attributes(function: ir.Function) -> None:
    function.attributes.add("noinline")  # which keeps its arguments `noalias`
    function.attributes.alignstack = 64  # otherwise spilled vectors straddle cache lines
    if HAS_ONLY_AVX2:
        # Otherwise a table is read with one branch per lane. llvmlite's `add` rejects this string.
        set.add(function.attributes, f'"target-features"="{CPU_FEATURES},+fast-gather"')


@contextlib.contextmanager
def _copy_to_registers(builder: ir.IRBuilder, layout: Layout, part: ir.Value) -> Iterator[ir.Value]:
    """Yield a copy of one lane and then write it back, so that no store depends on a branch."""
    if layout.width > MAX_COPIED_COLUMNS:
        yield part
        return
    # LLVM keeps the copy in registers, and drops the columns that the body does not use.
    columns = builder.extract_value(part, 0)
    copy = cgutils.alloca_once(builder, ir.DoubleType(), size=layout.width * LANES)
    pointers = [
        [get_cell_pointer(builder, start, column * LANES, slot.kind) for start in (columns, copy)]
        for slot in layout.columns.values()
        for column in range(slot.offset, slot.offset + slot.size)
    ]
    for original, copied in pointers:
        builder.store(builder.load(original), copied)
    yield builder.insert_value(part, copy, 0)
    for original, copied in pointers:
        builder.store(builder.load(copied), original)


class _DistinctNode(ir.MDValue):
    """A metadata node that LLVM never merges with an equal one."""

    @override
    def descr(self, buffer: list[str]) -> None:
        buffer.append("distinct ")
        super().descr(buffer)


@contextlib.contextmanager
def _emit_vector_loop(
    builder: ir.IRBuilder, count: ir.Value, name: str, is_disjoint: bool = False, width: int = WIDTH
) -> Iterator[ir.Value]:
    """Yield the index of a loop of `count` ≥ 1 iterations, with `name` in its metadata.

    With `is_disjoint`, LLVM assumes that no iteration accesses memory that another one writes.
    """
    preheader, header = builder.block, builder.append_basic_block(name)
    builder.branch(header)
    builder.position_at_end(header)
    index = builder.phi(INDEX)
    yield index
    next_index = builder.add(index, INDEX(1), flags=["nuw", "nsw"])
    index.add_incoming(INDEX(0), preheader)
    index.add_incoming(next_index, builder.block)
    exit_block, module = builder.append_basic_block(f"{name}.end"), builder.module
    latch = builder.cbranch(builder.icmp_signed("<", next_index, count), header, exit_block)
    hints = [
        ["llvm.loop.vectorize.width", RESULT(width)],  # LLVM's cost model often declines
        ["llvm.loop.interleave.count", RESULT(1)],
        ["llvm.loop.unroll.disable"],
        [f"map_lanes.{name}"],
    ]
    if is_disjoint:  # the inliner passes a call's access group on to the callee's instructions
        group = _DistinctNode(module, [], str(len(module.metadata)))
        hints.append(["llvm.loop.parallel_accesses", group])
        blocks = builder.function.blocks
        for block in blocks[blocks.index(header) :]:
            for instruction in block.instructions:
                if isinstance(instruction, ir.LoadInstr | ir.StoreInstr | ir.CallInstr):
                    instruction.set_metadata("llvm.access.group", group)
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, *map(module.add_metadata, hints))  # a loop's node begins with itself
    latch.set_metadata("llvm.loop", node)
    builder.position_at_end(exit_block)
