"""The base classes of fields and flows."""

import math
from typing import Any, ClassVar, override

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.geometry.contact import Contact, make_no_contact

X, Y, Z = Vec(1.0, 0.0, 0.0), Vec(0.0, 1.0, 0.0), Vec(0.0, 0.0, 1.0)
Matrix = tuple[Vec, Vec, Vec]  # its rows
Bounds = tuple[np.ndarray, np.ndarray]  # the low and the high corner of a box


class Field(Part):
    """A number or a `Vec` at every position and time. A subclass needs only `value`.

    Fields add (`a + b`) and scale (`2 * a`). Derivatives that a subclass omits are central
    differences over a millionth of the domain.
    """

    _is_model_level = True
    hooks: ClassVar[tuple[str, ...]] = (
        "value",
        "derivative",
        "gradient",
        "covers",
        "blocks",
        "slide",
    )
    dims: ClassVar[int | None] = None  # 2 or 3, for a field that exists only there
    unit: ClassVar[str] = ""
    _name: str = "value"  # in its model, for figures
    _step: float = param(1e-6, gt=0)  # of the central differences

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        # A parent's exact derivatives are wrong for a subclass that changes what they derive from.
        if {"value", "velocity", "derivative"} & vars(cls).keys():
            for base in reversed(cls.__mro__[1:]):
                for name in sorted({"derivative", "gradient", "vorticity"} & vars(base).keys()):
                    if name not in vars(cls):
                        setattr(cls, name, vars(base)[name])

    def value(self, position: Vec, time: float) -> Any:
        """Return the field at `position` and `time`."""
        raise NotImplementedError("A field needs `def value(self, position, time):`.")

    def derivative(self, position: Vec, time: float, direction: Vec) -> Any:
        """Return the directional derivative of the field along `direction`."""
        step = direction * self._step
        difference = self.value(position + step, time) - self.value(position - step, time)
        return difference * (0.5 / self._step)

    def gradient(self, position: Vec, time: float) -> Vec:
        """Return the gradient of a scalar field."""
        return Vec(
            self.derivative(position, time, X),
            self.derivative(position, time, Y),
            self.derivative(position, time, Z),
        )

    def covers(self, position: Vec, time: float) -> bool:
        """Return whether the field is defined at `position`. A swimmer that leaves it is lost."""
        return True

    def blocks(self, position: Vec, time: float) -> bool:
        """Return whether the field is solid at `position`."""
        return False

    def slide(self, position: Vec, time: float, move: Vec) -> Vec:
        """Return the part of the displacement `move` from `position` that the solids allow."""
        return Vec() if self.blocks(position + move, time) else move

    def _find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        """Return the first contact of a segment with the solids whose surface is known."""
        return make_no_contact()

    def _get_clearance(self, position: Vec, time: float) -> float:
        """Return a lower bound on the distance to the solids whose surface is known."""
        return math.inf

    def _has_custom_edges(self) -> bool:
        """Return whether the valid region has a shape that only `covers` describes."""
        return type(self).covers is not Field.covers

    def _has_custom_solids(self) -> bool:
        """Return whether there are solids that only `blocks` and `slide` describe."""
        return type(self).blocks is not Field.blocks or type(self).slide is not Field.slide

    def _get_valid_bounds(self) -> Bounds:
        """Return a box that contains every position at which `covers` is true."""
        return np.full(3, -math.inf), np.full(3, math.inf)

    def _get_solid_size(self) -> float:
        """Return the length scale of the solids, which substeps must resolve."""
        return math.inf

    def _get_chemical_index(self) -> int:
        """Return the index of this field among the chemicals of its model.

        Raises:
            InputError: It is not a `ChemicalField`.
        """
        raise InputError(
            f"{self!r} is read-only, so swimmers cannot secrete or consume it. Use a "
            "ChemicalField, which takes another field as its argument `initial`."
        )

    def _get_components(self) -> list[tuple[float, Field]]:
        """Return the weights and the fields of the linear combination that equals this field."""
        return [(1.0, self)]

    @property
    def period(self) -> float:
        """The range of the random start times of training episodes; 0 for a steady field."""
        return max([0.0, *[field.period for field in self.terms()]])

    @property
    def duration(self) -> float:
        """The time span over which the field changes. Substeps are chosen to suit all of it."""
        return max([self.period, *[field.duration for field in self.terms()]])

    @property
    def bounded(self) -> bool:
        """Whether the field has an edge or solid parts."""
        return any(term.bounded for term in self.terms()) or any(
            field._has_custom_edges() or field._has_custom_solids()
            for _, field in self._get_components()
        )

    def terms(self) -> list[Field]:
        """Return the fields that this one is made from."""
        return [value for value in vars(self).values() if isinstance(value, Field)]

    def __add__(self, other: Field) -> Field:
        from abm_swim.fields.arithmetic import FlowSum, Sum  # which subclass this class

        if not isinstance(other, Field) or isinstance(other, Flow) != isinstance(self, Flow):
            raise InputError(f"Cannot add {other!r} to {self!r}: add flows to flows, or fields.")
        return (FlowSum if isinstance(self, Flow) else Sum)(first=self, second=other)

    def __mul__(self, factor: float) -> Field:
        from abm_swim.fields.arithmetic import Scaled, ScaledFlow

        return (ScaledFlow if isinstance(self, Flow) else Scaled)(field=self, factor=factor)

    def __sub__(self, other: Field) -> Field:
        return self + other * -1

    __rmul__ = __mul__


class Flow(Field):
    """A fluid velocity. Every flow in a model advects and rotates every swimmer.

    A subclass needs only `velocity`. Its own `vorticity` makes it faster.
    """

    hooks = ("velocity", "vorticity", "velocity_gradient")
    still: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        members = vars(cls).keys()
        if {"value", "velocity", "derivative", "velocity_gradient"} & members:  # see `Field`
            is_hook = cls._call_velocity_gradient is Flow._call_velocity_gradient
            for name in {"_apply_strain", *["velocity_gradient"] * is_hook} - members:
                setattr(cls, name, getattr(Flow, name))

    def velocity(self, position: Vec, time: float) -> Vec:
        """Return the velocity of the fluid."""
        raise NotImplementedError("A flow needs `def velocity(self, position, time):`.")

    @override
    def value(self, position: Vec, time: float) -> Vec:
        return self.velocity(position, time)

    def vorticity(self, position: Vec, time: float) -> Vec:
        """Return the curl of the velocity. In 2D it is along z, and positive anticlockwise."""
        dx, dy = self.derivative(position, time, X), self.derivative(position, time, Y)
        dz = self.derivative(position, time, Z)
        return Vec(dy.z - dz.y, dz.x - dx.z, dx.y - dy.x)

    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        """Return ∇u as three rows, of which row i is the gradient of the component u_i."""
        dx, dy = self.derivative(position, time, X), self.derivative(position, time, Y)
        dz = self.derivative(position, time, Z)
        return Vec(dx.x, dy.x, dz.x), Vec(dx.y, dy.y, dz.y), Vec(dx.z, dy.z, dz.z)

    def _call_velocity_gradient(self, position: Vec, time: float) -> Matrix:
        return self.velocity_gradient(position, time)

    def _apply_strain(self, position: Vec, time: float, direction: Vec) -> Vec:
        """Return the strain rate times `direction`, up to a multiple of `direction`."""
        x_row, y_row, z_row = self._call_velocity_gradient(position, time)
        product = Vec(x_row.dot(direction), y_row.dot(direction), z_row.dot(direction))
        return (product + x_row * direction.x + y_row * direction.y + z_row * direction.z) * 0.5

    def _get_steepest_point(self) -> tuple[Vec, float, float] | None:
        """Return the position, time and cell size of the largest gradient, if they are known."""
        return None


class StillWater(Flow):
    """No flow. Swimmers then follow exact arcs and helices."""

    still = True

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return Vec()

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return Vec()

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        return Vec(), Vec(), Vec()
