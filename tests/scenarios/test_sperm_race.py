import numpy as np
import pytest
from abm_swim.scenarios import sperm_race
from scipy.spatial.distance import pdist

import abm_swim as sw


@pytest.mark.slow
def test_more_cells_and_learning_both_bring_the_first_arrival_forward():
    parameters = sperm_race.Parameters(seed=5, swimmers=64)
    study = sw.Study(sw.load_scenario("sperm_race"), parameters, threads=1, replicas=1).run()
    summary = study.summary
    straight_line_time = (sperm_race.START_DISTANCE - sperm_race.EGG_RADIUS) / 120
    assert straight_line_time < summary["first_arrival_64"] < summary["first_arrival_1"]
    assert summary["first_arrival_4"] < 0.5 * summary["control_first_arrival_4"]
    assert summary["score"] > 2 * summary["control_score"]
    assert study.results["tracks"]["distance"].min() >= sperm_race.EGG_RADIUS
    assert summary["compiled"] and sperm_race.figures(parameters, study.results, study.model)


@pytest.mark.parametrize("count", [2, 256, 2000])
def test_cells_start_apart_and_no_closer_than_the_start_distance(count):
    model = sperm_race.build(sperm_race.Parameters(swimmers=count))
    positions = sw.get_values(model.agents, "position")
    assert pdist(positions).min() > 2 * model.agents[0].radius
    assert np.linalg.norm(positions, axis=1).min() == pytest.approx(sperm_race.START_DISTANCE)


def test_overlapping_heads_repel():
    model = sperm_race.build(sperm_race.Parameters(swimmers=2))
    model.compile = False
    sw.set_values(model.agents, "position", [(200, 0), (206, 0)])
    model.advance(0)
    assert sw.get_values(model.agents, "force")[:, 0] == pytest.approx([-100, 100])
