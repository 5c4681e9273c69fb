"""Legacy and XML VTK files, which the tests write with the library."""

import sys

import numpy as np
import pytest
from cvista import vtkCommonDataModel as data_model
from cvista.util.numpy_support import numpy_to_vtk
from cvista.vtkCommonCore import vtkPoints
from cvista.vtkFiltersCore import vtkAppendFilter
from cvista.vtkIOLegacy import vtkDataSetWriter
from cvista.vtkIOXML import vtkXMLDataSetWriter

from abm_swim.errors import InputError
from abm_swim.flowfiles import read_flow, read_scalar


def add_arrays(data, **arrays):
    for name, values in arrays.items():
        array = numpy_to_vtk(np.ascontiguousarray(values, float), deep=True)
        array.SetName(name)
        data.AddArray(array)


def make_structured_grid(x, y, z, **arrays):
    """Return a grid with points indexed [k, j, i], and by default the velocity (y + z, x, 0)."""
    points, grid = vtkPoints(), data_model.vtkStructuredGrid()
    grid.SetDimensions(x.shape[::-1])
    x, y, z = x.ravel(), y.ravel(), z.ravel()
    points.SetData(numpy_to_vtk(np.column_stack([x, y, z]), deep=True))
    grid.SetPoints(points)
    add_arrays(grid.GetPointData(), **(arrays or {"U": np.column_stack([y + z, x, 0 * x])}))
    return grid


def make_box(**arrays):
    return make_structured_grid(*np.mgrid[1:4.0, 1:5.0, 1:6.0][::-1], **arrays)


def convert_to_unstructured(grid):
    converter = vtkAppendFilter()
    converter.AddInputData(grid)
    converter.Update()
    return converter.GetOutput()


@pytest.fixture
def write_vtk(tmp_path):
    def write_vtk(dataset, name="flow.vtk", binary=True):
        is_legacy = name.endswith(".vtk")
        writer = vtkDataSetWriter() if is_legacy else vtkXMLDataSetWriter()
        if is_legacy and binary:
            writer.SetFileTypeToBinary()
        writer.SetFileName(str(tmp_path / name))
        writer.SetInputData(dataset)
        writer.Write()
        return tmp_path / name

    return write_vtk


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("kind", ["vti", "vtr", "vts"])
def test_a_regular_grid_is_not_resampled(write_vtk, kind, is_legacy):
    grid = box = make_box()
    if kind == "vti":
        grid = data_model.vtkImageData()
        grid.SetExtent(1, 5, 1, 4, 1, 3)
    elif kind == "vtr":
        grid = data_model.vtkRectilinearGrid()
        grid.SetDimensions(5, 4, 3)
        for axis, size in zip("XYZ", (5, 4, 3), strict=True):
            getattr(grid, f"Set{axis}Coordinates")(numpy_to_vtk(1.0 + np.arange(size), deep=True))
    grid.GetPointData().AddArray(box.GetPointData().GetArray("U"))
    flow = read_flow(write_vtk(grid, "flow.vtk" if is_legacy else f"flow.{kind}"))
    assert flow.u.shape == (3, 4, 5) and "resampled_from" not in flow.attrs
    assert (flow.u == flow.y + flow.z).all() and (flow.v == flow.x).all()


@pytest.mark.parametrize("name", ["flow.vtk", "flow.vtu", "flow.vts"])
@pytest.mark.parametrize("layers", [[0.3], [0.0, 0.6]])
def test_cells_define_a_hole_smaller_than_themselves(write_vtk, name, layers):
    z, radius, angle = np.meshgrid(
        layers, [0.2, 1, 2], np.linspace(0, 2 * np.pi, 17), indexing="ij"
    )
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    grid = make_structured_grid(x, y, z, U=np.reshape([1 + y, x, 0 * x], (3, -1)).T)
    grid = grid if name == "flow.vts" else convert_to_unstructured(grid)
    flow = read_flow(write_vtk(grid, name), grid_step=0.05)
    assert flow.u.dims == ("y", "x") and flow.attrs["resampled_from"] == "cells"
    radius = np.hypot(flow.x, flow.y)
    assert flow.solid.where((radius < 0.19) | (radius > 2.01), True).all()
    assert not flow.solid.where((radius > 0.21) & (radius < 1.95), False).any()
    assert abs(flow.u - (1 + flow.y)).max() < 1e-5


def test_cell_values_in_an_x_z_plane(write_vtk):
    z, y, x = np.mgrid[0:5.0, 2:3.0, 0:6.0]
    grid = convert_to_unstructured(make_structured_grid(x, y, z, p=x.ravel()))
    z, x = np.mgrid[0.5:4, 0.5:5].reshape(2, -1)
    add_arrays(grid.GetCellData(), U=np.column_stack([z, 0 * x, x]))
    path = write_vtk(grid, "flow.vtu")
    flow = read_flow(path).sel(x=slice(1, 4), y=slice(1, 3))
    assert flow.attrs["plane"] == "x-z" and not flow.solid.any()
    assert abs(flow.u - flow.y).max() < 1e-6 and abs(flow.v - flow.x).max() < 1e-6
    pressure = read_scalar(path)
    assert abs(pressure - pressure.x).max() < 1e-6


def test_a_blanked_cell_is_solid(write_vtk):
    grid = make_box()
    grid.BlankCell(5)
    flow = read_flow(write_vtk(grid, "flow.vts"), grid_step=0.25)
    assert flow.solid.sel(x=2.5, y=2.5, z=1.5) and not flow.solid.sel(x=3.5, y=2.5, z=1.5)


def test_the_velocity_array_is_chosen_by_name(write_vtk):
    ones = np.ones((60, 3))
    assert read_flow(write_vtk(make_box(vorticity=ones, wind=2 * ones))).w.mean() == 2
    assert read_flow(write_vtk(make_box(B=ones, Velocity=3 * ones))).w.mean() == 3
    assert read_flow(write_vtk(make_box(B=ones, **dict.fromkeys("uvw", range(60))))).w.max() == 59
    path = write_vtk(make_box(water=ones, air=4 * ones))
    assert read_flow(path, variables="u=air").w.mean() == 4
    with pytest.raises(InputError, match="which of water, air is the velocity"):
        read_flow(path)


def test_files_are_ordered_by_their_time_values(write_vtk):
    paths = []
    for time in (1.0, 0.0, 0.5):
        grid = convert_to_unstructured(make_box(U=np.full((60, 3), 1 + time)))
        add_arrays(grid.GetFieldData(), TimeValue=[time])
        paths.append(write_vtk(grid, f"{time}.vtu"))
    flow = read_flow(paths)
    assert flow.t.values.tolist() == [0, 0.5, 1] and abs(flow.u - 1 - flow.t).max() < 1e-9


@pytest.mark.parametrize(("name", "binary"), [("a.vtk", True), ("a.vtk", False), ("a.vts", True)])
@pytest.mark.parametrize("fraction", [0.2, 0.6, 0.8, 0.95])
def test_a_truncated_file_raises_input_error(write_vtk, capfd, name, binary, fraction):
    path = write_vtk(make_box(), name, binary)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated or damaged"):
        read_flow(path)
    assert not capfd.readouterr().err


def test_a_collection_or_an_oversized_grid_raises_input_error(tmp_path):
    path = tmp_path / "flow"
    path.write_text('<VTKFile type="vtkMultiBlockDataSet"></VTKFile>')
    with pytest.raises(InputError, match="collection of VTK datasets"):
        read_flow(path)
    path.write_text(
        "# vtk DataFile Version 3.0\na\nASCII\nDATASET STRUCTURED_POINTS\n"
        "DIMENSIONS 1000 1000 1000\nSPACING 1 1 1\nORIGIN 0 0 0\n"
    )
    with pytest.raises(InputError, match="limit is 50,000,000"):
        read_flow(path)


def test_the_missing_extra_is_named(write_vtk, monkeypatch):
    path = write_vtk(make_box())
    monkeypatch.setitem(sys.modules, "cvista.vtkCommonCore", None)
    with pytest.raises(InputError, match=r"pip install 'abm-swim\[vtk\]'"):
        read_flow(path)
