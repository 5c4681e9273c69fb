"""Reading legacy and XML VTK files with cvista, PyVista's build of VTK without rendering."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from abm_swim.errors import InputError
from abm_swim.flowfiles.grid import check_point_count
from abm_swim.flowfiles.roles import FLOW, RawField, assign_field_roles, guess_role
from abm_swim.tables.columns import Choices, find_label, split_unit
from abm_swim.tables.header import MAX_BYTES

if TYPE_CHECKING:
    from cvista.vtkCommonDataModel import vtkDataSet

_LEGACY_SIGNATURE = b"# vtk datafile"
_LEGACY_CLASS_NAMES = {
    "structured_points": "vtkStructuredPoints",
    "rectilinear_grid": "vtkRectilinearGrid",
    "structured_grid": "vtkStructuredGrid",
    "unstructured_grid": "vtkUnstructuredGrid",
    "polydata": "vtkPolyData",
}
_XML_SIGNATURE = b"<vtkfile"
_NOT_VELOCITY = re.compile(r"(?i)normal|vortic|displace|grad|force|stress|coord")


def _read_signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024).lower()


def is_vtk(path: Path) -> bool:
    """Return whether a file starts like a legacy or an XML VTK file."""
    signature = _read_signature(path)
    return signature.startswith(_LEGACY_SIGNATURE) or _XML_SIGNATURE in signature


def _read_legacy_file(path: Path, signature: bytes) -> vtkDataSet:
    from cvista import vtkCommonDataModel, vtkIOLegacy

    match = re.search(rb"(?m)^\s*(ascii|binary)\s+dataset\s+(\w+)", signature)
    if not match or not (class_name := _LEGACY_CLASS_NAMES.get(match[2].decode())):
        raise InputError(
            "the VTK file is truncated or damaged (its header has no DATASET of the types "
            f"{', '.join(_LEGACY_CLASS_NAMES).upper()}). Export the fluid's mesh again."
        )
    reader = getattr(vtkIOLegacy, f"{class_name}Reader")()
    reader.ReadAllScalarsOn()
    reader.ReadAllVectorsOn()
    reader.ReadAllFieldsOn()
    # If the file ends within a text array, VTK leaves the remaining values uninitialized and has
    # no message. It does report a word in place of a number, so an empty section is appended.
    content = path.read_bytes() + b"\nFIELD end 0\n" * (match[1] == b"ascii")
    reader.SetBinaryInputString(content, len(content))
    reader.ReadFromInputStringOn()
    dataset = getattr(vtkCommonDataModel, class_name)()
    reader.ReadMeshSimple("", dataset)  # `Update` segfaults on a truncated FIELD section
    return dataset


def _read_xml_file(path: Path, signature: bytes) -> vtkDataSet | None:
    from cvista.vtkIOXML import vtkXMLGenericDataObjectReader

    if re.search(rb'<vtkfile[^>]*\stype="(collection|vtk\w+)"', signature):
        raise InputError(
            "the file is a collection of VTK datasets. Give the file of the fluid's mesh (such as "
            "internal.vtu), or a pattern that matches one such file for each frame."
        )
    reader = vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutputDataObject(0)


def _load_dataset(path: Path) -> vtkDataSet:
    """Read a file, and raise what VTK would only print, since it returns partial data."""
    try:
        from cvista.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
    except ImportError as error:
        raise InputError(
            f"reading VTK needs the extra 'vtk' ({error}). Install it: pip install 'abm-swim[vtk]'"
        ) from None
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"the file has {size:,} bytes, and the limit is {MAX_BYTES:,}. Export a part of it."
        )
    signature = _read_signature(path)
    read_file = _read_legacy_file if signature.startswith(_LEGACY_SIGNATURE) else _read_xml_file
    previous_window, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    previous_verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        dataset = read_file(path, signature)
    finally:
        vtkOutputWindow.SetInstance(previous_window)
        vtkLogger.SetStderrVerbosity(previous_verbosity)
    messages = window.GetOutput()
    if messages or dataset is None or not dataset.GetNumberOfPoints():
        detail = messages.splitlines()[1].split("): ")[-1].strip() if messages else "no points"
        raise InputError(f"the VTK file is truncated or damaged ({detail}). Export it again.")
    check_point_count(dataset.GetNumberOfPoints())
    return dataset


def _read_arrays(dataset: vtkDataSet) -> dict[str, np.ndarray]:
    """Return the numeric arrays at the points. Cell values are averaged to the points."""
    from cvista.util.numpy_support import vtk_to_numpy
    from cvista.vtkFiltersCore import vtkCellDataToPointData

    converter = vtkCellDataToPointData()
    converter.SetInputData(dataset)
    converter.Update()
    return {
        array.GetName(): vtk_to_numpy(array).copy()
        for data in (converter.GetOutput().GetPointData(), dataset.GetPointData())
        for array in map(data.GetArray, range(data.GetNumberOfArrays()))
        if array is not None and array.GetName() and array.GetName() != "vtkGhostType"
    }


def _choose_velocity(arrays: dict[str, np.ndarray], choices: Choices) -> str | None:
    """Return the name of the velocity's vector array, or None if its components are scalars."""
    vectors = [name for name, array in arrays.items() if array.shape[1:] in ((2,), (3,))]
    if choice := choices.get("u"):
        return find_label(choice, vectors)
    named = [name for name in vectors if guess_role(f"{split_unit(name)[0]}:0") == "u"]
    if not vectors or (not named and {"u", "v"} <= set(map(guess_role, arrays))):
        return None
    candidates = named or [name for name in vectors if not _NOT_VELOCITY.search(name)]
    if len(candidates) != 1:
        raise InputError(
            f"cannot tell which of {', '.join(vectors)} is the velocity. "
            "Choose with variables={'u': NAME}."
        )
    return candidates[0]


def _interpolate_in_cells(
    dataset: vtkDataSet,
    center: np.ndarray,
    raw: RawField,
    values: np.ndarray,
    nodes: dict[str, np.ndarray],
) -> np.ndarray:
    """Interpolate `values` with the cells' shape functions. Outside the cells the result is NaN."""
    from cvista.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from cvista.vtkCommonCore import vtkPoints
    from cvista.vtkCommonDataModel import vtkPolyData, vtkStaticCellLocator
    from cvista.vtkFiltersCore import vtkProbeFilter

    shape = [len(axis) for axis in nodes.values()]
    file_axes = dict(zip("xyz", raw.plane.split("-") if raw.plane else "xyz", strict=False))
    targets = np.full((*shape, 3), center)
    for name, coordinates in zip(nodes, np.ix_(*nodes.values()), strict=True):
        targets[..., "xyz".index(file_axes[name])] = coordinates
    points, cloud = vtkPoints(), vtkPolyData()
    points.SetData(numpy_to_vtk(targets.reshape(-1, 3)))
    cloud.SetPoints(points)

    for data in (dataset.GetPointData(), dataset.GetCellData()):
        for name in set(map(data.GetArrayName, range(data.GetNumberOfArrays()))) - {"vtkGhostType"}:
            data.RemoveArray(name)
    array = numpy_to_vtk(values, deep=True)
    array.SetName("values")
    dataset.GetPointData().AddArray(array)
    probe = vtkProbeFilter()
    probe.SetCellLocator(vtkStaticCellLocator())
    probe.SetInputData(cloud)
    probe.SetSourceData(dataset)
    probe.Update()
    output = probe.GetOutput().GetPointData()
    is_inside = vtk_to_numpy(output.GetArray("vtkValidPointMask")).reshape(*shape, 1) != 0
    return np.where(is_inside, vtk_to_numpy(output.GetArray("values")).reshape(*shape, -1), np.nan)


def read_vtk(path: Path, choices: Choices, components: Sequence[str]) -> RawField:
    """Read the points, the arrays and the cells of a VTK dataset.

    Returns:
        The arrays by role.

    Raises:
        InputError: The extra is not installed, or the file is damaged, ambiguous or too large.
    """
    dataset = _load_dataset(path)
    from cvista.util.numpy_support import vtk_to_numpy

    if choices.keys() & {"x", "y", "z"}:
        raise InputError("a VTK file defines its own x, y and z. Leave them out of variables=.")
    points = vtk_to_numpy(dataset.GetPoints().GetData()).astype(float)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    arrays = _read_arrays(dataset)
    columns = {name: array for name, array in arrays.items() if array.ndim == 1}
    guesses = {name: guess_role(name) for name in columns}
    guesses = {k: None if role in ("x", "y", "z", "t") else role for k, role in guesses.items()}
    if components == FLOW and (velocity := _choose_velocity(arrays, choices)):
        guesses = {name: None if role in FLOW else role for name, role in guesses.items()}
        choices = {role: name for role, name in choices.items() if role not in FLOW}
        stem, unit = split_unit(velocity)
        for axis, values in enumerate(arrays[velocity].T):
            label = f"{stem}:{axis} [{unit}]"
            columns[label], guesses[label] = values, FLOW[axis]
            # OpenFOAM stores a 2D case as one layer of cells, with no velocity across it.
            is_in_plane = np.abs(values).max() <= 1e-9 * np.abs(arrays[velocity]).max()
            if is_in_plane and len(np.unique(points[:, axis])) == 2:
                points[:, axis] = center[axis]
    for role, values in zip("xyz", points.T, strict=True):
        columns[f"Points:{role}"], guesses[f"Points:{role}"] = values, role

    raw = RawField({}, "VTK")
    for role, name in assign_field_roles(guesses, choices, components).items():
        if len(columns[name]) != len(points):
            raise InputError(f"{name} has not one value for each point. Export the file again.")
        raw.arrays[role] = xr.Variable("node", columns[name], {"units": split_unit(name)[1]})
    if (time := dataset.GetFieldData().GetArray("TimeValue")) is not None:
        raw.arrays["t"] = xr.Variable((), time.GetTuple1(0), {"units": ""})
    if dataset.GetMaxSpatialDimension() >= 2:
        raw.interpolate_in_cells = functools.partial(_interpolate_in_cells, dataset, center, raw)
        raw.is_unstructured = (
            dataset.IsA("vtkUnstructuredGrid")
            or dataset.IsA("vtkPolyData")
            or dataset.HasAnyBlankCells()
            or dataset.HasAnyBlankPoints()
        )
    return raw
