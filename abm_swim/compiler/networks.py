"""The compiled form of `evaluate_networks`, in which each SIMD lane is one swimmer.

Lanes that share their parameters are evaluated together, with each weight broadcast. Every lane
undergoes the same operations in the same order, so its result does not depend on the others.
"""

import itertools
from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext

from abm_swim.compiler.constants import register_builtin
from abm_swim.compiler.functions import specialise_function
from abm_swim.compiler.loops import WIDTH, _emit_getitem, _emit_vector_loop
from abm_swim.compiler.parts import INDEX
from abm_swim.engine import network
from abm_swim.engine.layout import LANES, Layout

DOUBLE = ir.DoubleType()
FLOATS, INTEGERS = ir.VectorType(DOUBLE, WIDTH), ir.VectorType(INDEX, WIDTH)
MASK_BITS = ir.IntType(WIDTH)
TILE_SIZE = 8 if WIDTH == 16 else 4  # outputs whose sums fill half of the vector registers


@register_builtin(network.evaluate_networks, lambda get_network, lanes_type: types.none)
def _emit_evaluate_networks(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    function_type, lanes_type = signature.args
    getter = specialise_function(function_type.templates[0].python_function, (lanes_type.part,))
    lane_count = builder.extract_value(args[1], 2)
    with cgutils.for_range_slice(builder, INDEX(0), lane_count, INDEX(WIDTH)) as (row, _):
        lane_signature = lanes_type.part(lanes_type, types.int64)
        lane = _emit_getitem(context, builder, lane_signature, [args[1], row])
        columns = builder.extract_value(getter.emit_call(context, builder, [lane]), 0)
        NetworkEmitter(context, builder, getter.signature.return_type.layout, columns).emit()
    return context.get_dummy_value()


class NetworkEmitter:
    """Emits the evaluation of `WIDTH` consecutive `DenseNetwork` parts, starting at `columns`."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, layout: Layout, columns: ir.Value
    ) -> None:
        self.context, self.builder, self.slots = context, builder, layout.slots
        self.columns, self.layer_sizes = columns, layout.slots["layer_sizes"].content

    def emit(self) -> None:
        """Emit a loop with one iteration for each distinct parameter array of pending lanes."""
        builder = self.builder
        address_column = self._get_column("parameters", INTEGERS)
        addresses = builder.load(address_column, align=8)
        flags = builder.load(self._get_column("is_pending", INTEGERS), align=8)
        is_pending = builder.icmp_signed("!=", flags, INTEGERS(None))
        remaining = cgutils.alloca_once_value(builder, builder.bitcast(is_pending, MASK_BITS))
        header, body, end = (builder.append_basic_block(f"network.{n}") for n in range(3))
        builder.branch(header)
        builder.position_at_end(header)
        bits = builder.load(remaining)
        builder.cbranch(cgutils.is_not_null(builder, bits), body, end)
        builder.position_at_end(body)
        first_lane = builder.zext(builder.cttz(bits, cgutils.true_bit), INDEX)
        first_address = builder.bitcast(address_column, INDEX.as_pointer())
        address = builder.load(builder.gep(first_address, [first_lane]))
        is_equal = builder.icmp_signed("==", addresses, self._broadcast(address))
        mask = builder.and_(is_pending, is_equal)
        self._store_outputs(self._emit_layers(builder.inttoptr(address, DOUBLE.as_pointer())), mask)
        builder.store(builder.xor(bits, builder.bitcast(mask, MASK_BITS)), remaining)
        builder.branch(header)
        builder.position_at_end(end)

    def _get_column(self, name: str, vector_type: ir.Type, index: ir.Value | int = 0) -> ir.Value:
        builder, index = self.builder, INDEX(index) if isinstance(index, int) else index
        offset = builder.mul(builder.add(index, INDEX(self.slots[name].offset)), INDEX(LANES))
        return builder.bitcast(builder.gep(self.columns, [offset]), vector_type.as_pointer())

    def _broadcast(self, value: ir.Value) -> ir.Value:
        undefined, index = ir.VectorType(value.type, WIDTH)(ir.Undefined), ir.IntType(32)
        vector = self.builder.insert_element(undefined, value, index(0))
        return self.builder.shuffle_vector(vector, undefined, ir.VectorType(index, WIDTH)(None))

    def _load(self, pointer: ir.Value, *offsets: ir.Value) -> ir.Value:
        for offset in offsets:
            pointer = self.builder.gep(pointer, [offset], inbounds=True)
        return self.builder.load(pointer)

    def _emit_layers(self, parameters: ir.Value) -> ir.Value:
        """Return a pointer to the vectors of the last layer."""
        sizes = self.layer_sizes
        source, target = (cgutils.alloca_once(self.builder, FLOATS, max(sizes)) for _ in range(2))
        self._emit_normalization(parameters, source)
        offset = network.count_normalization_parameters(sizes[0])
        for index, (rows, columns) in enumerate(itertools.pairwise(sizes), 2):
            weights = self.builder.gep(parameters, [INDEX(offset)])
            tiled_count = columns - columns % TILE_SIZE
            tiles = cgutils.for_range_slice(self.builder, *map(INDEX, (0, tiled_count, TILE_SIZE)))
            with tiles as (first, _):
                self._emit_tile(source, target, weights, (rows, columns), first, TILE_SIZE)
            remainder = (INDEX(tiled_count), columns - tiled_count)
            self._emit_tile(source, target, weights, (rows, columns), *remainder)
            name = "activation" if index < len(sizes) else "output_activation"
            self._emit_activation(self.slots[name].content, target, columns)
            source, target, offset = target, source, offset + (rows + 1) * columns
        return source

    def _emit_normalization(self, parameters: ir.Value, target: ir.Value) -> None:
        builder, count = self.builder, self.layer_sizes[0]
        limit = self._broadcast(self._load(parameters))
        with cgutils.for_range(builder, INDEX(count)) as loop:
            value = builder.load(self._get_column("inputs", FLOATS, loop.index), align=8)
            offset = self._broadcast(self._load(parameters, INDEX(1), loop.index))
            factor = builder.fdiv(DOUBLE(1), self._load(parameters, INDEX(1 + count), loop.index))
            value = builder.fmul(builder.fsub(value, offset), self._broadcast(factor))
            for comparison, bound in ((">", limit), ("<", builder.fneg(limit))):
                value = builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)
            builder.store(value, builder.gep(target, [loop.index]))

    def _emit_tile(
        self,
        source: ir.Value,
        target: ir.Value,
        weights: ir.Value,
        shape: tuple[int, int],
        first: ir.Value,
        count: int,
    ) -> None:
        """Emit `count` outputs of a layer from the index `first`, with the sums in registers."""
        builder, (rows, columns) = self.builder, shape
        biases = [self._load(weights, first, INDEX(rows * columns + i)) for i in range(count)]
        sums = [cgutils.alloca_once_value(builder, self._broadcast(bias)) for bias in biases]
        with cgutils.for_range(builder, INDEX(rows)) as loop:
            value, row = self._load(source, loop.index), builder.mul(loop.index, INDEX(columns))
            for index, total in enumerate(sums):
                weight = self._broadcast(self._load(weights, row, first, INDEX(index)))
                product = builder.fmul(value, weight, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for index, total in enumerate(sums):
            output = builder.gep(target, [builder.add(first, INDEX(index))])
            builder.store(builder.load(total), output)

    def _emit_activation(self, function: network.Activation, vectors: ir.Value, count: int) -> None:
        builder, callee = self.builder, specialise_function(function, (types.float64,))
        values = builder.bitcast(vectors, DOUBLE.as_pointer())
        with _emit_vector_loop(builder, INDEX(count * WIDTH), function.__name__) as index:
            cell = builder.gep(values, [index], inbounds=True)
            builder.store(callee.emit_call(self.context, builder, [builder.load(cell)]), cell)

    def _store_outputs(self, outputs: ir.Value, mask: ir.Value) -> None:
        builder, count = self.builder, self.layer_sizes[-1]
        largest = cgutils.alloca_once_value(builder, self._load(outputs))
        largest_index = cgutils.alloca_once_value(builder, INTEGERS(None))
        with cgutils.for_range(builder, INDEX(count)) as loop:
            value = self._load(outputs, loop.index)
            is_larger = builder.fcmp_ordered(">", value, builder.load(largest))
            for slot, update in ((largest, value), (largest_index, self._broadcast(loop.index))):
                builder.store(builder.select(is_larger, update, builder.load(slot)), slot)
        results = [("largest_output_index", 0, builder.load(largest_index))]
        results += [("output", i, self._load(outputs, INDEX(i))) for i in range(min(3, count))]
        for name, index, value in results:
            column = self._get_column(name, value.type, index)
            merged = builder.select(mask, value, builder.load(column, align=8))
            builder.store(merged, column, align=8)
