"""Results on disk, as NetCDF."""

import io
from pathlib import Path

import xarray as xr

from abm_swim.errors import InputError
from abm_swim.support.files import check_format, write_atomically

FORMAT, VERSION = "abm_swim results", 1
UNFINISHED_SUFFIX = ".unfinished"  # ends the name of a recording until its last frame is written
STREAMING_THRESHOLD_BYTES = (
    32 * 2**20
)  # bytes; larger recordings stream to disk, and are read from there as needed


def serialize_dataset(data: xr.Dataset) -> memoryview:
    """Return the bytes that `save` writes. HDF5 cannot recover from a full disk."""
    versioned = data.drop_encoding().assign_attrs(format=FORMAT, format_version=VERSION)
    checksummed = [
        n for n, v in data.variables.items() if v.dtype.kind in "iuf" and v.ndim and v.size
    ]
    buffer = io.BytesIO()
    encoding = {name: {"fletcher32": True} for name in checksummed}
    # `to_netcdf` would import Dask to choose a lock, which takes half a second.
    with xr.backends.H5NetCDFStore.open(buffer, "w", lock=False) as store:
        versioned.compute().dump_to_store(store, encoding=encoding)
    return buffer.getbuffer()


def save(data: xr.Dataset, path: str | Path, overwrite: bool = False) -> None:
    """Write results as NetCDF, atomically.

    Args:
        data: The result of a phase, or any dataset.
        path: The file to write.
        overwrite: Whether an existing file may be replaced.
    """
    with write_atomically(path, overwrite) as temporary:
        temporary.write_bytes(serialize_dataset(data))


def load(path: str | Path) -> xr.Dataset:
    """Read a file that `save` or a command wrote.

    Args:
        path: The file to read.

    Returns:
        The dataset. A large recording is read lazily, as it is used.

    Raises:
        InputError: The file is missing, damaged, unfinished or from a newer release.
    """
    if Path(path).suffix == UNFINISHED_SUFFIX:
        raise InputError(f"{path} is a recording that was cut short. Resume its run to finish it.")
    try:
        # With its default lock, xarray reuses an open handle of a file that had this path before.
        # h5py has a lock of its own.
        data = xr.open_dataset(
            Path(path),
            engine="h5netcdf",
            decode_times=False,
            decode_timedelta=False,
            cache=False,
            lock=False,
        )
        if data.nbytes <= STREAMING_THRESHOLD_BYTES or "position" not in data:
            with data:
                data.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is missing, damaged or not NetCDF ({error}).") from None
    check_format(path, data.attrs, FORMAT, VERSION)
    return data
