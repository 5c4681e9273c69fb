"""Validation of a subclass when it is defined, for errors that would otherwise be silent.

A hook that is added after a release may have the name of a user's existing member. The framework
therefore calls such a hook `name` through a forwarding method `_call_name`. If a subclass has its
own use for `name`, the forwarding method is replaced by the framework's default hook.
"""

import difflib
import dis
import itertools
import warnings
from collections.abc import Iterator
from types import FunctionType
from typing import TYPE_CHECKING

from abm_swim.errors import InputError
from abm_swim.support.usercode import PACKAGE_DIRECTORY, get_signature, is_framework_function

if TYPE_CHECKING:
    from abm_swim.engine.part import Part

FORWARDER_PREFIX = "_call_"
MIN_SIMILARITY = 0.8  # `difflib`'s ratio, from which a name counts as a possible misspelling


def validate_subclass(cls: type[Part]) -> None:
    """Validate the members of `cls`, and warn of an unused one that resembles a hook or parameter.

    Args:
        cls: A class that is being defined.

    Raises:
        InputError: If a member has a reserved name, or a hook has the wrong arguments or can end
            without returning its value.
    """
    hook_owners = {hook: base for base in cls.__mro__[1:] for hook in vars(base).get("hooks", ())}
    reserved_names = {name for base in cls.__mro__[1:] for name in vars(base).get("_reserved", ())}
    forwarded_hooks = {name for name in hook_owners if hasattr(cls, FORWARDER_PREFIX + name)}
    used_names = {name for function in _iter_methods(cls) for name in function.__code__.co_names}
    for name, member in vars(cls).items():
        if name in forwarded_hooks:
            continue
        label, is_method = _format_member(cls, name), isinstance(member, FunctionType)
        candidates = {*(hook_owners if is_method else cls._parameters())} - {*vars(cls)}
        similar = difflib.get_close_matches(
            name.lower(), candidates - reserved_names, 1, MIN_SIMILARITY
        )
        hint = f" Did you mean {'the hook ' * is_method}{similar[0]!r}?" if similar else ""
        if name in reserved_names or (name in hook_owners and not is_method):
            raise InputError(f"{label} hides a name that the framework uses.{hint} Rename it.")
        if name in hook_owners:
            if error := _find_override_error(member, getattr(hook_owners[name], name)):
                raise InputError(f"{label} {error}")
        elif similar and name[0] != "_" and name not in {*used_names, *cls._declared, "hooks"}:
            is_inherited = any(hasattr(base, name) for base in cls.__bases__)
            if not (is_inherited or "hooks" in vars(cls) or isinstance(member, property)):
                _warn(f"{label} is never used.{hint} If not, choose a less similar name.")
    for name in sorted(forwarded_hooks):
        _bind_forwarder(cls, name, hook_owners[name])


def overrides_hook(cls: type[Part], name: str) -> bool:
    """Return whether the framework's calls to the hook `name` reach an override in `cls`."""
    default = next(vars(b)[name] for b in reversed(cls.__mro__) if name in vars(b).get("hooks", ()))
    return default not in (getattr(cls, name), getattr(cls, FORWARDER_PREFIX + name, None))


def _bind_forwarder(cls: type[Part], name: str, owner: type) -> None:
    """Forward to the member `name` of `cls` only if it is an override of the hook."""
    member, default = getattr(cls, name), getattr(owner, name)
    if member is default:
        return
    forwarder_name = FORWARDER_PREFIX + name
    is_called_by_user = any(
        name in method.__code__.co_names and method.__name__ not in (name, forwarder_name)
        for method in _iter_methods(cls)
        if not is_framework_function(method)
    )
    if not isinstance(member, FunctionType):
        error = "is not a method. Rename it."
    elif is_called_by_user:
        error = "is called by the class itself. Remove that call to use it as a hook, or rename it."
    else:
        error = _find_override_error(member, default)
    setattr(cls, forwarder_name, default if error else getattr(owner, forwarder_name))
    if error and name in vars(cls):
        _warn(f"{_format_member(cls, name)} is not used as the hook {name!r}, because it {error}")


def _iter_methods(cls: type) -> Iterator[FunctionType]:
    for base in cls.__mro__:
        for member in vars(base).values():
            if isinstance(function := getattr(member, "fget", member), FunctionType):
                yield function


def _format_member(cls: type, name: str) -> str:
    if not isinstance(member := vars(cls)[name], FunctionType):
        return f"{cls.__name__}.{name}"
    code = member.__code__
    return f"{code.co_filename}, line {code.co_firstlineno}: {cls.__name__}.{name}"


def _warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(str(PACKAGE_DIRECTORY), "<frozen"), stacklevel=2)


def _find_override_error(method: FunctionType, hook: FunctionType) -> str:
    """Return why `method` cannot override `hook`, or "" if it can."""
    expected = get_signature(hook)
    try:
        get_signature(method).bind(*expected.parameters)
    except TypeError:
        parameters = ", ".join(expected.parameters)
        return f"has the wrong arguments. Write `def {hook.__name__}({parameters}):`."
    if expected.return_annotation not in (None, "None") and _can_return_none(method):
        return "must return a value, but can end without one. Add a `return`."
    return ""


def _can_return_none(function: FunctionType) -> bool:
    return any(
        (first.opname, first.argval, second.opname) == ("LOAD_CONST", None, "RETURN_VALUE")
        for first, second in itertools.pairwise(dis.get_instructions(function))
    )
