"""The compiled form of `permute_lanes`."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext

from abm_swim.compiler.constants import register_builtin
from abm_swim.compiler.loops import _make_part, _specialise_body
from abm_swim.compiler.parts import INDEX
from abm_swim.engine.lanes import permute_lanes
from abm_swim.engine.layout import LANES


@register_builtin(permute_lanes, lambda get_target, lanes_type: types.none)
def _emit_permute_lanes(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    get_target, width = _specialise_body(*signature.args), signature.args[1].part.layout.width
    block, model_data, lane_count = cgutils.unpack_tuple(builder, args[1], 3)
    targets, copy = (cgutils.alloca_once(builder, INDEX, size=LANES) for _ in range(2))
    with cgutils.for_range(builder, lane_count) as lane:
        part = _make_part(builder, block, lane.index, model_data)
        target = get_target.emit_call(context, builder, [part])
        builder.store(target, builder.gep(targets, [lane.index]))
    with cgutils.for_range(builder, INDEX(width)) as column:  # a row would not fit the L1 cache
        cells = builder.gep(block, [builder.mul(column.index, INDEX(LANES))])
        cells = builder.bitcast(cells, INDEX.as_pointer())
        cgutils.raw_memcpy(builder, copy, cells, INDEX(LANES), 8, align=8)
        with cgutils.for_range(builder, lane_count) as lane:
            value, target = (builder.load(builder.gep(a, [lane.index])) for a in (copy, targets))
            builder.store(value, builder.gep(cells, [target]))
    return context.get_dummy_value()
