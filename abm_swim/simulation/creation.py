"""Validation of new swimmers, and their registration in a population."""

import copy
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, override

import numpy as np
from mesa.agentset import AgentSet

from abm_swim.engine.labels import encode_label
from abm_swim.engine.lanes import as_tuple, make_attribute_reader
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.learners.base import Learner
from abm_swim.learners.fixed import FixedPolicy, RandomPolicy
from abm_swim.learners.neural import NeuralPolicy
from abm_swim.learners.qlearner import QLearner
from abm_swim.sensors.sensor import Sensor
from abm_swim.sensors.settings import apply_sensor_settings
from abm_swim.simulation.actions import Actions, build_actions
from abm_swim.simulation.chemicals.accounts import build_accounts
from abm_swim.simulation.faults import validate_swimmer
from abm_swim.simulation.interactions.interactor import STORED_NAMES
from abm_swim.simulation.interactions.snapshot import get_accumulator_reset
from abm_swim.simulation.limits import AGENT_BYTES, validate_swimmer_count
from abm_swim.simulation.population import Population
from abm_swim.simulation.step_kernel import RECORDED_ATTRIBUTES
from abm_swim.support.limits import require_memory, require_number

if TYPE_CHECKING:
    from abm_swim.simulation.model import SwimModel
    from abm_swim.simulation.swimmer import Swimmer

START_ATTRIBUTES = {"position": "start_position", "heading": "start_heading"}


class SwimmerSet(AgentSet):
    """The result of `create_agents`. It counts its changes, so that its rows can be cached."""

    version = 0

    @override
    def add(self, agent: Swimmer) -> None:
        self.version += 1
        super().add(agent)

    @override
    def discard(self, agent: Swimmer) -> None:
        self.version += 1
        super().discard(agent)

    @override
    def remove(self, agent: Swimmer) -> None:
        self.version += 1
        super().remove(agent)


def create_swimmers(
    cls: type[Swimmer],
    model: SwimModel,
    n: int,
    args: Sequence[Any],
    values: dict[str, Any],
    has_default_init: bool,
) -> list[Swimmer]:
    """Create `n` swimmers; in bulk if the class has no constructor of its own."""
    require_number("The number of swimmers", n, integer=True, ge=0)
    validate_swimmer_count(n + len(getattr(model, "agents", ())))
    args = [_drop_labels(arg) for arg in args]
    values = {name: _drop_labels(value) for name, value in values.items()}
    varying = {
        name: value for name, value in values.items() if _has_value_per_swimmer(cls, name, value, n)
    }
    common = {name: value for name, value in values.items() if name not in varying}
    kinds = {_get_kind(cls, name) for name in varying}
    if n and has_default_init and not args and kinds <= {"float", "int", "bool", "vec"}:
        _require_swimmer_memory(n, 0)
        return register_swimmers(model, [object.__new__(cls) for _ in range(n)], common, varying)
    _require_swimmer_memory(n, 1000)
    own_values = [{name: value[i] for name, value in varying.items()} for i in range(n)]
    split = [arg if _has_length(arg, n) else [arg] * n for arg in args]
    return [cls(model, *[arg[i] for arg in split], **common, **own_values[i]) for i in range(n)]


def _drop_labels(value: object) -> object:
    """Convert a pandas or xarray object to an array, so that it is indexed by position."""
    return value.to_numpy() if hasattr(value, "to_numpy") else value


def _get_stored_name(cls: type[Swimmer], name: str) -> str:
    is_redeclared = name in STORED_NAMES and name in cls._declared
    return name if is_redeclared else (START_ATTRIBUTES | STORED_NAMES).get(name, name)


def _get_kind(cls: type[Swimmer], name: str) -> str:
    attribute = cls._declared.get(_get_stored_name(cls, name))
    return attribute.kind if attribute else "object"


def _has_length(value: Any, n: int) -> bool:
    return (isinstance(value, list | tuple) or np.ndim(value) > 0) and len(value) == n


def _has_value_per_swimmer(cls: type[Swimmer], name: str, value: Any, n: int) -> bool:
    """Return whether `value` has one entry for each swimmer. A single vector never does."""
    kind = _get_kind(cls, name)
    if kind in ("float", "int", "bool", "vec"):
        is_sequence = np.asarray(value, dtype=object).ndim > (kind == "vec")
        if is_sequence and len(value) != n:
            raise InputError(f"{name} has {len(value)} values, but there are {n} swimmers.")
        return is_sequence
    return kind in ("part", "object") and name != "actions" and _has_length(value, n)


def _require_swimmer_memory(count: int, row_bytes: int) -> None:
    size = count * (row_bytes + AGENT_BYTES)
    require_memory(
        size, f"{count:,} swimmers", "Use fewer, or give them a smaller or shared table."
    )


def register_swimmers(
    model: SwimModel, swimmers: list[Swimmer], values: dict[str, Any], varying: dict[str, Any]
) -> list[Swimmer]:
    """Initialise and register instances of one class. An invalid value changes nothing."""
    if not hasattr(model, "populations"):
        raise InputError(f"A swimmer's first argument must be a SwimModel, but is {model!r}.")
    validate_swimmer_count(len(swimmers) + len(model.agents))
    cls = type(swimmers[0])
    values, varying = (
        {_get_stored_name(cls, n): v for n, v in d.items()} for d in (values, varying)
    )
    firsts = {name: next(iter(value)) for name, value in varying.items()}
    prototype = _build_prototype(model, swimmers[0], values | firsts)
    columns = {
        name: prototype._declared[name].validate_column(prototype, _to_array(value))
        for name, value in varying.items()
    }
    for row in zip(*[column.tolist() for column in columns.values()], strict=True):
        prototype.__dict__.update(zip(columns, [Vec(*v) if type(v) is list else v for v in row]))  # noqa: B905
        validate_swimmer(prototype)

    learner = values.get("learner", prototype._declared["learner"].default)
    population = Population(model, prototype, learner)
    population = next((p for p in model.populations if p.matches(population)), population)
    _require_swimmer_memory(len(swimmers), population.bytes_per_row)
    if population not in model.populations:
        model.populations.append(population)
    population.add(swimmers, prototype, columns, [*values, *varying])
    return swimmers


def _to_array(values: Sequence[object] | np.ndarray) -> np.ndarray:
    """Return `values` as an array, which has type `object` unless all are numbers."""
    array = np.asarray(values)
    if array.dtype == object:
        array = np.array(array.tolist())
    return array if array.dtype.kind in "biuf" else np.asarray(values, dtype=object)


def _build_prototype(model: SwimModel, first: Swimmer, values: dict[str, Any]) -> Swimmer:
    """Build an unbound swimmer from which the rows of new swimmers are filled."""
    cls, name = type(first), type(first).__name__
    prototype = object.__new__(cls)
    prototype.__dict__.update(vars(first), model=model, dims=model.domain.dims)
    for own in {"dims", "rng", "episode", "time", "state", "action"} & values.keys():
        raise InputError(f"{name}.{own} is set by the model, not in the constructor.")
    for key, value in values.items():
        if isinstance(value, Part) and value._store is not None:
            raise InputError(
                f"This {key} belongs to an existing swimmer. Pass a new one; to reuse what was "
                "learnt, FixedPolicy(swimmer.learner.policy())."
            )
    parts = {key: copy.deepcopy(v) for key, v in values.items() if isinstance(v, Part)}
    Part.__init__(prototype, **values | parts)
    for link in cls._links():
        prototype.__dict__[link.name] = model.fields.get(link.name)

    prototype._chemical_accounts = build_accounts(model._chemicals.count_fields())
    prototype.group = str(prototype.group or name)
    prototype._group_code = encode_label(prototype.group)
    prototype.__dict__["_reset_accumulators"] = get_accumulator_reset(prototype)
    prototype._actions = actions = build_actions(name, prototype.actions, prototype.dims)
    prototype.sensor = sensor = prototype.sensor or prototype.default_sensor()
    learner = prototype.learner or _build_default_learner(sensor, actions)
    prototype.learner = learner = learner._attach(sensor, actions.space)
    vars(actions)["is_only_choice"] = len(actions.names) == 1 and type(learner) in (
        RandomPolicy,
        FixedPolicy,
    )
    learner.states, learner.actions = sensor.states, actions.names
    states = math.prod(map(len, sensor.states.values()))
    require_memory(8 * states * len(actions.names), "One Q-table", "Use fewer bins.")
    learner.prepare(states, len(actions.names))
    if (policy := learner._get_loaded_policy()) is not None:
        apply_sensor_settings(sensor, policy.sensor_settings)
    prototype._read_recorded_attributes = make_attribute_reader(  # type: ignore[misc]
        (*RECORDED_ATTRIBUTES, *cls.signals)
    )
    validate_swimmer(prototype)
    for quantity in (*cls.signals, *(sensor.states if sensor._read else ())):
        _validate_quantity(prototype, quantity)
    _validate_readings(prototype)
    for hook, example in (("velocity", "Vec(u, v)"), ("turning", "Vec(0, 0, rate)")):
        if not isinstance(result := _probe(prototype, operator.methodcaller(hook), Vec()), Vec):
            raise InputError(f"{name}.{hook}() gave {result!r}, but must return a Vec: {example}.")
    return prototype


def _build_default_learner(sensor: Sensor, actions: Actions) -> Learner:
    if not (sensor.states and (actions.is_continuous or len(actions.names) > 1)):
        return RandomPolicy()
    needs_network = actions.is_continuous or sensor._unbinned_quantities or sensor.history_length
    return NeuralPolicy() if needs_network else QLearner()


def _probe(prototype: Swimmer, read: Callable[[Any], Any], fallback: Any) -> Any:
    try:
        return read(copy.copy(prototype))
    except Exception:  # it may need start() to have run; if not, the run will raise it again
        return fallback


def _validate_readings(prototype: Swimmer) -> None:
    sensor, names = prototype.sensor, list(prototype.sensor.states)
    read = _probe(prototype, lambda swimmer: as_tuple(copy.deepcopy(sensor).read(swimmer)), names)
    if len(read) != len(names):
        raise InputError(
            f"{type(sensor).__name__}.read() returns {len(read)} value(s), but must return a tuple "
            f"with a number for each of its bins: {', '.join(names) or 'it has none'}."
        )


def _validate_quantity(prototype: Swimmer, path: str) -> None:
    cls, first = type(prototype), path.partition(".")[0]
    if not hasattr(cls, first):
        readable = [n for n in dir(cls) if isinstance(getattr(cls, n), property) and n[0] != "_"]
        raise make_unknown_name_error(
            f"quantity of {cls.__name__}", first, [*cls._parameters(), *readable]
        )
    value = _probe(prototype, operator.attrgetter(path), 0.0)
    if isinstance(value, Vec) or callable(value):
        fix = f"Name a component, like '{path}.z'" if isinstance(value, Vec) else "Add @property"
        raise InputError(
            f"{cls.__name__}.{path} is sensed or recorded, but is not a number. {fix}."
        )
