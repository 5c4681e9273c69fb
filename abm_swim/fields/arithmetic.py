"""Sums and multiples of fields. Their derivatives are those of their operands."""

from typing import Any, override

from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Field, Flow, Matrix
from abm_swim.geometry.contact import Contact, get_earlier_contact


class Sum(Field):
    """`first + second`."""

    first: Field
    second: Field

    @override
    def value(self, position: Vec, time: float) -> Any:
        return self.first.value(position, time) + self.second.value(position, time)

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> Any:
        first = self.first.derivative(position, time, direction)
        return first + self.second.derivative(position, time, direction)

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        return self.first.gradient(position, time) + self.second.gradient(position, time)

    @override
    def covers(self, position: Vec, time: float) -> bool:
        return self.first.covers(position, time) and self.second.covers(position, time)

    @override
    def blocks(self, position: Vec, time: float) -> bool:
        return self.first.blocks(position, time) or self.second.blocks(position, time)

    @override
    def slide(self, position: Vec, time: float, move: Vec) -> Vec:
        move = self.second.slide(position, time, self.first.slide(position, time, move))
        return Vec() if self.first.blocks(position + move, time) else move

    @override
    def _find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        return get_earlier_contact(
            self.first._find_first_contact(start, displacement, time),
            self.second._find_first_contact(start, displacement, time),
        )

    @override
    def _get_clearance(self, position: Vec, time: float) -> float:
        first = self.first._get_clearance(position, time)
        return min(first, self.second._get_clearance(position, time))

    @override
    def _get_components(self) -> list[tuple[float, Field]]:
        return self.first._get_components() + self.second._get_components()


class FlowSum(Flow, Sum):
    """`first + second`, for flows."""

    first: Flow
    second: Flow
    derivative = Sum.derivative

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return self.first.velocity(position, time) + self.second.velocity(position, time)

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return self.first.vorticity(position, time) + self.second.vorticity(position, time)

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        first = self.first._call_velocity_gradient(position, time)
        second = self.second._call_velocity_gradient(position, time)
        return first[0] + second[0], first[1] + second[1], first[2] + second[2]


class Scaled(Field):
    """`factor * field`."""

    field: Field
    factor: float

    @override
    def value(self, position: Vec, time: float) -> Any:
        return self.field.value(position, time) * self.factor

    @override
    def derivative(self, position: Vec, time: float, direction: Vec) -> Any:
        return self.field.derivative(position, time, direction) * self.factor

    @override
    def gradient(self, position: Vec, time: float) -> Vec:
        return self.field.gradient(position, time) * self.factor

    @override
    def covers(self, position: Vec, time: float) -> bool:
        return self.field.covers(position, time)

    @override
    def blocks(self, position: Vec, time: float) -> bool:
        return self.field.blocks(position, time)

    @override
    def slide(self, position: Vec, time: float, move: Vec) -> Vec:
        return self.field.slide(position, time, move)

    @override
    def _find_first_contact(self, start: Vec, displacement: Vec, time: float) -> Contact:
        return self.field._find_first_contact(start, displacement, time)

    @override
    def _get_clearance(self, position: Vec, time: float) -> float:
        return self.field._get_clearance(position, time)

    @override
    def _get_components(self) -> list[tuple[float, Field]]:
        return [(weight * self.factor, field) for weight, field in self.field._get_components()]


class ScaledFlow(Flow, Scaled):
    """`factor * field`, for a flow."""

    field: Flow
    derivative = Scaled.derivative

    @override
    def velocity(self, position: Vec, time: float) -> Vec:
        return self.field.velocity(position, time) * self.factor

    @override
    def vorticity(self, position: Vec, time: float) -> Vec:
        return self.field.vorticity(position, time) * self.factor

    @override
    def velocity_gradient(self, position: Vec, time: float) -> Matrix:
        x_row, y_row, z_row = self.field._call_velocity_gradient(position, time)
        return x_row * self.factor, y_row * self.factor, z_row * self.factor
