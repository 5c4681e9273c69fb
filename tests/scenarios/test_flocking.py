import numpy as np
import pytest
from abm_swim.scenarios import flocking

import abm_swim as sw


@pytest.mark.slow
def test_learners_align_by_vicseks_rule_and_the_control_does_not():
    parameters = flocking.Parameters(seed=5)
    study = sw.Study(sw.load_scenario("flocking"), parameters, threads=1, replicas=1).run()
    summary = study.summary
    assert summary["score"] > 0.9 and summary["control_score"] < 0.15
    assert summary["loss_rate"] < 0.2 and summary["control_loss_rate"] > 0.35
    values = study.model.agents[0].learner.policy().values
    turns = flocking.get_turn_angles(parameters)[values.argmax(axis=1)]
    angles = np.fft.fftfreq(parameters.sectors) * 2 * np.pi
    errors = turns - angles.clip(-flocking.MAX_TURN, flocking.MAX_TURN)
    assert abs(errors[abs(angles) <= np.pi / 2]).max() < 1.01 * np.pi / 16  # one action
    assert summary["compiled"] and flocking.figures(parameters, study.results, study.model)


def test_a_swimmer_sees_only_its_own_group():
    model = flocking.build(flocking.Parameters(swimmers=2, density=10))  # all are within range
    model.compile = False
    model.advance(0)
    assert model.agents.get("neighbor_count") == [3] * 4
    assert model.agents.get("flockmate_count") == [1] * 4
