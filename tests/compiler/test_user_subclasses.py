"""Typical user subclasses: each one compiles, or gets a message that names the fix."""

import math
import random
import sys

import numpy as np
import pytest
import scipy.special

import abm_swim as sw

BOOST = 2.0
TABLE = np.array([1.0, 2.0])


def run_swimmers(cls, steps=10, count=3, **values):
    model = sw.SwimModel(sw.Domain(10, 10), {"food": sw.LinearGradient()}, dt=0.1, rng=0)
    swimmers = list(cls.create_agents(model, count, position=(0, 0), heading=(1, 0), **values))
    model.advance(steps)
    return model, swimmers[0]


def multiply(x, by=2.0):
    return by * x


class Parent(sw.Swimmer):
    def velocity(self):
        return self.heading * 3.0


class Mixin:
    gain = 1.0


class TypicalSwimmer(Mixin, Parent):
    food: sw.Field
    count: int = 0

    def move(self, dt):
        super().move(dt)
        self.count += dt == self.model.dt

    def velocity(self):
        one = math.sin(self.time) ** 2 + np.cos(self.time) ** 2
        slope = self.gradient(self.food).x * self.model.fields["food"].slope.x
        factor = multiply(one) * np.hypot(0.6, 0.8) * slope * self.gain * BOOST * TABLE[0]
        return super().velocity() * factor + Parent.velocity(self)


@pytest.mark.slow
def test_maths_helpers_and_super_compile_and_changes_recompile(monkeypatch):
    model, swimmer = run_swimmers(TypicalSwimmer)
    assert model.populations[0].compilation.get_kernel().vectorised("integrate_substep")
    assert (swimmer.position.x, swimmer.count) == (pytest.approx(15), 10)
    changes = [
        (lambda: monkeypatch.setattr(sys.modules[__name__], "BOOST", 1.0), 9),
        (lambda: monkeypatch.setattr(Mixin, "gain", 2.0), 15),
        (lambda: TABLE.__setitem__(0, 0.5), 9),
        (lambda: monkeypatch.setattr(Parent, "velocity", lambda self: sw.Vec(1, 0)), 3),
    ]
    for change, speed in changes:
        change()
        before = swimmer.position.x
        model.advance(10)
        assert swimmer.position.x - before == pytest.approx(speed)
    TABLE[0] = 1.0


@pytest.mark.slow
def test_a_redefined_class_and_a_subclass_of_one_layout_run_their_own_code():
    for speed in (1.0, 2.0):
        scope = {"sw": sw, "__name__": "notebook"}
        exec(f"class Cell(sw.Swimmer):\n def velocity(self): return sw.Vec({speed}, 0)", scope)
        model, swimmer = run_swimmers(scope["Cell"])
        assert model.compiled
        assert swimmer.position.x == pytest.approx(speed)


ANNOTATED = """
def boost(x: Number) -> Number:
    return 2 * x

class Cell(sw.Swimmer):
    pace: float = 1.5
    home: Colony | None = None

    def velocity(self: Cell) -> Vector:
        return self.heading * boost(self.pace)
"""


@pytest.mark.slow
@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_annotations_may_name_what_is_not_defined_yet(header):
    scope = {"sw": sw, "__name__": "notebook"}
    exec(header + ANNOTATED, scope)
    model, swimmer = run_swimmers(scope["Cell"])
    assert model.compiled and swimmer.position.x == pytest.approx(3)


def test_misspelt_annotation_raises_input_error():
    with pytest.raises(sw.InputError, match=r"Cell\.pace is unknown: name 'flaot'"):

        class Cell(sw.Swimmer):
            pace: flaot = 1.5  # noqa: F821


class Prints(sw.Swimmer):
    def evolve(self, dt):
        print(self.time)


class UsesScipy(sw.Swimmer):
    def evolve(self, dt):
        self.speed = 1 + scipy.special.j0(0.0) - 1


class UsesNumpyRandom(sw.Swimmer):
    def evolve(self, dt):
        self.speed = 1 + 0 * np.random.normal()


class UsesRandom(sw.Swimmer):
    def evolve(self, dt):
        self.speed = 1 + 0 * random.random()


class UsesMesaRandom(sw.Swimmer):
    def evolve(self, dt):
        self.speed = 1 + 0 * self.random.random()


class CatchesException(sw.Swimmer):
    def evolve(self, dt):
        try:
            self.speed = 1 / self.diffusivity
        except ZeroDivisionError:
            self.speed = 1.0


class Undeclared(sw.Swimmer):
    def evolve(self, dt):
        self.memory = self.time


@pytest.mark.parametrize(
    ("cls", "fix"),
    [
        (Prints, "remove it"),
        (UsesScipy, "use math or NumPy"),
        (UsesNumpyRandom, "self.rng"),
        (UsesRandom, "self.rng"),
        (UsesMesaRandom, "self.rng"),
        (CatchesException, "test the condition with `if`"),
        (Undeclared, "memory: float = 0.0"),
    ],
)
def test_unsupported_code_runs_in_python_with_one_notice(cls, fix):
    with pytest.warns(sw.PythonModeWarning) as notices:
        model, swimmer = run_swimmers(cls)
    (text,) = [str(notice.message) for notice in notices]
    line = cls.evolve.__code__.co_firstlineno + (3 if cls is CatchesException else 1)
    assert f"test_user_subclasses.py, line {line}" in text
    assert fix in text
    assert not model.compiled
    assert swimmer.position.x == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("def act(self): pass", r"def act\(self, value\)"),
        ("def reward(self, state): return 1.0", r"def reward\(self\)"),
        ("def reward(self): self.height", "Add a `return`"),
        ("def reward(self):\n  if self.height > 0: return 1.0", "Add a `return`"),
        ("def turning(self): return 1.0", r"Vec\(0, 0, rate\)"),
        ("def velocity(self): return (1.0, 0.0)", "must return a Vec"),
        ("action = {'left': 1.0}", "Did you mean 'actions'"),
        ("state: int = 0", "hides a name that the framework uses"),
        ("arrived: bool = False", "hides a name that the framework uses"),
        ("_k = 1.0\n def start(self): self._k = 2.0", "belongs to the class"),
    ],
)
def test_invalid_subclass_raises_input_error(body, fix):
    scope = {"sw": sw, "__name__": "notebook"}
    with pytest.raises(sw.InputError, match=fix):
        exec(f"class Cell(sw.Swimmer):\n {body}", scope)
        model = sw.SwimModel(sw.Domain(1, 1), compile=False)
        scope["Cell"](model)
        model.step()


class Faulty(sw.Swimmer):
    """Fails from time 1 on, with the error that `fault` selects."""

    fault: int = 0
    level: float = 0.0
    actions = ("a", "b")
    sensor = sw.Sensor({"level": sw.Levels(0, 1)})

    def has_fault(self, fault):
        return self.fault == fault and self.time > 0.97

    def velocity(self):
        return sw.Vec(math.nan if self.has_fault(1) else 1.0, 0)

    def sense(self):
        self.level = 2.0 if self.has_fault(2) else math.nan if self.has_fault(3) else 0.0
        if self.has_fault(4):
            raise KeyError("mine")
        self.level += TABLE[5 if self.has_fault(5) else 0] * 0

    def reward(self):
        return math.inf if self.has_fault(6) else 0.0


class ConstantActionLearner(sw.Learner):
    action_index: int = 0

    def choose(self, state, rng):
        return self.action_index


@pytest.mark.parametrize("compile", ["1", "0"])
@pytest.mark.parametrize(
    ("fault", "action_index", "error", "text"),
    [
        (1, 0, sw.SimulationError, "At time 1, Faulty 2 has a position or heading that is not"),
        (2, 0, sw.SimulationError, "At time 1, Faulty 2 sensed .* {'level': 2.0}"),
        (3, 0, sw.SimulationError, "Faulty 2 sensed .* {'level': nan}"),
        (4, 0, KeyError, "mine"),
        (5, 0, IndexError, "bounds"),
        (6, 0, sw.SimulationError, "Faulty 2 got a reward that is not finite"),
        (0, 2, sw.SimulationError, "Faulty 1 chose action 2.* from 0 to 1"),
        (0, -1, sw.SimulationError, "chose action -1"),
    ],
)
def test_fault_raises_with_the_swimmer_and_time(
    monkeypatch, compile, fault, action_index, error, text
):
    monkeypatch.setenv("ABM_SWIM_PYTHON", compile)
    with pytest.raises(error, match=text):
        run_swimmers(
            Faulty,
            20,
            fault=[0, fault, 0],
            learner=ConstantActionLearner(action_index=action_index),
        )


def test_common_names_are_allowed_as_attributes():
    class Forager(sw.Swimmer):
        shares: float = 2.0
        parameters: tuple[float, ...] = (1.0, 3.0)
        communal: bool = True

        def velocity(self):
            return sw.Vec(self.shares * self.parameters[1] * self.communal, 0)

    model = sw.SwimModel(sw.Domain(10, 10), dt=0.5, rng=0)
    forager = Forager(model, position=(0, 0), shares=4)
    model.step()
    assert forager.position.x == pytest.approx(6)


class Counter(sw.Swimmer):
    count: int = 0
    stride: float = 2.0
    pitch: float = 0.0

    def sense(self):
        self.count += self.stride

    def turning(self):
        return self.normal * self.pitch + self.heading


@pytest.mark.parametrize("python", ["1", "0"])
def test_fractional_int_and_out_of_plane_turn_raise(monkeypatch, python):
    monkeypatch.setenv("ABM_SWIM_PYTHON", python)
    assert run_swimmers(Counter, 4)[1].count == 10  # whole floats, and rolling, are fine
    with pytest.raises(sw.SimulationError, match=r"Counter.count is an int.*`count: float`"):
        run_swimmers(Counter, stride=[1, 0.5, 1])
    with pytest.raises(sw.SimulationError, match=r"Counter 2 .* Vec\(0, 0, rate\)"):
        run_swimmers(Counter, pitch=[0, 0.5, 0])


def test_sensor_with_too_few_readings_raises_input_error():
    class IncompleteSensor(sw.Sensor):
        bins = {"x": [0.0], "y": [0.0]}

        def read(self, swimmer):
            return swimmer.position.x

    with pytest.raises(sw.InputError, match=r"IncompleteSensor.read\(\) returns 1 .* bins: x, y"):
        run_swimmers(sw.Swimmer, sensor=IncompleteSensor())
