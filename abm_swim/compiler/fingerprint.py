"""A content digest of everything that a kernel is compiled from, equal across processes."""

import enum
import hashlib
import re
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType

import numpy as np

from abm_swim.compiler.dependencies import (
    ABSENT,
    DependencyTracker,
    Namespace,
    iter_code_objects,
    read_external_values,
)
from abm_swim.engine.attribute import Attribute
from abm_swim.engine.layout import Layout
from abm_swim.support.usercode import is_framework_function

# The environment digest has the versions of these modules, so a name identifies their functions.
VERSIONED_MODULES = {"builtins", "math", "cmath", "operator", "_operator", "numpy"}
LITERAL_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes, slice, range)

type Manifest = tuple[tuple[int, str], ...]  # (index in `Fingerprint.classes`, member name)


def get_qualified_name(cls: type) -> str:
    """Return the name by which compiled code refers to an exception class."""
    return f"{cls.__module__}.{cls.__qualname__}"


def is_versioned_callable(value: object) -> bool:
    """Return whether `value` is a function or class of one of `VERSIONED_MODULES`."""
    if not callable(value):
        return False
    module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__name__", ""))
    is_versioned = module.partition(".")[0] in VERSIONED_MODULES
    return is_versioned and getattr(sys.modules.get(module), name, None) is value


class Fingerprint:
    """Hashes values by content, following each function to the values that it reads.

    Attributes:
        tracker: Detects later changes to any of the hashed values.
        classes: The classes of the hashed layouts, in a reproducible order.
        exception_classes: The exception classes that the hashed functions name.
        opaque_values: Values of which only the type was hashed. A kernel that may contain one
            must not be cached.
    """

    def __init__(self, *values: object) -> None:
        self.tracker = DependencyTracker()
        self.classes: list[type] = []
        self.exception_classes: dict[str, type[BaseException]] = {}
        self.opaque_values: list[object] = []
        self._hash = hashlib.sha256()
        self._visited: dict[object, int] = {}
        self._add_value(values)

    def get_digest(self) -> str:
        """Return the digest of the values added so far."""
        return self._hash.hexdigest()[:32]

    def add_members(self, members: Iterable[tuple[type, str]]) -> None:
        """Add every definition of each (class, name), since `super()` can reach any of them."""
        for cls, name in members:
            self.tracker.track_member(cls, name)
            self._add_value((name, *[vars(base).get(name, ABSENT) for base in cls.__mro__]))

    def _add_tokens(self, *tokens: object) -> None:
        self._hash.update(repr(tokens).encode())

    def _add_value(self, value: object) -> None:
        if value is ABSENT or isinstance(value, Attribute):  # the layout describes attributes
            self._add_tokens("absent" if value is ABSENT else "attribute")
        elif type(value) in LITERAL_TYPES:
            self._add_tokens(type(value), hex(value) if type(value) is int else value)
        elif isinstance(value, enum.Enum):
            self._add_value((type(value), value.name, value.value))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self._add_tokens(type(value), value.dtype.descr, value.shape, value.strides)
            self._hash.update(value.tobytes())
        elif isinstance(value, tuple):
            self._add_tokens("tuple", len(value))
            for item in value if type(value) is tuple else (type(value), *value):
                self._add_value(item)
        elif isinstance(value, Namespace):
            self._add_value(("namespace", *value.members.items()))
        elif isinstance(value, property):
            self._add_value(("property", value.fget, value.fset))
        elif isinstance(value, staticmethod):
            self._add_value(("staticmethod", value.__func__))
        elif isinstance(value, CodeType):
            self._add_code(value)
        elif is_versioned_callable(value):
            self._add_tokens(value.__module__, getattr(value, "__name__", ""))
        elif isinstance(value, FunctionType | Layout | type):
            self._add_once(value)
        elif isinstance(python_function := getattr(value, "py_func", None), FunctionType):
            self._add_value(python_function)  # decorated with numba.njit
        else:
            name = value.__name__ if isinstance(value, BuiltinFunctionType) else ""
            self._add_tokens("opaque", type(value).__qualname__, name)
            self.opaque_values.append(value)

    def _add_once(self, value: FunctionType | Layout | type) -> None:
        is_new = value not in self._visited
        self._add_tokens("reference", self._visited.setdefault(value, len(self._visited)))
        if is_new and isinstance(value, FunctionType):
            self._add_function(value)
        elif is_new and isinstance(value, Layout):
            self._add_layout(value)
        elif is_new and isinstance(value, type):
            self._add_class(value)

    def _add_layout(self, layout: Layout) -> None:
        cls = layout.cls
        self.classes.append(cls)
        self._add_tokens([base.__qualname__ for base in cls.__mro__], layout.width)
        self._add_tokens(cls._is_model_level, cls._compiled_names)
        self._add_value(tuple((name, *slot) for name, slot in layout.slots.items()))

    def _add_class(self, cls: type) -> None:
        self._add_tokens("class", cls.__qualname__)
        if issubclass(cls, BaseException):
            self._add_tokens(get_qualified_name(cls))
            self.exception_classes[get_qualified_name(cls)] = cls
        elif issubclass(cls, enum.Enum):
            self._add_tokens(issubclass(cls, int))
            self._add_value(tuple((name, item.value) for name, item in cls.__members__.items()))
        elif issubclass(cls, tuple):
            self._add_tokens(getattr(cls, "_fields", ()))
            self._add_value(tuple(getattr(cls, "_field_defaults", {}).items()))
            self.add_members((cls, name) for name in dir(cls) if _is_own_method(cls, name))
        else:
            self.opaque_values.append(cls)

    def _add_function(self, function: FunctionType) -> None:
        code, is_framework = function.__code__, is_framework_function(function)
        global_values, closure_values = read_external_values(function, self.tracker)
        self._add_tokens("function", function.__module__ if is_framework else "")
        if not is_framework:  # compiled exceptions contain the file name and the line number
            self._add_tokens(re.sub(r"ipykernel_\d+", "", code.co_filename))  # has a process ID
            self._add_tokens([[*nested.co_lines()] for nested in iter_code_objects(code)])
        keyword_defaults = tuple((function.__kwdefaults__ or {}).items())
        self._add_value((code, function.__defaults__, keyword_defaults))
        self._add_value((*global_values.items(), *closure_values.items()))

    def _add_code(self, code: CodeType) -> None:
        self._add_tokens(code.co_name, code.co_code, code.co_exceptiontable, code.co_flags)
        self._add_tokens(code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
        self._add_tokens(code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
        for constant in code.co_consts:
            if isinstance(constant, frozenset):  # its iteration order depends on the process
                self._add_tokens("frozenset", sorted(map(repr, constant)))
            else:
                self._add_value(constant)


def _is_own_method(cls: type, name: str) -> bool:
    """Return whether `name` is a method in the source of the named tuple `cls`."""
    method = getattr(cls, name, None)
    return (
        isinstance(method, FunctionType)
        and method.__globals__.get("__name__") != "collections"
        and not name.startswith(("__annotate", "__new__"))
    )
