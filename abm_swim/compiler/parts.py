"""Numba's type for a `Part`, and compiled access to its attributes.

In compiled code a part is two pointers: to its first column, and to the model's row of values.
Its type carries its layout, so each attribute is a load at a fixed offset.
"""

import difflib
import itertools
from collections.abc import Sequence
from types import FunctionType
from typing import override

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils, errors, rewrites, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.ir import Block, FunctionIR, SetAttr
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)
from numba.np.arrayobj import populate_array

from abm_swim.compiler.constants import convert_constant, get_call_template, register_builtin
from abm_swim.compiler.dependencies import ABSENT
from abm_swim.compiler.functions import emit_error_check, get_current_function, specialise_function
from abm_swim.compiler.values import VEC
from abm_swim.engine.attribute import Attribute, format_non_integer_error
from abm_swim.engine.layout import DTYPES, LANES, Layout, Slot
from abm_swim.engine.part import Part
from abm_swim.errors import SimulationError
from abm_swim.support.usercode import is_framework_module

SCALARS = {"float": types.float64, "int": types.int64, "bool": types.boolean, "bits": types.uint64}
POINTER, INDEX = types.CPointer(types.float64), ir.IntType(64)
_type_ids: dict[tuple[object, ...], int] = {}


class PartType(types.Type):
    """The type of one part.

    Args:
        layout: The part's class and columns.
        model_layout: The model's layout, or None if the part has no access to the model.
        super_class: For `super()`, the class after which members are looked up.
    """

    def __init__(
        self, layout: Layout, model_layout: Layout | None, super_class: type | None = None
    ) -> None:
        self.layout, self.model_layout, self.super_class = layout, model_layout, super_class
        type_id = _type_ids.setdefault((layout, model_layout, super_class), len(_type_ids))
        super().__init__(f"{layout.cls.__name__}#{type_id}")


@register_model(PartType)
class PartModel(models.StructModel):
    """Pointers to the part's first column and to the model's values."""

    def __init__(self, manager: DataModelManager, part: PartType) -> None:
        super().__init__(manager, part, [("columns", POINTER), ("model_data", POINTER)])


def _find_member(part: PartType, name: str) -> object:
    """Return the slot or the class member with this `name`, or `ABSENT`."""
    cls = part.layout.cls
    name = cls._compiled_names.get(name, name)
    slot = part.layout.slots.get(name)
    get_current_function().dependencies.track_member(cls, name)
    bases = itertools.dropwhile(lambda base: base is not part.super_class, cls.__mro__)
    for base in list(bases)[1:] if part.super_class else cls.__mro__:
        if name in vars(base):
            if not isinstance(vars(base)[name], Attribute):
                return vars(base)[name]
            break
    if name == "model" and part.model_layout:
        return Slot("link", 0, 0, part.model_layout)
    if slot and slot.kind == "link" and part.model_layout:
        fields = part.model_layout.slots["fields"]
        field_slot = fields.content.slots[f"[{name}]"]
        return field_slot._replace(kind="link", offset=fields.offset + field_slot.offset)
    return slot or ABSENT


def _has_links(layout: Layout) -> bool:
    slots = layout.slots.values()
    return any(s.kind == "link" or (s.kind == "part" and _has_links(s.content)) for s in slots)


def _infer_attribute_type(part: PartType, name: str) -> types.Type:
    member, owner = _find_member(part, name), part.layout.cls.__name__
    if member is ABSENT:
        raise errors.TypingError(_format_missing_attribute(part.layout.cls, name))
    if isinstance(member, FunctionType):
        return types.BoundFunction(
            get_call_template(member), PartType(part.layout, part.model_layout)
        )
    if isinstance(member, property) and member.fget:
        getter = specialise_function(member.fget, (PartType(part.layout, part.model_layout),))
        return getter.signature.return_type
    if not isinstance(member, Slot) or member.kind == "constant":
        try:
            return typeof(_get_constant(member))
        except ValueError:
            member = Slot("object", 0, 0)
    if member.kind == "object":
        raise errors.TypingError(f"{owner}.{name} is not a number, a Vec or a NumPy array")
    if member.kind in ("part", "link"):
        return PartType(member.content, part.model_layout if _has_links(member.content) else None)
    if member.kind == "array":
        return types.Array(
            types.float64, member.size - 2, "C", readonly=part.layout.cls._is_model_level
        )
    if member.kind == "numbers":
        return types.UniTuple(types.float64, member.size)
    return VEC if member.kind == "vec" else SCALARS[member.kind]


def _format_missing_attribute(cls: type[Part], name: str) -> str:
    if name in ("random", "rng"):
        return "the model's random numbers are not compiled; draw from the swimmer's self.rng"
    public = [other for other in dir(cls) if other[0] != "_"]
    suggestion = "".join(
        f"; if you meant {c!r}, write that" for c in difflib.get_close_matches(name, public, 1)
    )
    if is_framework_module(cls.__module__):
        return f"compiled, {cls.__name__} has no {name!r}{suggestion}"
    declare = f"declare it in the class: `{name}: float = 0.0`"
    return f"{cls.__name__} has no {name!r}{suggestion}; {'if not, ' * bool(suggestion)}{declare}"


def _get_constant(member: object) -> object:
    value = member.content if isinstance(member, Slot) else member
    return convert_constant(value.__func__ if isinstance(value, staticmethod) else value)


@templates.infer_getattr
class PartAttributes(templates.AttributeTemplate):
    """Infers the type of `part.name`."""

    key = PartType

    @override
    def generic_resolve(self, part: PartType, name: str) -> types.Type:
        return _infer_attribute_type(part, name)


def get_cell_pointer(builder: ir.IRBuilder, start: ir.Value, offset: int, kind: str) -> ir.Value:
    """Emit a pointer to the value of this `kind` at `offset` 8-byte cells after `start`."""
    cell = builder.gep(start, [INDEX(offset)], inbounds=True)
    return builder.bitcast(cell, INDEX.as_pointer()) if kind in DTYPES else cell


def _get_column_pointer(
    builder: ir.IRBuilder, part: PartType, value: ir.Value, column: int, kind: str
) -> ir.Value:
    stride = 1 if part.layout.cls._is_model_level else LANES
    return get_cell_pointer(builder, builder.extract_value(value, 0), column * stride, kind)


@lower_getattr_generic(PartType)
def _emit_getattr(
    context: BaseContext, builder: ir.IRBuilder, part: PartType, value: ir.Value, name: str
) -> ir.Value:
    member, result = _find_member(part, name), _infer_attribute_type(part, name)
    if isinstance(member, property) and member.fget:
        getter = specialise_function(member.fget, (PartType(part.layout, part.model_layout),))
        return getter.emit_call(context, builder, [value])
    if not isinstance(member, Slot) or member.kind == "constant":
        return context.get_constant_generic(builder, result, _get_constant(member))
    if member.kind == "link":
        start = builder.gep(builder.extract_value(value, 1), [INDEX(member.offset)], inbounds=True)
        return builder.insert_value(value, start, 0)
    if member.kind == "part":
        return builder.insert_value(
            value, _get_column_pointer(builder, part, value, member.offset, "part"), 0
        )
    columns = range(member.offset, member.offset + member.size)
    cells = [
        builder.load(_get_column_pointer(builder, part, value, column, member.kind))
        for column in columns
    ]
    if member.kind == "array":
        array, shape = context.make_array(result)(context, builder), cells[1:-1]
        if member.content is not None:  # which lets LLVM unroll loops over a row
            shape[-1] = INDEX(member.content)
        strides = itertools.accumulate(shape[:0:-1], builder.mul, initial=INDEX(8))
        data = builder.inttoptr(cells[0], array.data.type)
        populate_array(array, data, shape, list(strides)[::-1], INDEX(8), meminfo=None)
        return array._getvalue()
    if isinstance(result, types.BaseTuple):
        return context.make_tuple(builder, result, [*cells, cells[0].type(0)][: len(result)])
    return builder.icmp_signed("!=", cells[0], INDEX(0)) if member.kind == "bool" else cells[0]


@lower_setattr_generic(PartType)
def _emit_setattr(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
    name: str,
) -> None:
    (part, value_type), (target, value) = signature.args, args
    member = _find_member(part, name)
    if isinstance(member, property) and member.fset:
        specialise_function(member.fset, (part, value_type)).emit_call(context, builder, args)
    elif (
        part.layout.cls._is_model_level
        or not isinstance(member, Slot)
        or member.kind not in (*SCALARS, "vec", "numbers")
    ):
        raise errors.TypingError(f"compiled code cannot assign to {name!r}")
    else:
        if member.kind == "int" and isinstance(value_type, types.Float):
            value = _emit_exact_integer(
                context, builder, value, format_non_integer_error(part.layout.cls, name)
            )
        values = cgutils.unpack_tuple(builder, value) if member.kind not in SCALARS else [value]
        for column, cell in enumerate(values[: member.size], member.offset):
            cell = builder.zext(cell, INDEX) if member.kind == "bool" else cell
            builder.store(cell, _get_column_pointer(builder, part, target, column, member.kind))


def _emit_exact_integer(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, message: str
) -> ir.Value:
    """Convert a float to an integer, with a `SimulationError` if that changes its value."""
    magnitude = builder.call(builder.module.declare_intrinsic("llvm.fabs", [value.type]), [value])
    is_in_range = builder.fcmp_ordered("<", magnitude, value.type(2.0**63))
    integer = builder.fptosi(builder.select(is_in_range, value, value.type(0)), INDEX)
    is_changed = builder.fcmp_unordered("!=", builder.sitofp(integer, value.type), value)
    emit_error_check(context, builder, is_changed, SimulationError(message))
    return integer


@rewrites.register_rewrite("after-inference")
class PreserveFloatAssignments(rewrites.Rewrite):
    """Pass a float to `_emit_setattr` unchanged, where numba would truncate it to an int."""

    @override
    def match(self, function: FunctionIR, block: Block, variable_types: dict, calls: dict) -> bool:
        for statement in block.find_insts(SetAttr):
            part, value_type = (
                variable_types[statement.target.name],
                variable_types[statement.value.name],
            )
            is_truncated = (
                isinstance(value_type, types.Float) and calls[statement].args[1] == types.int64
            )
            if is_truncated and isinstance(part, PartType):
                del calls[statement]
                calls[statement] = types.void(part, value_type)
        return False  # the block itself is unchanged


@templates.infer
class PartItem(templates.AbstractTemplate):
    """Infers the type of `fields["name"]`."""

    key = "static_getitem"

    @override
    def generic(self, args: Sequence[types.Type], keywords: dict) -> typing.Signature | None:
        if not isinstance(args[0], PartType):
            return None
        return _infer_attribute_type(args[0], f"[{args[1]}]")(args[0], types.literal(args[1]))


@lower_builtin("static_getitem", PartType, types.StringLiteral)
def _emit_getitem(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    return _emit_getattr(context, builder, signature.args[0], args[0], f"[{args[1]}]")


@register_builtin(super, lambda owner, part: PartType(part.layout, part.model_layout, owner.cls))
def _emit_super(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: typing.Signature,
    args: Sequence[ir.Value],
) -> ir.Value:
    return args[1]


@lower_cast(PartType, PartType)
def _cast_super_to_part(
    context: BaseContext, builder: ir.IRBuilder, source: PartType, target: PartType, value: ir.Value
) -> ir.Value:
    return value
