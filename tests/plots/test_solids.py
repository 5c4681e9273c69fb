"""Figures and animations show polygons and image masks."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import abm_swim as sw
from abm_swim.animation.drawing import render_frames

WEDGE = sw.Polygon([(7, 1), (12, 1), (12, 4)])  # crosses the periodic edge


def record_among(solids, dims=2):
    domain = sw.Domain(*[10] * dims, edges="periodic", solids=solids)
    model = sw.SwimModel(domain, compile=False)
    sw.Swimmer(model, position=[0.5, 9.5, 1][:dims], speed=0)
    return sw.record(model, 0.2)


def test_tracks_fill_solids_and_their_periodic_images_but_not_holes(tmp_path):
    radii = np.hypot(*np.indices((50, 50)) - 25)
    Image.fromarray(abs(radii - 9) > 4).save(tmp_path / "ring.png")
    figure = Figure()
    ax = figure.add_subplot()
    sw.plots.tracks(record_among([WEDGE, sw.ImageMask(tmp_path / "ring.png", 0.2)]), ax=ax)
    (canvas := FigureCanvasAgg(figure)).draw()
    points = [(9.5, 1.5), (1.5, 2), (5, 6.8), (5, 5), (8, 9)]
    columns, rows = ax.transData.transform(points).astype(int).T
    assert np.asarray(canvas.buffer_rgba())[-rows, columns, 0].tolist() == [153] * 3 + [255] * 2


@pytest.mark.parametrize("dims", [2, 3])
def test_animation_frames_show_a_polygon(dims):
    frames = [next(render_frames(None, record_among(s, dims), 1, 50)) for s in ([WEDGE], [])]
    assert (np.asarray(frames[0]) != np.asarray(frames[1])).any(axis=2).sum() > 100
