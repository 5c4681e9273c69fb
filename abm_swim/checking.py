"""Checks that users' classes compile, agree with Python, stay in range and are reproducible."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, override

import numpy as np

from abm_swim.engine.lanes import as_tuple
from abm_swim.engine.layout import Layout
from abm_swim.engine.part import Part
from abm_swim.errors import InputError, PythonModeWarning
from abm_swim.experiments.scenario import Scenario, load_file
from abm_swim.fields.base import Field, Flow
from abm_swim.fields.stimuli import PointSource
from abm_swim.geometry.domain import Domain
from abm_swim.learners.base import Learner
from abm_swim.sensors.sensor import Sensor
from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.support.usercode import format_error
from abm_swim.swimmers.gyrotactic import GyrotacticSwimmer

CHECKED_CLASSES = (Swimmer, Sensor, Learner, Field)
STEP_COUNT = 100
SAMPLE_SIZE = 4  # swimmers of each kind that also run in Python
INTERACTING_SAMPLE_SIZE = 12
LOOPS = {
    "integrate_substep": "motion",
    "take_reading": "sensing and rewards",
    "plan_substeps": "actions",
}


@dataclass
class Report:
    """The findings of `check`. It is true if nothing failed, so `assert sw.check(...)` works."""

    lines: list[tuple[str, str]] = field(default_factory=list)

    def add(self, passed: bool | None, text: str) -> None:
        """Add a finding; None is neither a pass nor a failure."""
        self.lines.append(({True: "ok", False: "FAIL", None: "note"}[passed], text))

    def __bool__(self) -> bool:
        return all(verdict != "FAIL" for verdict, _ in self.lines)

    def __repr__(self) -> str:
        return "\n".join(
            f"  {verdict:5}{text}" if verdict else text for verdict, text in self.lines
        )


def check(subject: str | Path | type | Callable[[], SwimModel]) -> Report:
    """Check that classes compile, agree with Python, stay in range and repeat from a seed.

    Args:
        subject: A `.py` file, a class, or a function that builds a model with a fixed seed. A
            file's `build` is used if it has one, and its other classes are tried in small models.

    Returns:
        The report, which is true if nothing failed.

    Raises:
        InputError: `subject` is none of these.
    """
    is_other_class = isinstance(subject, type) and not issubclass(subject, CHECKED_CLASSES)
    if is_other_class or not (callable(subject) or isinstance(subject, str | Path)):
        raise InputError(
            f"subject is {subject!r:.80}, but must be a .py file, a function that builds a model, "
            "or a subclass of Swimmer, Sensor, Learner or Field."
        )
    report, checked_classes = Report(), set[type]()
    with warnings.catch_warnings(action="ignore", category=PythonModeWarning):
        for name, build in _iter_builders(subject, checked_classes):
            with _report_errors(report, f"{name} could not be checked"):
                _check_model(build, report, checked_classes)
    return report


def _iter_builders(
    subject: str | Path | type | Callable[[], SwimModel], checked_classes: set[type]
) -> Iterator[tuple[str, Callable[[], SwimModel]]]:
    if not isinstance(subject, str | Path):
        build = partial(_build_test_model, subject, []) if isinstance(subject, type) else subject
        yield getattr(subject, "__name__", "The model"), build
        return
    module = load_file(Path(subject))
    classes = _list_own_classes(module)
    if hasattr(module, "build"):
        scenario = Scenario(str(subject), module)
        yield "build()", lambda: scenario.build(scenario.parameters())
    elif not classes:
        raise InputError(f"{subject} defines no swimmer, sensor, field, learner or build().")
    for cls in classes:
        if cls not in checked_classes and not any(
            other is not cls and issubclass(other, cls) for other in classes
        ):
            yield cls.__name__, partial(_build_test_model, cls, classes)


def _list_own_classes(module: ModuleType) -> list[type]:
    classes = [
        c for _, c in inspect.getmembers(module, inspect.isclass) if c.__module__ == module.__name__
    ]
    return [c for kind in CHECKED_CLASSES for c in classes if issubclass(c, kind)]


def _build_test_model(cls: type, others: list[type]) -> SwimModel:
    """Return a small model that uses `cls`."""
    swimmer: Any = cls if issubclass(cls, Swimmer) else GyrotacticSwimmer
    if issubclass(cls, Sensor):
        swimmer = next((other for other in others if issubclass(other, Swimmer)), swimmer)
    fields: dict[str, Field] = {}
    if issubclass(cls, Field):
        fields, swimmer = {"field": cls()}, Swimmer if issubclass(cls, Flow) else FieldSampler
    for link in (link for link in swimmer._links() if link.name not in fields):
        candidates = (c for c in [*others, PointSource] if issubclass(c, link.expected))
        fields[link.name] = next(candidates, link.expected)()
    dims = max([2, *[field.dims or 2 for field in fields.values()]])
    model = SwimModel(Domain(*[10] * dims), fields, rng=0)
    parts = {
        n: cls() for n, kind in (("sensor", Sensor), ("learner", Learner)) if issubclass(cls, kind)
    }
    swimmer.create_agents(model, SAMPLE_SIZE, **parts)
    return model


class FieldSampler(Swimmer):
    """Reads the field that is being checked."""

    field: Field
    sampled_value: float = 0.0

    @override
    def sense(self) -> None:
        self.sampled_value = as_tuple(self.sample(self.field))[0]


@contextlib.contextmanager
def _report_errors(report: Report, context: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report.add(False, f"{context}: {format_error(error)}")


def _check_model(
    build: Callable[[], SwimModel], report: Report, checked_classes: set[type]
) -> None:
    model = build()
    model.compile = True
    model.prepare()
    checked_classes |= _collect_classes(model._layout)
    for population in model.populations:
        checked_classes |= _collect_classes(population.layout)
        prototype = population.prototype
        parts = ", ".join(type(part).__name__ for part in (prototype.sensor, prototype.learner))
        report.lines.append(("", f"{type(prototype).__name__} ({parts}), group {population.group}"))
        _check_kernel(population, report)
    report.lines.append(("", f"The model, for {STEP_COUNT} steps"))
    with _report_errors(report, "the run stopped"):
        first = _get_final_state(build)
        report.add(True, "states, actions and rewards stay in range")
        differing = _find_differences(first, _get_final_state(build), 0)
        fix = "pass the model a seed, draw only from self.rng, and keep state in attributes"
        report.add(
            not differing, f"a seed does not repeat: {fix}" if differing else "a seed repeats"
        )


def _collect_classes(layout: Layout) -> set[type[Part]]:
    inner = [
        _collect_classes(slot.content) for slot in layout.slots.values() if slot.kind == "part"
    ]
    return {layout.cls}.union(*inner)


def _check_kernel(population: Population, report: Report) -> None:
    compilation, model = population.compilation, population.model
    if not (kernel := population.get_kernel()):
        report.add(
            None if compilation.overrides_step else False,
            f"not compiled: {compilation.fallback_reason}",
        )
        return
    report.add(True, "compiles")
    loops = LOOPS | ({"interact_with_candidate": "interactions"} if model._has_pairs else {})
    scalar = " and ".join(text for loop, text in loops.items() if not kernel.vectorised(loop))
    cause = "a loop, a raise, an array index or a call into the C library keeps it scalar"
    report.add(
        None if scalar else True, f"not vectorised in {scalar}: {cause}" if scalar else "vectorised"
    )
    with _report_errors(report, "the comparison with Python stopped"):
        difference = _compare_with_python(population)
        report.add(not difference, difference or "Python and compiled steps agree")
    model.compile = True


def _compare_with_python(population: Population) -> str:
    """Step clones in both modes from equal states. Describe the first difference, if any."""
    model, samples = population.model, _select_sample(population)
    compiled, python = ([p.clone(rows) for p, rows in samples] for _ in range(2))
    for step in range(1, STEP_COUNT + 1):
        for source, target in zip(compiled, python, strict=True):
            target.load_state_dict(source.state_dict())
        for model.compile, clones in ((False, python), (True, compiled)):
            with model.scheduler.use_clones(*clones):
                model.scheduler.run_step()
        if paths := _find_differences(python[0].state_dict(), compiled[0].state_dict(), 1e-6):
            return f"Python and compiled differ at step {step}, in {paths[0]}"
    return ""


def _select_sample(population: Population) -> RowSelection:
    """Select a few swimmers. If they interact, select close ones from every population."""
    model = population.model
    if not model._has_pairs:
        return [(population, population.rows[:SAMPLE_SIZE])]
    center = population.get_values("position", population.rows[:1])
    samples = []
    for other in sorted(model.populations, key=lambda p: p is not population):
        distances = np.linalg.norm(other.get_values("position", other.rows) - center, axis=1)
        samples.append((other, other.rows[np.argsort(distances)[:INTERACTING_SAMPLE_SIZE]]))
    return samples


def _get_final_state(build: Callable[[], SwimModel]) -> dict[str, np.ndarray]:
    model = build()
    for _ in range(STEP_COUNT):
        model.step()
    stores = (population.state_dict() for population in model.populations)
    return {
        f"{i}.{path}": array for i, arrays in enumerate(stores) for path, array in arrays.items()
    }


def _find_differences(
    a: dict[str, np.ndarray], b: dict[str, np.ndarray], tolerance: float
) -> list[str]:
    def is_close(x: np.ndarray, y: np.ndarray) -> bool:
        scale = tolerance * np.abs(x[np.isfinite(x)]).max(initial=1e-6) if x.dtype == float else 0
        return x.shape == y.shape and np.allclose(x, y, rtol=0, atol=scale, equal_nan=True)

    return [path for path in a if path not in b or not is_close(a[path], b[path])]
