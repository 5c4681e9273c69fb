"""The state of a whole model as JSON values and plain arrays, for checkpoints."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from abm_swim.engine.layout import iter_column_attributes
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.simulation import mesa_clock
from abm_swim.simulation.model import SwimModel

Arrays = dict[str, np.ndarray]


class ModelState:
    """Saves and restores a model relative to the state in which it was built.

    Arrays of the model may be whole measured fields, so they are saved only if they changed.
    """

    def __init__(self, model: SwimModel) -> None:
        model.prepare()
        self.model = model
        self._checksums = {
            p: _compute_checksum(v) for p, v in get_part_state(model).items() if v.ndim
        }

    def get_header(self) -> dict[str, object]:
        """Return the clocks and the random generators."""
        model = self.model
        return {
            "clock": [model._epoch, model._tick_count],
            "steps": model.steps,
            "next_id": model.agent_id_counter,
            "rng": model.rng.bit_generator.state,
            "random": model.random.getstate(),
        }

    def iter_arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield all declared values one at a time, as a copy of all would double the memory."""
        self.model.prepare()
        for path, values in get_part_state(self.model).items():
            if _compute_checksum(values) != self._checksums.get(path):
                yield f"model/{path}", values
        for index, population in enumerate(self.model.populations):
            for key, values in population.iter_state():
                yield f"swimmers{index}/{key}", values

    def load(self, header: Mapping[str, Any], arrays: Arrays, strict: bool) -> None:
        """Restore the model.

        Args:
            header: A result of `get_header`.
            arrays: The results of `iter_arrays`.
            strict: With False, values that `arrays` lacks stay as they were built.

        Raises:
            ValueError: The state belongs to another model.
        """
        model, values = self.model, select_prefix("model", arrays)
        missing = get_part_state(model).keys() - self._checksums.keys() - values.keys()
        if missing and strict:
            raise ValueError(f"it lacks the model's {', '.join(sorted(missing))}")
        set_part_state(model, values)
        model.protocol = model.protocol  # invalidates the packed values
        model.prepare()
        model.ticks_per_step = round(model.dt / model._dt)
        model._epoch, model._tick_count = header["clock"]
        mesa_clock.skip_steps(model, header.get("steps", 0) - model.steps)
        model.rng.bit_generator.state = header["rng"]
        version, words, next_gaussian = header["random"]
        model.random.setstate((version, tuple(words), next_gaussian))
        for index, population in enumerate(model.populations):
            population.load_state_dict(select_prefix(f"swimmers{index}", arrays), strict)
        if model._has_lifecycle and "next_id" in header:
            model.agent_id_counter = header["next_id"]
            for agents in (model.agents, *model.agents_by_type.values()):
                agents.sort("unique_id", ascending=True, inplace=True)


def select_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the entries whose keys start with `prefix` and a slash, without that start."""
    return {k.partition("/")[2]: v for k, v in arrays.items() if k.startswith(f"{prefix}/")}


def get_part_state(part: Part) -> Arrays:
    """Return the declared values of an unbound part and of the parts inside it."""
    attributes = iter_column_attributes(part)
    return {path: np.asarray(vars(owner)[name]) for path, owner, name in attributes}


def set_part_state(part: Part, values: Arrays) -> None:
    """Restore a result of `get_part_state`, without validation."""
    owners = {path: (owner, name) for path, owner, name in iter_column_attributes(part)}
    for path, value in values.items():
        owner, name = owners[path]
        kind, current = owner._attributes()[name].kind, vars(owner)[name]
        if kind == "array" and current.shape == value.shape:
            current[...] = value  # other objects may refer to the same array
        elif kind == "array":
            vars(owner)[name] = np.array(value)
        elif value.ndim:
            vars(owner)[name] = Vec(*value.tolist()) if kind == "vec" else tuple(value.tolist())
        else:
            vars(owner)[name] = value.item()


def _compute_checksum(array: np.ndarray) -> tuple[tuple[int, ...], int]:
    return array.shape, zlib.crc32(np.ascontiguousarray(array).data)
