import numpy as np
import pytest
import xarray as xr
from abm_swim.scenarios import predator_prey

import abm_swim as sw
from abm_swim.experiments.checkpoints import Checkpoints
from abm_swim.experiments.report import draw_figures

pytestmark = pytest.mark.slow


def make_study(output_directory=None, **values):
    scenario = sw.load_scenario("predator_prey")
    return sw.Study(scenario, scenario.parameters(seed=5, **values), 1, output_directory, 1)


def test_learners_escape_better_than_the_control_while_all_groups_divide_and_die():
    study = make_study().run()
    summary, tracks = study.summary, study.results["evaluation"]
    assert summary["score"] > 1.5 * summary["control_score"]
    for group in ("q-learning", "control", "predators"):
        members = tracks.isel(swimmer=tracks["group"] == group)
        death_count = (members["outcome"] == predator_prey.LOST).sum()
        assert (members["parent"] >= 0).sum() > 20 and death_count > 20
        final_count = predator_prey.count_swimmers(tracks, group)[-1]
        assert final_count == members.sizes["swimmer"] - death_count
        np.testing.assert_array_equal(members["reward"], -1.0 * (members["outcome"] == 2))
    assert summary["compiled"]
    assert predator_prey.figures(study.parameters, study.results, study.model)


@pytest.mark.parametrize("phase", ["training", "evaluation"])
def test_a_checkpoint_of_a_changed_population_resumes_exactly(phase, tmp_path, monkeypatch):
    monkeypatch.setattr("abm_swim.simulation.chunking.MAX_CHUNK_WORK", 200)
    monkeypatch.setattr(predator_prey, "DURATION", 25.0)
    monkeypatch.setattr(predator_prey, "EPISODE_DURATION", 10.0)
    expected, stopped, resumed = (make_study(tmp_path, swimmers=30, episodes=2) for _ in range(3))
    checkpoints, original_ids = Checkpoints(stopped), set(stopped.model.agents.get("unique_id"))
    steps = stopped.steps()
    next(step for step in steps if step[0] == phase and step[1] > 0.05)
    assert phase not in stopped.results
    assert set(stopped.model.agents.get("unique_id")) - original_ids
    for name, result in stopped.results.items():
        sw.save(result, tmp_path / f"{name}.nc")
    checkpoints.save()
    Checkpoints(resumed).restore()
    for name, result in expected.run().results.items():
        xr.testing.assert_equal(resumed.run().results[name], result)


def test_extinction_is_a_result():
    study = make_study(swimmers=1, episodes=1).run()
    assert study.results["evaluation"]["position"].isel(time=-1).isnull().all()
    assert study.summary["mean_count"] < 1
    assert "populations" in dict(draw_figures(study))
