"""Which attributes a user's hooks use, found from their bytecode without running them."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from abm_swim.engine.hooks import overrides_hook
from abm_swim.engine.layout import Layout
from abm_swim.engine.part import Part
from abm_swim.errors import InputError
from abm_swim.support.usercode import is_framework_function, is_library_file, is_library_module


@functools.cache
def find_attribute_names(layout: Layout) -> frozenset[str]:
    """Return the attribute names that the user's hooks in `layout` use, also through calls."""
    layouts = list(_iter_layouts(layout))
    classes = [base for part in layouts for base in part.cls.__mro__]
    hooks = {"step", *[hook for cls in classes for hook in vars(cls).get("hooks", ())]}
    pending = [slot.content for part in layouts for slot in part.slots.values()]
    pending += [vars(cls).get(hook) for cls in classes for hook in hooks]
    pending += [m for cls in classes for m in vars(cls).values() if isinstance(m, property)]
    names: set[str] = set()
    visited: set[FunctionType] = set()
    while pending:
        function = getattr(member := pending.pop(), "fget", member)
        if not isinstance(function, FunctionType) or function in visited:
            continue
        visited.add(function)
        if is_framework_function(function) or str(function.__module__).startswith("mesa."):
            continue
        instructions = list(_iter_instructions(function.__code__))
        attributes = {i.argval for i in instructions if i.opname.endswith("_ATTR")}
        values = [function.__globals__.get(i.argval) for i in instructions if "GLOBAL" in i.opname]
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        owners = [*classes, *[value for value in values if _is_user_namespace(value)]]
        pending += [v for v in values if _is_user_function(v, function)]
        pending += [vars(owner).get(name) for owner in owners for name in attributes]
        names |= attributes
    return frozenset(names)


def find_neighbor_attributes(cls: type[Part]) -> tuple[set[str], bool]:
    """Find what `cls.interact_with` does with its argument `other`.

    Args:
        cls: A class of swimmers.

    Returns:
        The attributes that it reads directly, and whether it also passes `other` on.

    Raises:
        InputError: It tests the class of `other`, which is only a snapshot of values.
    """
    if not overrides_hook(cls, "interact_with"):
        return set(), False
    code = cls.interact_with.__code__  # type: ignore[attr-defined]
    names, is_passed_on = set(), code.co_argcount < 2
    instructions = [i for i in _iter_instructions(code) if i.opname != "EXTENDED_ARG"]
    for previous, current, following in zip(instructions, instructions[1:], instructions[2:]):  # noqa: B905
        variables = current.argval if isinstance(current.argval, tuple) else (current.argval,)
        is_load = "LOAD_FAST" in current.opname or current.opname == "LOAD_DEREF"
        if not is_load or code.co_varnames[1] not in variables:
            continue
        if variables[-1] == code.co_varnames[1] and following.opname.endswith("_ATTR"):
            names.add(following.argval)
        elif previous.opname == "LOAD_GLOBAL" and previous.argval in ("isinstance", "type"):
            raise InputError(
                f"{cls.__name__}.interact_with calls {previous.argval}() on its neighbour, which "
                "is only a snapshot of values. Compare its group instead: other.group == 'prey'."
            )
        else:
            is_passed_on = True
    return names, is_passed_on


def _is_user_function(value: object, caller: FunctionType) -> bool:
    return isinstance(value, FunctionType) and (
        value.__globals__ is caller.__globals__ or not is_library_file(value.__code__.co_filename)
    )


def _is_user_namespace(value: object) -> bool:
    return isinstance(value, type) or (
        isinstance(value, ModuleType) and not is_library_module(value.__name__)
    )


def _iter_layouts(layout: Layout) -> Iterator[Layout]:
    yield layout
    for slot in layout.slots.values():
        if slot.kind == "part":
            yield from _iter_layouts(slot.content)


def _iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_instructions(constant)
