"""The base of everything that runs compiled: swimmers, sensors, learners, fields, domains."""

import abc
import annotationlib
import copy
import dataclasses
import difflib
import inspect
import typing
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Final

import numpy as np

from abm_swim.engine.attribute import REQUIRED, Attribute, VersionTokens
from abm_swim.engine.generated import make_picklable
from abm_swim.engine.hooks import validate_subclass
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error

if TYPE_CHECKING:
    from abm_swim.engine.layout import Layout
    from abm_swim.engine.store import Store

KINDS: dict[object, str] = {
    float: "float",
    np.float64: "float",
    int: "int",
    np.int64: "int",
    bool: "bool",
    np.uint64: "bits",
    Vec: "vec",
    tuple[float, ...]: "numbers",
    np.ndarray: "array",
}


class PartClass(abc.ABCMeta):
    """Tracks changes to a class, so that kernels that were compiled from it are invalidated."""

    def __setattr__(cls, name: str, value: object) -> None:
        if name in vars(cls).get("_declared", ()) and not isinstance(value, Attribute):
            raise InputError(
                f"{cls.__name__}.{name} is stored in each instance, so setting it on the class "
                f"would do nothing. Pass {name}=... to the constructor, or set it on an instance."
            )
        super().__setattr__(name, value)
        VersionTokens.classes = object()


class Part(metaclass=PartClass):
    """An object whose annotated attributes are data and whose methods numba can compile."""

    hooks: ClassVar[tuple[str, ...]] = ()  # the methods that subclasses are meant to override
    _is_model_level: ClassVar[bool] = False  # one for the whole model, not one for each swimmer
    _declared: ClassVar[dict[str, Attribute]] = {}
    _fixed: ClassVar[tuple[str, ...]] = ()  # Python objects that matter only at creation
    _compiled_names: ClassVar[dict[str, str]] = {}  # attributes that replace properties
    _settable: ClassVar[set[str]] = set()

    if TYPE_CHECKING:
        dims: ClassVar[Any]
        _store: Store | None
        _layout: Layout
        _row: int
        _base: int
        _path: str
    _store = None

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        inherited: dict[str, Attribute] = {}
        for base in reversed(cls.__mro__[1:]):
            inherited |= vars(base).get("_declared", {})
        annotations = annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
        cls._declared = dict(inherited)
        for name in [*annotations, *(n for n in inherited if n in vars(cls))]:
            declaration = vars(cls).get(name, inherited.get(name, REQUIRED))
            if not isinstance(declaration, Attribute):
                declaration = dataclasses.replace(
                    inherited.get(name, Attribute()), default=declaration
                )
            attribute = dataclasses.replace(declaration, name=name)
            if name in annotations:
                attribute.kind, attribute.expected = _infer_kind(cls, attribute, annotations[name])
            elif attribute.kind == "object":
                attribute.kind, attribute.expected = inherited[name].kind, inherited[name].expected
            is_method = isinstance(attribute.default, FunctionType) and name not in annotations
            if isinstance(attribute.default, property) or (is_method and attribute.kind == "float"):
                cls._declared.pop(name, None)
            elif attribute.kind != "class":
                cls._declared[name] = attribute
                setattr(cls, name, attribute)
        cls._settable = set(cls._declared)
        validate_subclass(cls)

    def __init__(self, **values: object) -> None:
        owner = type(self).__name__
        for name in values:
            if name not in self._declared and not isinstance(
                getattr(type(self), name, None), property
            ):
                raise make_unknown_name_error(f"{owner} parameter", name, self._parameters())
        for name, attribute in self._declared.items():
            if name in values or name in self.__dict__ or attribute.kind == "link":
                continue
            if attribute.default is not REQUIRED:
                self.__dict__[name] = _copy_default(self, attribute)
            elif not name.startswith("_") and attribute.kind != "object":
                raise InputError(f"{owner} needs a value for {name!r}: pass {name}=...")
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._settable:
            self._validate_undeclared_name(name)
            self._settable.add(name)
        object.__setattr__(self, name, value)

    def _validate_undeclared_name(self, name: str) -> None:
        """Raise `InputError` for an assignment that compiled code would never see."""
        owner = type(self).__name__
        member = inspect.getattr_static(type(self), name, REQUIRED)
        if member is REQUIRED:
            matches = difflib.get_close_matches(name, self._parameters(), n=1, cutoff=0.88)
            if matches and name[0] != "_" and matches[0] not in name:
                raise InputError(
                    f"{owner} has no attribute {name!r}. Did you mean {matches[0]!r}? "
                    f"To add one, declare it in the class: `{name}: float = 0.0`."
                )
        elif not hasattr(member, "__set__") and name != "_removed":  # which Mesa sets
            raise InputError(
                f"{owner}.{name} belongs to the class, so one {owner} cannot change it. "
                f"Declare it with a type (`{name}: float = ...`), or make a subclass."
            )

    @classmethod
    def _parameters(cls) -> list[str]:
        """Return the names that the constructor takes."""
        return [n for n, a in cls._declared.items() if n[0] != "_" and a.kind != "link"]

    @classmethod
    def _links(cls) -> list[Attribute]:
        """Return the attributes that refer to a field of the model."""
        return [attribute for attribute in cls._declared.values() if attribute.kind == "link"]

    def _attributes(self) -> dict[str, Attribute]:
        """Return the attributes that are included in this part's layout."""
        return self._declared

    def _shares(self, name: str) -> bool:
        """Return whether swimmers created from this part all use one copy of the array `name`."""
        return False

    def __getstate__(self) -> object:
        state = {name: make_picklable(value) for name, value in self.__dict__.items()}
        default_state = super().__getstate__()  # a pair if there are slots, as in Mesa's agents
        return (state, default_state[1]) if isinstance(default_state, tuple) else state

    def __copy__(self) -> Part:
        if self._store is not None:
            return self._store.copy_part(self)
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __repr__(self) -> str:
        names = [n for n in self._parameters() if self._declared[n].kind not in ("array", "object")]
        values = ", ".join(f"{name}={getattr(self, name, None)!r}" for name in names)
        return f"{type(self).__name__}({values})"


def _copy_default(part: Part, attribute: Attribute) -> object:
    """Return the attribute's default as an object that no other part shares."""
    if attribute.default is None or attribute.kind in ("constant", "object"):
        return copy.copy(attribute.default)
    if attribute.kind in ("part", "array"):
        return attribute.validate_value(part, copy.deepcopy(attribute.default))
    return attribute.validate_value(part, attribute.default)


def _infer_kind(cls: type[Part], attribute: Attribute, annotation: Any) -> tuple[str, Any]:
    """Return the kind of attribute that an annotation declares, and the class that it names."""
    if isinstance(annotation, str):
        annotation = annotationlib.ForwardRef(annotation, owner=cls)
    if isinstance(annotation, annotationlib.ForwardRef):
        try:
            annotation = annotation.evaluate(locals={cls.__name__: cls})
        except NameError as error:
            if isinstance(attribute.default, float | int | Vec | np.ndarray | Part):
                raise InputError(
                    f"The type of {cls.__name__}.{attribute.name} is unknown: {error}. "
                    "Import it, or correct its spelling."
                ) from None
            return "object", object
    origin = typing.get_origin(annotation) or annotation
    if origin in (ClassVar, Final):
        return ("class" if origin is ClassVar else "constant"), object
    if isinstance(annotation, type) and issubclass(annotation, Part):
        return (
            "link" if annotation._is_model_level and not cls._is_model_level else "part"
        ), annotation
    return KINDS.get(annotation) or KINDS.get(origin, "object"), annotation
