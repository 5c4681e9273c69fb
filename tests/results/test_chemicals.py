"""The recorded frames of chemicals, and their plots and animations."""

import contextlib
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import abm_swim as sw


class Emitter(sw.Swimmer):
    signal: sw.ChemicalField
    divides: bool = False

    def evolve(self, dt):
        self.secrete_chemical(self.signal, 2 * dt)

    def sense(self):
        if self.divides and self.parent_id < 0 and self.episode.decisions == 2:
            self.spawn_offspring()


def make_model(shape=(8, 4), solids=(), **values):
    fields = {
        "signal": sw.ChemicalField(shape, 0.2, unit="nM"),
        "food": sw.ChemicalField((2,) * len(shape), 0.0, 1.0, initial=1),
    }
    domain = sw.Periodic(*(8, 4, 4)[: len(shape)], solids=solids)
    model = sw.SwimModel(domain, fields, dt=0.1, rng=0, compile=False, length_unit="µm")
    Emitter(model, position=(1.5, 3.5, 1.5)[: len(shape)], speed=0, **values)
    return model


@pytest.mark.parametrize("every", [0.05, 0.2])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_chemicals_have_their_own_frames(every, is_streamed, tmp_path):
    model = make_model()
    model.advance(2)
    path = tmp_path / "tracks.nc" if is_streamed else None
    data = sw.record(model, 1.0, every=every, chemicals_every=0.3, to=path)
    times, frames = data["chemical_time"].values, data["signal_concentration"]
    assert times == pytest.approx([0.2, 0.5, 0.8, 1.1, 1.2])
    assert frames.dims == ("chemical_time", "signal_x", "signal_y")
    assert (frames.attrs["units"], data["signal_x"].attrs["units"]) == ("nM", "µm")
    assert frames.sum(["signal_x", "signal_y"]).values == pytest.approx(2 * times)
    assert data["food_concentration"].values[:, 0, 0] == pytest.approx(np.exp(-times))
    assert (frames[-1] == model.fields["signal"].values).all()
    sw.export_tracks(data, tmp_path / "tracks.csv")
    assert "concentration" not in (tmp_path / "tracks.csv").read_text()


@pytest.mark.parametrize("is_streamed", [False, True])
def test_frames_survive_the_merge_of_newborn_swimmers(is_streamed, tmp_path):
    path = tmp_path / "tracks.nc" if is_streamed else None
    data = sw.evaluate(make_model(divides=True), 0.6, chemicals_every=0.3, to=path)
    amounts = data["signal_concentration"].sum(["signal_x", "signal_y"])
    assert data.sizes["swimmer"] == 2 and amounts.values == pytest.approx([0, 0.6, 1.8])


def test_replicas_get_their_own_dimension():
    data = sw.evaluate(make_model(), 0.2, chemicals_every=0.2, replicas=3)
    assert data["signal_concentration"].shape == (3, 2, 8, 4)
    assert data["position"].sizes["swimmer"] == 3


def test_interrupted_recording_resumes_exactly(monkeypatch):
    monkeypatch.setattr("abm_swim.simulation.chunking.MAX_CHUNK_WORK", 1)
    phase, model, memo = sw.Record(1.0, chemicals_every=0.2), make_model(), {}
    with contextlib.closing(phase.steps(model, memo)) as steps:
        assert next(fraction for fraction in steps if fraction >= 0.4) < 1
    with pytest.raises(StopIteration, match="Dataset") as stop:
        steps = phase.steps(model, memo)
        while True:
            next(steps)
    xr.testing.assert_identical(stop.value.value, phase.run(make_model()))


def test_streamed_frames_take_little_memory(tmp_path):
    model = make_model((128, 128))
    sw.record(model, 0.1, chemicals_every=0.1, to=tmp_path / "imports.nc")
    tracemalloc.start()
    data = sw.record(model, 30.0, every=10.0, chemicals_every=0.1, to=tmp_path / "tracks.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["signal_concentration"].nbytes / 8


def test_invalid_recordings_raise_input_error():
    with pytest.raises(sw.InputError, match=r"chemicals_every is 0\.25, but must be a whole"):
        sw.record(make_model(), 1.0, chemicals_every=0.25)
    with pytest.raises(sw.InputError, match=r"with chemicals_every=0\.1, would take .* GB"):
        sw.record(make_model((256, 256)), 1e6, chemicals_every=0.1)
    sw.Swimmer(plain := sw.SwimModel(sw.Periodic(1, 1), compile=False))
    with pytest.raises(sw.InputError, match="none of the model's fields is a ChemicalField"):
        sw.record(plain, 1.0, chemicals_every=0.1)
    with pytest.raises(sw.InputError, match="no frames of a chemical"):
        sw.plots.chemical(sw.record(make_model(), 0.1))


def test_plots_show_the_recorded_frame_after_the_field_was_reset():
    model = make_model(solids=[sw.Ball((6, 2), 1)])
    data = sw.evaluate(model, 1.0, chemicals_every=0.5)
    first, second, third = Figure().subplots(3)
    sw.plots.chemical(data, "signal", first, time=0.6)
    sw.plots.tracks(data, model.fields["signal"], second)
    for ax, frame in zip((first, second), data["signal_concentration"][1:], strict=True):
        assert (ax.images[0].get_array() == frame.values.T).all()
        assert (*ax.get_xlim(), *ax.get_ylim()) == (0, 8, 0, 4)
    image = sw.plots.field(model.fields["food"], ax=third).images[0].get_array()
    assert image.mask.mean() == pytest.approx(np.pi / 32, rel=0.03)


@pytest.mark.parametrize("shape", [(8, 4), (8, 4, 4)])
def test_animation_shows_the_chemical_accumulating(shape, tmp_path):
    sw.animate(make_model(shape), tmp_path / "film.gif", 0.2, frames=3, dpi=50)
    with Image.open(tmp_path / "film.gif") as film:
        images = [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(film)]
    green_areas = [(image[..., 1] > image[..., 0] + 20).sum() for image in images]
    assert green_areas == sorted(green_areas) and green_areas[-1] > green_areas[0] + 50
