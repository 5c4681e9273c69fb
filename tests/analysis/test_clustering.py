import numpy as np
import pytest

import abm_swim as sw


def record_positions(positions, edges="periodic"):
    domain = sw.Domain(*[4] * positions.shape[1], edges=edges)
    model = sw.SwimModel(domain, compile=False)
    sw.Swimmer.create_agents(model, len(positions), position=positions, speed=0)
    return sw.record(model, 0.1)


@pytest.mark.parametrize(("dims", "fraction"), [(2, 1), (2, 0.5), (3, 0.25)])
def test_clustering_measures_the_occupied_fraction_of_a_periodic_box(dims, fraction):
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 4, (1000, dims)) * [fraction, 1, 1][:dims]
    tracks = record_positions(positions + 4 * rng.integers(-3, 3, positions.shape))
    assert 1 + sw.analysis.compute_clustering(tracks, 1).values == pytest.approx(1 / fraction, 0.02)


def test_clustering_omits_swimmers_outside_an_open_box():
    tracks = record_positions(np.array([(1, 1), (1.5, 1), (3, 3), (9, 1)]), "open")
    assert sw.analysis.compute_clustering(tracks.isel(time=0), 2).item() == pytest.approx(4 / 3 - 1)
    with pytest.raises(sw.InputError, match="cell_size is 9, but must divide the box"):
        sw.analysis.compute_clustering(tracks, 9)
