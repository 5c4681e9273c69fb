"""Collection of frames into a dataset of tracks, also while swimmers are born and removed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.results import chemicals, datasets
from abm_swim.results.netcdf import load
from abm_swim.results.streaming import MemoryWriter, NetcdfWriter, require_disk
from abm_swim.simulation.frames import Frames
from abm_swim.simulation.groups import RowSelection, select_rows
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import EPISODE_TOTALS, Population
from abm_swim.support.files import write_atomically
from abm_swim.support.limits import require_memory

COPY_BYTES = 4 * 2**20  # that are read at a time when newborn swimmers are merged in


class TrackRecorder:
    """Writes frames to memory or to a file. All of its state is in `memo`, so it can be resumed.

    The initial swimmers have preallocated columns. The number of swimmers born later is unknown,
    so their samples are appended to tables, and get columns when the recording is finished.

    Args:
        model: The model that is recorded.
        memo: The progress of the phase.
        limit: Record only the first this many swimmers of each group, and no newborn ones.
        times: The time of each frame.
        chemical_times: The time of each frame of the chemicals; None records none.
        attrs: The attributes of the result.
        path: The file to stream to; None keeps the frames in memory.
        is_new: Whether the recording starts now, rather than being resumed.
    """

    def __init__(
        self,
        model: SwimModel,
        memo: dict[str, np.ndarray],
        limit: int | None,
        times: np.ndarray,
        chemical_times: np.ndarray | None,
        attrs: Mapping[str, object],
        path: Path | None,
        is_new: bool,
    ) -> None:
        self.model, self.memo, self.limit, self.attrs, self.path = model, memo, limit, attrs, path
        self._frame_count, self._chemical_times = len(times), chemical_times
        self._axes: dict[str, object] = {
            "time": times,
            "axis": np.array(list("xyz"[: model.domain.dims])),
        }
        if "swimmers" not in memo:
            memo["swimmers"] = datasets.identify_swimmers(model, select_rows(model, limit))
            memo["initial_count"] = np.array(len(memo["swimmers"]))
        self._initial_count = int(memo["initial_count"])
        self._variables = datasets.define_track_variables(model)
        self._chemicals = {} if chemical_times is None else self._define_chemicals(chemical_times)
        self._writer = self._open_writer(self._initial_count, memo, path, is_new)
        self._selection: RowSelection = []
        self._columns = np.arange(0)  # of the selected swimmers in the result
        self._membership_version = -1

    def __enter__(self) -> Self:
        self.model.on_remove = self._save_totals
        self.model._chemicals.before_advance = self._write_chemicals
        return self

    def __exit__(self, *_: object) -> None:
        self.model.on_remove = self.model._chemicals.before_advance = None

    def _define_chemicals(self, times: np.ndarray) -> dict[str, chemicals.RecordedChemical]:
        recorded = chemicals.find_recorded_chemicals(self.model)
        coordinates = chemicals.build_coordinates(self.model, times)
        if conflicts := self._variables.keys() & {*recorded, *coordinates}:
            raise InputError(
                f"A recording of the chemicals has a variable {min(conflicts)!r}, so a signal "
                "cannot have that name. Rename the signal or the chemical."
            )
        self._axes |= coordinates
        for name, (field, dims) in recorded.items():
            self._variables[name] = datasets.Variable(dims, float, {"units": field.unit})
        return recorded

    def _write_chemicals(self, time: float) -> None:
        """Store the current concentrations if a frame of them is due at `time`."""
        if (times := self._chemical_times) is None:
            return
        tolerance = 0.25 * self.model._dt
        index = int(np.searchsorted(times, time - tolerance))
        if index < len(times) and times[index] < time + tolerance:
            frames = {name: field.values[None] for name, (field, _) in self._chemicals.items()}
            self._writer.write(index, frames)

    def _open_writer(
        self, count: int, memo: dict[str, np.ndarray], path: Path | None, is_new: bool
    ) -> MemoryWriter | NetcdfWriter:
        labels = datasets.build_labels(self.model, self.memo["swimmers"][:count])
        labels = datasets.build_dataset(labels, {}, **self._axes).assign_attrs(self.attrs)
        if path is None:
            return MemoryWriter(memo, labels, self._variables, is_new)
        return NetcdfWriter(path, labels, self._variables, is_new)

    @property
    def bytes_per_frame(self) -> int:
        """The approximate size of one frame of the current swimmers."""
        count = len(self._columns) or self._initial_count or 1
        return 2 * datasets.count_sample_bytes(self.model) * count

    def select(self) -> RowSelection:
        """Return the swimmers that the next frame records."""
        if self._membership_version != self.model.membership_version:
            self._membership_version = self.model.membership_version
            found = [(p, *self._find_columns(p, rows)) for p, rows in select_rows(self.model)]
            self._selection = [(population, rows) for population, rows, _ in found if len(rows)]
            self._columns = np.concatenate([np.arange(0), *[columns for _, _, columns in found]])
        return self._selection

    def _find_columns(
        self, population: Population, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return those of `rows` that are recorded, and their columns. New swimmers get one."""
        known, ids = self.memo["swimmers"], population.get_ids(rows)
        order = np.argsort(known[:, 0], kind="stable")
        columns = order[np.searchsorted(known[:, 0], ids, sorter=order).clip(max=len(known) - 1)]
        is_new = known[columns, 0] != ids
        if self.limit is not None or not is_new.any():
            return rows[~is_new], columns[~is_new]
        columns[is_new] = len(known) + np.arange(is_new.sum())
        newborn = datasets.identify_swimmers(self.model, [(population, rows[is_new])])
        self.memo["swimmers"] = np.concatenate([known, newborn])
        self._require_space()
        return rows, columns

    def _require_space(self) -> None:
        count, frame_count = len(self.memo["swimmers"]), self._frame_count
        byte_count = count * frame_count * datasets.count_sample_bytes(self.model)
        subject = f"A recording of {frame_count:,} frames of the {count:,} swimmers born so far"
        if self.path:
            require_disk(byte_count, subject, self.path)
        else:
            require_memory(byte_count, subject, "Record less often, or pass to='tracks.nc'.")

    def _append(self, table: str, values: Mapping[str, np.ndarray]) -> None:
        """Append rows to a table in `memo`, whose capacity doubles when it is full."""
        start = int(self.memo.get(table, 0))
        for name, array in values.items():
            column = self.memo.get(key := f"{table}.{name}", array[:0])
            if len(column) < (end := start + len(array)):
                self.memo[key] = column = np.resize(column, (2 * end, *array.shape[1:]))
            column[start:end] = array
        self.memo[table] = np.array(end)

    def _read(self, table: str, name: str) -> np.ndarray:
        return self.memo.get(f"{table}.{name}", np.arange(0))[: int(self.memo.get(table, 0))]

    def _save_totals(self, population: Population, rows: np.ndarray) -> None:
        rows, columns = self._find_columns(population, rows)
        self._append("totals", {"column": columns} | population.get_totals(rows))

    def write(self, first_frame: int, frames: Frames) -> None:
        """Store `frames`, which were taken of the latest `select()`, from index `first_frame`."""
        columns, count = self._columns, self._initial_count
        values = datasets.unpack_frames(frames, self.model.domain.dims) if len(columns) else {}
        complete = len(columns) == count and (columns == np.arange(count)).all()
        if complete and all(
            "time" not in v.dims or n in values for n, v in self._variables.items()
        ):
            return self._writer.write(first_frame, values)
        is_initial, samples = columns < count, {}
        for name in self._list_frame_variables():
            block, array = self._allocate(name, frames.count, count), values.get(name)
            array = self._allocate(name, frames.count, len(columns)) if array is None else array
            block[:, columns[is_initial]] = array[:, is_initial]
            self._writer.write(first_frame, {name: block})
            samples[f"value.{name}"] = array[:, ~is_initial].reshape(-1, *array.shape[2:])
        indices = np.meshgrid(columns[~is_initial], first_frame + np.arange(frames.count))
        self._append(
            "newborn", samples | {"column": indices[0].ravel(), "frame": indices[1].ravel()}
        )

    def _list_frame_variables(self) -> list[str]:
        return [name for name, variable in self._variables.items() if "time" in variable.dims]

    def _allocate(self, name: str, frame_count: int, swimmer_count: int) -> np.ndarray:
        variable = self._variables[name]
        shape = (frame_count, swimmer_count, self.model.domain.dims)[: len(variable.dims)]
        return np.full(shape, variable.missing_value, variable.dtype)

    def finish(self) -> xr.Dataset:
        """Add the episode totals, and return the result."""
        self._write_chemicals(self.model.clock)
        selection = self.select()
        totals = {name: np.full(len(self.memo["swimmers"]), np.nan) for name in EPISODE_TOTALS}
        current = [population.get_totals(rows) for population, rows in selection]
        for name, values in totals.items():
            values[self._read("totals", "column")] = self._read("totals", name)
            values[self._columns] = np.concatenate([[], *[each[name] for each in current]])
        if len(self.memo["swimmers"]) == self._initial_count:
            self._writer.write(0, totals)
            return self._writer.finish()
        if self.path is None:
            return self._merge_newborn(None, totals)
        with write_atomically(self.path, overwrite=True) as temporary:
            self._merge_newborn(temporary, totals).close()
        return load(self.path)

    def _merge_newborn(self, path: Path | None, totals: Mapping[str, np.ndarray]) -> xr.Dataset:
        count, frame_count = len(self.memo["swimmers"]), self._frame_count
        writer = self._open_writer(count, {}, path, is_new=True)
        frames, columns = self._read("newborn", "frame"), self._read("newborn", "column")
        stride = max(1, COPY_BYTES // (24 * count))
        for first in range(0, frame_count, stride):
            end = min(first + stride, frame_count)
            samples = slice(*np.searchsorted(frames, (first, end)))
            for name in self._list_frame_variables():
                block = self._allocate(name, end - first, count)
                block[:, : self._initial_count] = self._writer.read(name, first, end)
                if len(values := self._read("newborn", f"value.{name}")[samples]):
                    block[frames[samples] - first, columns[samples]] = values
                writer.write(first, {name: block})
        for index in range(0 if self._chemical_times is None else len(self._chemical_times)):
            writer.write(
                index, {n: self._writer.read(n, index, index + 1) for n in self._chemicals}
            )
        writer.write(0, totals)
        return writer.finish()
