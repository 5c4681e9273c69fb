"""Detection of changes to state that a checkpoint would miss."""

import functools
import hashlib
import random
import sys
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import mesa
import numpy as np

from abm_swim.engine.attribute import COLUMN_KINDS
from abm_swim.engine.part import Part
from abm_swim.experiments.study import Study
from abm_swim.geometry.domain import Periodic
from abm_swim.simulation.mesa_clock import list_pending_events
from abm_swim.simulation.model import SwimModel
from abm_swim.support.usercode import is_framework_module, is_library_module

BINDING_ATTRIBUTES = {
    "_store",
    "_layout",
    "_row",
    "_base",
    "_path",
    "_population",
    "model",
    "space",
}
SAVED_KINDS = {*COLUMN_KINDS, "link"}
CLASS_CACHES = {"_settable", "_declared", "_abc_impl"}


def can_change_undeclared_state(study: Study) -> bool:
    """Return whether any user code runs in Python. Kernels can change only declared state."""
    model = study.model
    has_user_phase = not all(is_framework_module(type(p).__module__) for p in study.phases.values())
    return has_user_phase or model.scheduler.is_stepwise or bool(list_pending_events(model))


def hash_undeclared_state(study: Study) -> object:
    """Return a value that changes, within this process, with any state that checkpoints lack.

    That is: the set of agents, plain Mesa agents, scheduled events, undeclared attributes, the
    variables of the user's modules, classes and closures, and the global random generators.
    """
    model = study.model
    model_attributes = {
        name: value
        for name, value in _get_undeclared_attributes(model).items()
        if name not in _list_framework_attributes()
    }
    generator_states = random.getstate(), np.random.get_state()
    roots = (
        model_attributes,
        type(model),
        model.domain,
        model.fields,
        model.target,
        list_pending_events(model),
    )
    hasher = _Hasher(model)
    try:
        digests = [
            hasher.hash_value((roots, study.scenario.module, study.phases, generator_states)),
            *map(hasher.hash_agent, model.agents),
            *hasher.iter_object_digests(),
        ]
    except Exception:  # an object that cannot be inspected may have changed
        return object()
    population_ids = [id(population) for population in model.populations]
    return hashlib.sha256(b"".join(digests)).digest(), population_ids


@functools.cache
def _list_framework_attributes() -> set[str]:
    """Return the names of the attributes that every model has."""
    model = SwimModel(Periodic(1, 1))
    model.advance(0)
    return set(vars(model))


def _get_undeclared_attributes(owner: Any) -> dict[str, Any]:
    declared = owner._attributes() if isinstance(owner, Part) else {}
    saved = {name for name, attribute in declared.items() if attribute.kind in SAVED_KINDS}
    attributes = vars(owner)
    return {k: attributes[k] for k in sorted(attributes.keys() - saved - BINDING_ATTRIBUTES)}


class _Hasher:
    """Hashes values. It defers the objects that they refer to, so each is hashed only once."""

    def __init__(self, model: SwimModel) -> None:
        self._model = model
        self._objects: list[object] = []  # which also keeps their ids from being reused
        self._object_indices: dict[int, int] = {}
        self._attribute_digests: dict[int, bytes] = {}  # by id, as agents share most values

    def hash_value(self, value: object) -> bytes:
        digest = hashlib.sha256()
        for primitive in self._iter_primitive_values(value):
            digest.update(primitive if isinstance(primitive, bytes) else f"{primitive!r},".encode())
        return digest.digest()

    def hash_agent(self, agent: mesa.Agent) -> bytes:
        attributes, digests = _get_undeclared_attributes(agent), self._attribute_digests
        digest = hashlib.sha256(repr((agent.unique_id, *attributes)).encode())
        for value in (type(agent), *attributes.values()):
            if id(value) not in digests:
                digests[id(value)] = self.hash_value(value)
            digest.update(digests[id(value)])
        return digest.digest()

    def iter_object_digests(self) -> Iterator[bytes]:
        for value in self._objects:  # the list grows meanwhile
            yield self.hash_value(_get_contents(value))

    def _iter_primitive_values(self, value: Any) -> Iterator[Any]:
        model = self._model
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            yield value
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (value.shape, value.tobytes())
        elif value is model or value is model.rng or value is model.random:
            yield "saved"
        elif isinstance(value, mesa.Agent):
            yield vars(value).get("unique_id")
        elif isinstance(value, Part) and not value._is_model_level:  # copied on a swimmer's use
            yield from self._iter_primitive_values((type(value), _get_undeclared_attributes(value)))
        elif isinstance(value, dict | list | tuple) and type(value).__module__ == "builtins":
            yield len(value)
            for item in value.items() if isinstance(value, dict) else value:
                yield from self._iter_primitive_values(item)
        elif isinstance(value, tuple):
            yield from self._iter_primitive_values(tuple(value))
        else:
            index = self._object_indices.setdefault(id(value), len(self._objects))
            if index == len(self._objects):
                self._objects.append(value)
            yield ("object", index)


def _get_contents(value: Any) -> Any:
    """Return the state of an object. Library code is assumed to have none."""
    if isinstance(value, ModuleType | type | FunctionType):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if is_library_module(module or "builtins") or hasattr(value, "model_fields"):
            return id(value)
        members = {k: v for k, v in vars(value).items() if k[:2] != "__" and k not in CLASS_CACHES}
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return members, cells, value.__defaults__, value.__kwdefaults__, sys.modules.get(module)
        return members, getattr(value, "__bases__", ())
    if isinstance(value, property | classmethod | staticmethod | MethodType):
        return [getattr(value, name, None) for name in ("fget", "__func__", "__self__")]
    if isinstance(value, Part):
        return type(value), _get_undeclared_attributes(value)
    if type(value).__module__.startswith(
        ("abm_swim.engine", "abm_swim.simulation.space", "typing")
    ):
        return None
    if isinstance(reduced := value.__reduce_ex__(4), str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
