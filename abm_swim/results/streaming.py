"""Destinations for the frames of a recording: arrays in memory, or a NetCDF file."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.results.datasets import Variable, build_dataset
from abm_swim.results.netcdf import UNFINISHED_SUFFIX, load, serialize_dataset
from abm_swim.support.files import name_path_in_errors, sync_to_disk

OPTIONAL_VARIABLES = {"start_time"}  # absent from recordings that format version 1 began


def get_unfinished_path(path: str | Path) -> Path:
    """Return the name that the recording for `path` has until it is complete."""
    return Path(f"{path}{UNFINISHED_SUFFIX}")


def require_disk(byte_count: float, subject: str, path: Path) -> None:
    """Raise `InputError` if `subject` needs more bytes than are free at `path`."""
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if byte_count > (free := shutil.disk_usage(directory).free):
        raise InputError(
            f"{subject} would take {byte_count / 1e9:,.1f} GB, but the disk of {directory} has "
            f"{free / 1e9:,.1f} GB free. Record less often, or fewer swimmers."
        )


class MemoryWriter:
    """Keeps the variables of a recording in `memo`, so that checkpoints include them."""

    def __init__(
        self,
        memo: dict[str, np.ndarray],
        labels: xr.Dataset,
        variables: Mapping[str, Variable],
        is_new: bool,
    ) -> None:
        self._labels, self._variables = labels, {}
        for name, (dims, dtype, attrs) in variables.items():
            key = f"tracks.{name}"
            if is_new or (name in OPTIONAL_VARIABLES and key not in memo):
                memo[key] = np.zeros([labels.sizes[dim] for dim in dims], dtype)
            elif key not in memo:
                raise InputError(f"The checkpoint lacks {key}. Remove it to start the run again.")
            self._variables[name] = (dims, memo[key], attrs)

    def write(self, first: int, values: Mapping[str, np.ndarray]) -> None:
        """Write each variable, starting at index `first` of its first dimension."""
        for name, array in values.items():
            self._variables[name][1][first : first + len(array)] = array

    def read(self, name: str, first: int, end: int) -> np.ndarray:
        """Return a range of frames of one variable."""
        return self._variables[name][1][first:end]

    def finish(self) -> xr.Dataset:
        """Return the recording."""
        return build_dataset(self._labels, self._variables)


class NetcdfWriter:
    """Streams the variables of a recording to the file at `path`.

    The whole file is allocated before the first frame. Frames then overwrite bytes at known
    offsets, so a crash at any moment leaves its structure and all earlier frames intact.
    """

    def __init__(
        self, path: Path, labels: xr.Dataset, variables: Mapping[str, Variable], is_new: bool
    ) -> None:
        import h5py

        self.path, self._unfinished = path, get_unfinished_path(path)
        if is_new:
            with name_path_in_errors(path):
                self._allocate(labels, variables)
        elif path.exists() and not self._unfinished.exists():  # finished after the checkpoint
            path.replace(self._unfinished)
        try:
            with h5py.File(self._unfinished) as file:
                names = [
                    name for name in variables if name in file or name not in OPTIONAL_VARIABLES
                ]
                self._offsets = {name: file[name].id.get_offset() for name in names}
        except (OSError, KeyError) as error:
            raise InputError(
                f"{self._unfinished} is missing or damaged ({error}). Remove the checkpoint "
                "beside it to start the run again."
            ) from None

    def _allocate(self, labels: xr.Dataset, variables: Mapping[str, Variable]) -> None:
        import h5netcdf

        self._unfinished.parent.mkdir(parents=True, exist_ok=True)
        self._unfinished.write_bytes(serialize_dataset(labels))
        # Given a Python file object, HDF5 reports a full disk as an OSError.
        with self._unfinished.open("rb+") as raw, h5netcdf.File(raw, "r+") as file:
            coordinates = file.attrs.pop("coordinates")  # each variable names them instead
            for name, (dims, dtype, attrs) in variables.items():
                variable = file.create_variable(name, dims, dtype)
                variable.attrs.update(attrs | {"coordinates": coordinates})
                variable[tuple(size - 1 for size in variable.shape)] = 0  # allocates its storage

    def write(self, first: int, values: Mapping[str, np.ndarray]) -> None:
        """Write each variable, starting at index `first` of its first dimension."""
        with name_path_in_errors(self.path), self._unfinished.open("rb+") as file:
            for name in values.keys() & self._offsets.keys():
                file.seek(self._offsets[name] + first * values[name][0].nbytes)
                file.write(np.ascontiguousarray(values[name]).data)

    def read(self, name: str, first: int, end: int) -> np.ndarray:
        """Return a range of frames of one variable."""
        import h5py

        with h5py.File(self._unfinished) as file:
            return file[name][first:end]

    def finish(self) -> xr.Dataset:
        """Give the file its final name, and open it."""
        sync_to_disk(self._unfinished)
        self._unfinished.replace(self.path)
        return load(self.path)
