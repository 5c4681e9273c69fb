"""The base class of every swimmer."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Final

import numpy as np
from mesa.agent import AgentSet
from mesa.experimental.continuous_space import ContinuousSpaceAgent

from abm_swim.engine.attribute import param
from abm_swim.engine.part import Part
from abm_swim.engine.stream import Stream
from abm_swim.engine.vec import Vec
from abm_swim.fields.base import Field, Matrix
from abm_swim.learners.base import Learner
from abm_swim.sensors.sensor import Sensor
from abm_swim.simulation.actions import Actions
from abm_swim.simulation.body import Body
from abm_swim.simulation.chemicals.accounts import Secretor
from abm_swim.simulation.creation import SwimmerSet, create_swimmers, register_swimmers
from abm_swim.simulation.episode import Episode, Status
from abm_swim.simulation.integrator import integrate_heun_step
from abm_swim.simulation.interactions.interactor import Interactor
from abm_swim.support.garbage_collection import disable_gc

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.population import Population

ARRIVAL_RADIUS_FACTOR = 1 + 1e-8  # a swimmer that touches a solid target is just outside it
RANDOM_START = Vec(math.nan, math.nan, 0.0)


class Swimmer(Body, Interactor, Secretor, ContinuousSpaceAgent):
    """A Mesa agent that swims, senses and decides. Subclass it and override some `hooks`.

    Annotated attributes are stored per swimmer and can be set in the constructor. One annotated
    with a field's class, like `light: Light`, is the model's field of that name.

    Attributes:
        position: Never wrapped, so differences are true displacements. See `location`.
        aspect_ratio: The length of the body along its heading, over its width. A flow rotates it
            as Jeffery's spheroid. The default, 1, is a sphere.
        time: The time at which this swimmer sees the fields.
        start_position: Where episodes start; by default anywhere free in the domain's box.
            `position=` in the constructor sets it.
        start_heading: Likewise, for `heading=`; by default uniform.
        actions: Names and values; `act` gets the value of the chosen one.
        signals: Names and units of the attributes to record with the tracks.
        group: A label for results and figures, such as "control".
        state: The index of the state at the latest decision.
        action: The index of the action then chosen; −1 for none.
    """

    hooks = (
        *("start", "velocity", "turning", "evolve", "move", "sense", "act", "reward"),
        *("arrived", "lost", "longest_step", "check", "default_sensor"),
    )
    _reserved = (
        *("position", "heading", "normal", "location", "distance", "age", "time", "dims"),
        *("state", "action", "take", "rng", "episode", "model"),
    )
    _fixed = ("group", "actions")
    signals: ClassVar[Mapping[str, str]] = {}
    steady_turning: ClassVar[bool] = False  # between decisions, in the swimmer's own frame

    speed: float = param(1.0, ge=0)
    diffusivity: float = param(0.0, ge=0)
    rotational_diffusivity: float = param(0.0, ge=0)
    position: Vec = param(Vec(), in_plane=True)
    _heading: Vec = param(Vec(1, 0), in_plane=True)
    _normal: Vec = param(Vec(0, 1), in_plane=True)
    time: float = 0.0
    start_position: Vec = param(RANDOM_START, in_plane=True)
    start_heading: Vec = param(RANDOM_START, in_plane=True)
    state: int = 0
    action: int = -1
    actions: Mapping[str, Any] | Sequence[str] = ("swim",)
    group: str = ""
    rng: Stream = Stream()
    episode: Episode = Episode()
    sensor: Sensor = None  # type: ignore[assignment]
    learner: Learner = None  # type: ignore[assignment]
    dims: Final[int] = 2  # type: ignore[misc]
    _actions: Actions
    _read_recorded_attributes: Final[Callable[[Any], tuple[float, ...]]]  # type: ignore[misc]

    if TYPE_CHECKING:
        model: SwimModel
        _population: Population

    def __init__(self, model: SwimModel, **values: Any) -> None:
        register_swimmers(model, [self], values, {})

    @classmethod
    def create_agents(cls, model: SwimModel, n: int, *args: Any, **values: Any) -> AgentSet:
        """Create `n` swimmers. Each value is one for all, or a sequence with one for each."""
        has_default_init = cls.__init__ is Swimmer.__init__
        with disable_gc():
            return SwimmerSet(
                create_swimmers(cls, model, n, args, values, has_default_init), random=model.random
            )

    # Hooks

    def start(self) -> None:
        """Reset what episodes change. Called when one begins, after the swimmer is positioned."""

    def velocity(self) -> Vec:
        """Return the swimmer's own velocity, relative to the fluid."""
        return self._heading * self.speed

    def turning(self) -> Vec:
        """Return its own angular velocity. In 2D: `Vec(0, 0, rate)`, anticlockwise."""
        return Vec()

    def evolve(self, dt: float) -> None:
        """Advance internal variables by `dt`. Called for half a step before and after `move`."""

    def move(self, dt: float) -> None:
        """Integrate `velocity` and `turning`, with flow and noise. Walls are applied afterwards."""
        integrate_heun_step(self, dt)

    def sense(self) -> None:
        """Update the sensed attributes, just before each reading of its sensor."""

    def act(self, value: Any) -> None:
        """Apply the action that has this `value`."""

    def reward(self) -> float:
        """Return the reward earned since the last decision."""
        return 0.0

    def arrived(self) -> bool:
        """Return whether the goal (by default the target) is reached. Tested at each substep."""
        model = self.model
        return model._has_target and self.distance <= model.target.radius * ARRIVAL_RADIUS_FACTOR

    def lost(self) -> bool:
        """Return whether the episode has failed. Tested at each substep."""
        return False

    def longest_step(self) -> float:
        """Return the longest substep that is still accurate. Called after each reading."""
        model = self.model
        rate = max(50 * self.rotational_diffusivity, model._substeps_per_time, 1e-300)
        if model._substeps_per_length > 0 or not self.steady_turning:
            angular, linear = self.turning() * 5, Vec()
            if model._substeps_per_length > 0:  # the velocity may be costly to evaluate
                linear = self.velocity() * model._substeps_per_length
            rate = max(rate, math.sqrt(max(angular.dot(angular), linear.dot(linear))))
            # The Brownian displacement may be 2.5 times as long as the swimming one.
            rate = max(rate, 0.32 * self.diffusivity * model._substeps_per_length**2)
        return 1 / max(rate, self._chemical_accounts.estimate_stiffness(self))

    def check(self) -> None:
        """Raise `InputError` for inconsistent values. Never compiled."""

    def default_sensor(self) -> Sensor:
        """Return the sensor of a swimmer that is given none. Never compiled."""
        return Sensor()

    # What hooks can use

    @property
    def heading(self) -> Vec:
        """The unit vector along which the swimmer points."""
        return self._heading

    @heading.setter
    def heading(self, direction: Vec) -> None:
        self._heading = direction
        self._heading = heading = self._heading.unit()
        if self.dims == 3:
            normal = self._normal - heading * self._normal.dot(heading)
            if normal.dot(normal) < 1e-6:
                normal = heading.cross(Vec(1, 0, 0) if abs(heading.x) < 0.5 else Vec(0, 1, 0))
            self._normal = normal.unit()

    @property
    def normal(self) -> Vec:
        """A unit vector across the heading that turns with the body. In 2D it points left."""
        return self._normal if self.dims == 3 else Vec(-self._heading.y, self._heading.x)

    @property
    def binormal(self) -> Vec:
        """The vector heading × normal. In 2D it points along z."""
        return self._heading.cross(self._normal) if self.dims == 3 else Vec(0, 0, 1)

    @property
    def heading_angle(self) -> float:
        """The angle of the heading from +x towards +y, in radians."""
        return self._heading.angle()

    @property
    def location(self) -> Vec:
        """`position`, wrapped into the box along periodic axes. Fields are sampled here."""
        return self.model.domain.wrap(self.position)

    @property
    def displacement(self) -> Vec:
        """The displacement since the last decision."""
        return self.position - self.episode.last_decision_position

    @property
    def height(self) -> float:
        """The position along the domain's `up`."""
        return self.position.dot(self.model.domain.up)

    @property
    def distance(self) -> float:
        """The distance to the centre of the model's target."""
        return self.model.domain.separation(self.model.target.center, self.position).norm()

    @property
    def age(self) -> float:
        """The time since the episode began."""
        return self.time - self.episode.start_time

    @property
    def vorticity(self) -> Vec:
        """The curl of the model's flow at the swimmer."""
        return self.model.fields.flow.vorticity(self.location, self.time)

    @property
    def velocity_gradient(self) -> Matrix:
        """∇u at the swimmer, as three rows: `velocity_gradient[0].y` is ∂u_x/∂y."""
        return self.model.fields.flow._call_velocity_gradient(self.location, self.time)

    def sample(self, field: Field) -> Any:
        """Return the value of `field` at the swimmer's location and time."""
        return field.value(self.location, self.time)

    def gradient(self, field: Field) -> Vec:
        """Return the gradient of a scalar `field` at the swimmer's location and time."""
        return field.gradient(self.location, self.time)

    def take(self, action: int) -> None:
        """Choose the action with this index. `act` is called before the next substep."""
        self.action = int(action) if abs(action) < 2**31 else -1
        if self.action == action and 0 <= action < len(self._actions.values):
            self._actions.chosen, self._actions.pending = self._actions.value(self.action), True
        else:
            self.episode.status = Status.BAD_ACTION

    # Mesa

    def step(self) -> None:
        """Advance this swimmer by the model's `dt`, in Python.

        A class that overrides this is stepped one swimmer at a time and is not compiled.
        """
        self.model.scheduler.step_swimmer(self._population, self)

    def remove(self) -> None:
        """Take the swimmer out of the model. Its attributes stay readable.

        Called from a hook, this ends the swimmer's episode as lost, and takes effect after the
        swimmers next move.
        """
        population = self._population
        if not population.holds(self):
            return
        if population.is_running_hooks and self.model._has_lifecycle:
            self._request_removal()
        else:
            population.remove_rows(np.array([self._row]))

    def __copy__(self) -> Part:
        if self._store is None:
            return super().__copy__()
        return self._population.copy_swimmer(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'unique_id', '')} at {self.position}>"
