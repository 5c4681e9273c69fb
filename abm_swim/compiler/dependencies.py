"""The external values that a function reads, and detection of changes to them.

Numba compiles globals, closure variables and class members as constants, so compiled code is
valid only while they keep their values.
"""

import builtins
import dis
import enum
import functools
import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from abm_swim.engine.attribute import Attribute, VersionTokens
from abm_swim.support.usercode import is_framework_module, is_library_module

ABSENT = object()  # the value of a name that is not defined
BASE_PACKAGES = ("builtins", "mesa")  # which define base classes of every swimmer and `Vec`
MAX_NAMESPACE_DEPTH = 4

type AttributePaths = set[tuple[str, ...]]


@dataclass
class Namespace:
    """The members of a module or class that one function reads."""

    name: str
    members: dict[str, object]


class DependencyTracker:
    """Detects changes to the values that compiled code contains as constants.

    Attributes:
        members: The (class, name) pairs that were looked up, including undefined names.
        is_cacheable: False if a dependency has no content digest.
    """

    def __init__(self) -> None:
        self.members: set[tuple[type, str]] = set()
        self.is_cacheable = True
        # `is_current` runs before every model step, so it polls only the user's values.
        self._polled_checks: dict[Hashable, Callable[[], bool]] = {}
        self._other_checks: dict[Hashable, Callable[[], bool]] = {}
        self._class_version = VersionTokens.classes

    def track_value[T](self, key: Hashable, read: Callable[[], T], poll: bool) -> T:
        """Track the identity of `read()` and the contents of the arrays in it.

        Args:
            key: Identifies the variable, so that it is tracked once.
            read: Returns the variable's current value.
            poll: Whether to check on every `is_current` call, or only after a class changes.

        Returns:
            The current value.
        """
        value = read()
        checks = self._polled_checks if poll else self._other_checks
        if arrays := list(_iter_arrays(value)):
            contents = _copy_contents(arrays)
            checks[key] = lambda: read() is value and _copy_contents(arrays) == contents
        elif isinstance(value, MethodType):  # each lookup creates a new object
            checks[key] = lambda: read() == value
        else:
            checks[key] = lambda: read() is value
        return value

    def track_member(self, cls: type, name: str) -> None:
        """Track the definition, or absence, of `name` in every base class of `cls`."""
        if (cls, name) in self.members:
            return
        self.members.add((cls, name))
        for base in cls.__mro__:
            namespace = vars(base)
            is_user_class = _may_be_edited(base.__module__)
            is_defined = name in namespace and not isinstance(namespace[name], Attribute)
            read = functools.partial(namespace.get, name, ABSENT)
            self.track_value((base, name), read, poll=is_user_class and is_defined)
            if _is_plain_user_class(base):
                self._track_member_names(base)  # a plain mixin does not update VersionTokens

    def _track_member_names(self, cls: type) -> None:
        namespace, names = vars(cls), tuple(vars(cls))
        self._polled_checks[cls] = lambda: tuple(namespace) == names

    def update(self, other: DependencyTracker) -> None:
        """Add the dependencies of `other`, which belongs to a called function."""
        self.members |= other.members
        self.is_cacheable &= other.is_cacheable
        self._polled_checks |= other._polled_checks
        self._other_checks |= other._other_checks

    def is_current(self, exhaustive: bool = False) -> bool:
        """Return whether no value changed. `exhaustive` includes the framework's own globals."""
        version = VersionTokens.classes
        if exhaustive or self._class_version is not version:
            if not all(check() for check in self._other_checks.values()):
                return False
            self._class_version = version
        return not self._polled_checks or all(check() for check in self._polled_checks.values())


def _may_be_edited(module: str | None) -> bool:
    """Return whether the user may change the members of `module` between two steps."""
    return not is_framework_module(module) and str(module).partition(".")[0] not in BASE_PACKAGES


@functools.cache
def _is_plain_user_class(cls: type) -> bool:
    is_library_class = cls.__module__ in sys.modules and is_library_module(cls.__module__)
    return not (is_library_class or hasattr(cls, "_declared"))


def _iter_arrays(value: object) -> Iterator[np.ndarray | np.void]:
    if isinstance(value, np.ndarray | np.void):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_arrays(item)


def _copy_contents(arrays: list[np.ndarray | np.void]) -> list[object]:
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code objects nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_objects(constant)


@functools.cache
def _find_attribute_paths(code: CodeType) -> dict[tuple[str, str], AttributePaths]:
    """Map ("LOAD_GLOBAL", "np") to {("linalg", "norm")} if `code` reads `np.linalg.norm`."""
    paths: dict[tuple[str, str], AttributePaths] = {}
    for nested in iter_code_objects(code):
        instructions = [i for i in dis.get_instructions(nested) if i.opname != "EXTENDED_ARG"]
        for index, load in enumerate(instructions):
            if load.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                following = itertools.islice(instructions, index + 1, None)
                attributes = itertools.takewhile(lambda i: i.opname == "LOAD_ATTR", following)
                path = tuple(attribute.argval for attribute in attributes)
                paths.setdefault((load.opname, load.argval), set()).add(path)
    return paths


def read_external_values(
    function: FunctionType, tracker: DependencyTracker
) -> tuple[dict[str, object], dict[str, object]]:
    """Read and track everything outside `function` that its code refers to.

    Args:
        function: The function to inspect.
        tracker: Receives each value, and the function's code and default arguments.

    Returns:
        The globals and the closure variables, by name. A module, or a class that is used for
        its members, is returned as a `Namespace`. An undefined name has the value `ABSENT`.
    """
    code, scope = function.__code__, function.__globals__
    poll = _may_be_edited(scope.get("__name__")) and not hasattr(function, "recipe")
    paths = _find_attribute_paths(code)

    def read_attribute(owner: object, name: str) -> object:
        read = functools.partial(getattr, owner, name, ABSENT)
        return tracker.track_value((id(owner), name), read, poll)

    def read_global(name: str) -> object:
        def read() -> object:
            return scope[name] if name in scope else vars(builtins).get(name, ABSENT)

        return tracker.track_value((id(scope), name), read, poll)

    def expand_namespace(value: object, used_paths: AttributePaths, depth: int = 0) -> object:
        if depth == MAX_NAMESPACE_DEPTH or not _is_namespace(value):
            return value
        if () in used_paths:  # assigned to a variable, so any name in the code may be a member
            names = {name for nested in iter_code_objects(code) for name in nested.co_names}
            used_paths = used_paths | {(name,) for name in names & {*dir(value)}}
        members = {}
        for name in sorted({path[0] for path in used_paths if path}):
            suffixes = {path[1:] for path in used_paths if path[:1] == (name,)}
            members[name] = expand_namespace(read_attribute(value, name), suffixes, depth + 1)
        return Namespace(getattr(value, "__name__", ""), members)

    read_attribute(function, "__code__")  # IPython's autoreload replaces it
    for name in ("__defaults__", "__kwdefaults__"):
        if getattr(function, name):
            read_attribute(function, name)
    for name in function.__kwdefaults__ or ():
        read = functools.partial((function.__kwdefaults__ or {}).get, name)
        tracker.track_value((function, name), read, poll)
    global_values = {
        name: expand_namespace(read_global(name), used_paths)
        for (opname, name), used_paths in paths.items()
        if opname == "LOAD_GLOBAL"
    }
    closure_values = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        read = functools.partial(_read_cell, cell)
        value = tracker.track_value(id(cell), read, poll)
        used_paths = paths.get(("LOAD_DEREF", name), set())
        closure_values[name] = value if name == "__class__" else expand_namespace(value, used_paths)
    return global_values, closure_values


def _read_cell(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the enclosing function has not assigned the variable
        return ABSENT


def _is_namespace(value: object) -> bool:
    """Return whether `value` is a module, or a class used as in `Parent.method(self)`."""
    if not isinstance(value, type):
        return isinstance(value, ModuleType)
    if issubclass(value, enum.Enum):
        return is_framework_enum(value)
    is_numba_type = issubclass(value, tuple | BaseException | np.generic)
    return not is_numba_type and value.__module__ not in ("builtins", "numpy")


def is_framework_enum(cls: type) -> bool:
    """Return whether the members of `cls` compile as plain integers."""
    return issubclass(cls, enum.IntEnum) and is_framework_module(cls.__module__)
