"""The measured_flow scenario."""

import json
import math

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.cli import main

SCENARIO = sw.load_scenario("measured_flow")
SMALL = {"swimmers": 32, "episodes": 20, "threads": 1, "replicas": 1}


def build_task(**values):
    return SCENARIO.module.build_task(SCENARIO.parameters(**values))


def write_flow_table(path, u, header="x,y,u,v"):
    path.write_text("\n".join([header, *(f"{x},{y},{u},0" for x in range(5) for y in range(3))]))
    return path


@pytest.mark.slow
def test_learners_beat_naive_and_random_swimmers_on_the_sample(tmp_path):
    main(["run", "measured_flow", "--threads", "1", "--replicas", "1", "--out", str(tmp_path)])
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["compiled"] and (tmp_path / "tracks.png").exists()
    for better, worse in (("score", "naive_score"), ("naive_score", "control_score")):
        error = math.hypot(summary[f"{better}_error"], summary[f"{worse}_error"])
        assert summary[better] > summary[worse] + 5 * error


@pytest.mark.slow
def test_the_score_does_not_depend_on_the_files_scales(tmp_path):
    data = SCENARIO.module.generate_sample_flow()
    scaled_data = data.copy(data={name: data[name] * 2.0**12 for name in "uv"})
    scaled_data = scaled_data.assign_coords(
        {a: data[a].copy(data=data[a].values / 2**10) for a in "xy"}
    )
    scaled_data.to_netcdf(tmp_path / "small_and_fast.nc")
    expected = sw.run_scenario("measured_flow", **SMALL).summary
    scaled = sw.run_scenario("measured_flow", flow=tmp_path / "small_and_fast.nc", **SMALL).summary
    for key in ("score", "naive_score", "control_score", "swimmer_steps"):
        assert scaled[key] == pytest.approx(expected[key], rel=1e-6)


@pytest.mark.slow
def test_the_naive_policy_is_kept_in_a_stream_with_nothing_to_learn(tmp_path):
    data = SCENARIO.module.generate_sample_flow()
    data.copy(data={"u": 0 * data["u"], "v": 0 * data["v"] + 1}).to_netcdf(tmp_path / "stream.nc")
    summary = sw.run_scenario("measured_flow", flow=tmp_path / "stream.nc", **SMALL).summary
    assert summary["kept_naive"] is True and summary["score"] == summary["naive_score"] > 0
    unguarded = {"flow": tmp_path / "stream.nc", "naive_baseline": False}
    summary = sw.run_scenario("measured_flow", **unguarded, **SMALL).summary
    assert summary["score"] < summary["naive_score"] and "kept_naive" not in summary


def test_untrained_learners_follow_the_naive_policy():
    learner = SCENARIO.build(SCENARIO.parameters(swimmers=2)).agents[1].learner
    assert {learner.actions[index] for index in learner.q.argmax(axis=1)} == {"up"}


@pytest.mark.parametrize("strategy", ["q-learning", "naive", "random"])
def test_the_strategy_comes_first_and_the_control_last(strategy):
    model = SCENARIO.build(SCENARIO.parameters(strategy=strategy, swimmers=2))
    groups = [population.group for population in model.populations]
    assert (groups[0], groups[-1], model.length_unit) == (strategy, "control", "mm")


def test_task_scales_are_recomputed_when_the_file_changes(tmp_path):
    path = write_flow_table(tmp_path / "flow.csv", 8, "x [mm],y [mm],u [cm/s],v [cm/s]")
    assert (build_task(flow=path).speed, build_task(flow=path).duration) == pytest.approx(
        (40, 1 / 40)
    )
    assert build_task(flow=path, direction=180).width == pytest.approx(4)
    assert build_task(flow=write_flow_table(path, 6)).speed == pytest.approx(3)


def test_a_vortex_in_nearly_still_water_sets_the_scales(tmp_path):
    x = np.linspace(-8, 8, 65)
    swirl = np.exp(-np.add.outer(x**2, x**2))
    sw.GriddedFlow.from_arrays(x, x, -x[:, None] * swirl, x * swirl).data.to_netcdf(
        tmp_path / "v.nc"
    )
    task = build_task(flow=tmp_path / "v.nc")
    assert task.speed == pytest.approx(math.pi**1.5 / 2 / 16**2 / 4, rel=0.05)  # of the mean


def test_an_episode_fits_within_the_frames(tmp_path):
    for frame in range(3):
        write_flow_table(tmp_path / f"{frame}.csv", 1)
    frames = {"flow": tmp_path / "*.csv", "interval": "0.25"}
    assert (build_task(**frames).duration, build_task(after="loop", **frames).duration) == (0.5, 2)
    with pytest.raises(sw.InputError, match=r"frames end at 0\.5"):
        build_task(duration=3, **frames)


def test_file_errors_name_command_line_options(tmp_path):
    with pytest.raises(sw.InputError, match="--variables u=NAME,v=NAME"):
        build_task(flow=write_flow_table(tmp_path / "names.csv", 1, "x,y,east,north"))
    with pytest.raises(sw.InputError, match="Give --speed"):
        build_task(flow=write_flow_table(tmp_path / "still.csv", 0))
    with pytest.raises(sw.InputError, match="No such file"):
        build_task(flow=tmp_path / "absent.csv")
