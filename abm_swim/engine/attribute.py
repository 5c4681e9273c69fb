"""Declared attributes: their kinds, and the values that each kind accepts."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.support.limits import Bounds

if TYPE_CHECKING:
    from abm_swim.engine.part import Part


class _Required:
    """The default of an attribute that has none."""

    def __repr__(self) -> str:
        return "required"


REQUIRED = _Required()
COLUMN_KINDS = ("float", "int", "bool", "bits", "vec", "numbers", "array")


def format_non_integer_error(owner: type, name: str) -> str:
    """Return the message for a hook that assigns a non-integer to the int attribute `name`."""
    return (
        f"{owner.__name__}.{name} is an int, but was given a number that is not whole. "
        f"Declare it as `{name}: float`, or round the number."
    )


class VersionTokens:
    """Objects that are replaced whenever an unbound part, or a class of parts, changes."""

    values = object()
    classes = object()


@dataclass
class Attribute:
    """The descriptor of an annotated attribute. A bound part keeps its value in a `Store`.

    The kind follows from the annotation: `float`, `int`, `bool`, `np.uint64` ("bits"), `Vec`,
    `tuple[float, ...]` ("numbers"), `np.ndarray`, another part, a field to look up by name
    ("link"), `Final` (a compile-time "constant"), or any other "object", which stays in Python.
    """

    default: object = REQUIRED
    unit: str = ""
    bounds: Bounds = field(default_factory=Bounds)
    in_plane: bool = False
    accumulates: bool = False
    has_static_width: bool = False  # an array's last dimension is a compile-time constant
    name: str = ""
    kind: str = "object"
    expected: type = object

    def __get__(self, part: Part | None, owner: type) -> object:
        if part is None:
            return self
        if part._store is not None:
            return part._store.read(part, self)
        try:
            return part.__dict__[self.name]
        except KeyError:
            raise AttributeError(
                f"{owner.__name__}.{self.name} has no value yet. Does the class have an "
                "__init__ that forgets to call super().__init__()?"
            ) from None

    def __set__(self, part: Part, value: object) -> None:
        store = part._store
        if store is None:
            part.__dict__[self.name] = self.validate_value(part, value)
            VersionTokens.values = object()
        elif store.running:  # hooks skip the bounds, as they do when compiled
            try:
                store.write(part, self, value)
            except TypeError:
                self.validate_value(part, value)  # which names the attribute and its type
                raise
        else:
            store.assign(part, self, self.validate_value(part, value))

    def validate_value(self, part: Part, value: Any) -> Any:
        """Convert `value` to the type that this attribute stores.

        Args:
            part: The owner of the attribute.
            value: The value that is being assigned.

        Returns:
            The converted value.

        Raises:
            InputError: `value` has the wrong type or is out of bounds.
        """  # noqa: DOC501
        if self.kind == "vec" and value is self.default and isinstance(value, Vec):
            return Vec(*map(float, value))  # may be NaN, for "not set"
        try:
            if self.kind in ("float", "int"):
                return self._convert_numbers(value, ndim=0).item()
            if self.kind == "numbers":
                return tuple(self._convert_numbers(value, ndim=1).tolist())
            if self.kind == "vec":
                return Vec(*self._convert_vectors(part, value, ndim=1).tolist())
            if self.kind == "array":
                return np.ascontiguousarray(value, dtype=float)
            if self.kind == "bool" and value not in (True, False):
                raise ValueError("True or False")
            if self.kind == "part" and not isinstance(value, self.expected):
                raise ValueError(f"an instance of {self.expected.__name__}")
        except (TypeError, ValueError) as error:
            raise self._make_value_error(part, value, error) from None
        return value

    def validate_column(self, part: Part, values: np.ndarray) -> np.ndarray:
        """Validate one value for each of many parts.

        Args:
            part: Any of the owners.
            values: A number, a boolean or a vector for each owner.

        Returns:
            The converted values. Vectors have three components.

        Raises:
            InputError: A value has the wrong type or is out of bounds.
        """  # noqa: DOC501
        try:
            if self.kind == "vec":
                return self._convert_vectors(part, values, ndim=2)
            if self.kind == "bool" and not np.isin(values, (0, 1)).all():
                raise ValueError("True or False")
            return self._convert_numbers(values, ndim=1)
        except ValueError as error:
            for value in values.tolist():  # raises for the first invalid value
                self.validate_value(part, value)
            raise self._make_value_error(part, values, error) from None

    def _make_value_error(self, part: Part, value: object, expected: Exception) -> InputError:
        name = f"{type(part).__name__}.{self.name.lstrip('_')}"
        return InputError(f"{name} is {value!r:.200}, but must be {expected}.")

    def _convert_numbers(self, value: ArrayLike, ndim: int) -> np.ndarray:
        """Return `value` as an array, or raise a ValueError that describes the valid values."""
        array, is_integer = np.asarray(value), self.kind in ("int", "bool")
        if array.dtype.kind in "biuf" and array.ndim == ndim:
            is_valid = np.isfinite(array)
            if isinstance(self.default, float) and not math.isfinite(self.default):
                is_valid |= (array == self.default) | (np.isnan(array) & np.isnan(self.default))
            has_fraction = is_integer and array.dtype.kind == "f" and (array % 1).any()
            if is_valid.all() and self.bounds.contains(array) and not has_fraction:
                return array.astype(np.int64 if is_integer else float, copy=False)
        noun = "whole number" if is_integer else "finite number"
        expected = f"a sequence of {noun}s" if ndim else f"a {noun}"
        raise ValueError(" ".join(filter(None, [expected, str(self.bounds), self.unit])))

    def _convert_vectors(self, part: Part, value: ArrayLike, ndim: int) -> np.ndarray:
        """Return `value` as an array whose last axis is x, y, z."""
        array = self._convert_numbers(value, ndim)
        size, dims = array.shape[-1], part.dims if self.in_plane else None
        if size not in (2, 3):
            raise ValueError("2 or 3 numbers")
        if (dims == 3 and size == 2) or (dims == 2 and array[..., 2:].any()):
            raise ValueError(f"{dims} numbers, because the model is {dims}D")
        return np.concatenate([array, np.zeros((*array.shape[:-1], 3 - size))], axis=-1)


def param(
    default: object = REQUIRED,
    *,
    unit: str = "",
    gt: float | None = None,
    ge: float | None = None,
    le: float | None = None,
    in_plane: bool = False,
) -> Any:
    """Give an annotated attribute a default, a unit and bounds.

    Args:
        default: The value if the constructor is given none.
        unit: The unit, for error messages.
        gt: The value must be greater than this.
        ge: The value must be at least this.
        le: The value must be at most this.
        in_plane: For a `Vec`: it has no `z` in a 2D model, which saves that arithmetic.

    Returns:
        The descriptor of the attribute.
    """
    return Attribute(default, unit, Bounds(gt=gt, ge=ge, le=le), in_plane)


def accumulator(initial: float | Vec, *, in_plane: bool = False) -> Any:
    """Declare an annotated attribute that `interact_with` adds to.

    Args:
        initial: The value to which the attribute is reset before each pair pass.
        in_plane: For a `Vec`: it has no `z` in a 2D model, which saves that arithmetic.

    Returns:
        The descriptor of the attribute.
    """
    return Attribute(initial, in_plane=in_plane, accumulates=True)
