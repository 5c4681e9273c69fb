import math

import pytest

import abm_swim as sw


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("phototaxis", {}),
        ("run_and_tumble", {"dims": 2}),
        ("run_and_tumble", {"dims": 3}),
        ("chemotaxis_in_flow", {"flow": "shear"}),
        ("chemotaxis_in_flow", {"flow": "vortex"}),
    ],
)
def test_learners_beat_their_control_by_five_standard_errors(name, values):
    study = sw.run_scenario(name, seed=20270102, **values)
    summary = study.summary
    error = math.hypot(summary["score_error"], summary["control_score_error"])
    assert summary["score"] - summary["control_score"] > 5 * error
    assert summary["compiled"]
    if name == "run_and_tumble":
        assert summary["brown_berg_score"] > 5 * summary["brown_berg_score_error"]
    if name == "chemotaxis_in_flow":
        assert study.results["tracks"]["distance"].min() >= 50
    else:
        assert study.model.populations[0].compilation.get_kernel().vectorised("integrate_substep")


@pytest.mark.parametrize("dims", [2, 3])
def test_unbiased_bacteria_match_closed_form_msd(dims):
    scenario = sw.load_scenario("run_and_tumble")
    model = scenario.build(scenario.parameters(dims=dims, swimmers=4000))
    tracks = sw.evaluate(model, 20, every=20)
    msd = sw.analysis.mean_squared_displacement(tracks).sel(group="control").isel(lag=0)
    rate = 1 + (dims - 1) * 0.062
    expected = 2 * 20**2 / rate**2 * (rate * 20 - 1 + math.exp(-rate * 20))
    assert msd["mean"].item() == pytest.approx(expected, abs=3.5 * msd["error"].item())
