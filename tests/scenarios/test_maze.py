import numpy as np
import pytest
import xarray as xr
from abm_swim.scenarios import maze
from PIL import Image

import abm_swim as sw
from abm_swim.experiments.checkpoints import Checkpoints
from abm_swim.experiments.undeclared import hash_undeclared_state

pytestmark = pytest.mark.slow


def make_study(output_directory=None, threads=1, **values):
    scenario = sw.load_scenario("maze")
    return sw.Study(scenario, scenario.parameters(seed=5, **values), threads, output_directory, 1)


def save_maze(path, has_exit=True):
    """A corridor from the top to the bottom round one baffle."""
    pixels = np.zeros((100, 80), dtype=bool)
    pixels[10:90, 10:70] = pixels[:10, 10:30] = True
    pixels[40:60, :50], pixels[90:, 10:30] = False, has_exit
    Image.fromarray(pixels).save(path)
    return {"image": path, "entrance": "top", "exit": "bottom"}


def test_learners_solve_the_maze_and_neither_control_does():
    study = make_study().run()
    summary = study.summary
    assert summary["score"] > 0.7 and summary["compiled"]
    assert summary["control_score"] < 0.1 and summary["nonconsuming_score"] < 0.1
    frames = study.results["nonconsuming"]["attractant_concentration"].values
    assert frames[:, study.model.fields["attractant"].is_fluid] == pytest.approx(1)
    assert maze.figures(study.parameters, study.results, study.model)


def test_learners_solve_the_maze_of_an_image(tmp_path):
    summary = make_study(duration=60, **save_maze(tmp_path / "maze.png")).run().summary
    assert summary["score"] > 0.7 > 0.2 > summary["control_score"] + summary["nonconsuming_score"]


def test_maze_without_a_path_raises_input_error(tmp_path):
    with pytest.raises(sw.InputError, match="No path leads from the top side"):
        make_study(**save_maze(tmp_path / "maze.png", has_exit=False)).run()


@pytest.mark.parametrize("phase", ["training", "evaluation"])
def test_checkpoint_resumes_exactly_on_another_thread_count(phase, tmp_path, monkeypatch):
    monkeypatch.setattr("abm_swim.simulation.chunking.MAX_CHUNK_WORK", 500)
    values = save_maze(tmp_path / "maze.png") | {"episodes": 2, "duration": 40}
    expected, stopped, resumed = (make_study(tmp_path, n, **values) for n in (1, 1, 2))
    checkpoints, undeclared_state = Checkpoints(stopped), hash_undeclared_state(stopped)
    steps, attractant = stopped.steps(), stopped.model.fields["attractant"]
    next(s for s in steps if s[0] == phase and s[1] > 0.3 and attractant.values[:, -1].max() < 0.99)
    assert phase not in stopped.results
    assert hash_undeclared_state(stopped) == undeclared_state
    for name, result in stopped.results.items():
        sw.save(result, tmp_path / f"{name}.nc")
    checkpoints.save()
    Checkpoints(resumed).restore()
    for name, result in expected.run().results.items():
        xr.testing.assert_equal(resumed.run().results[name], result)
