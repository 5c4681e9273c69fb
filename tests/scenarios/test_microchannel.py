import math

import numpy as np
import pytest
from PIL import Image

import abm_swim as sw


@pytest.mark.slow
def test_learners_swim_upstream_and_accumulate_at_the_walls():
    study = sw.run_scenario("microchannel", seed=20270107)
    summary, tracks = study.summary, study.results["tracks"]
    error = math.hypot(summary["score_error"], summary["control_score_error"])
    assert summary["score"] - summary["control_score"] > 5 * error
    assert summary["score"] > 3 * summary["score_error"]
    assert study.model.populations[0].compilation.get_kernel().vectorised("integrate_substep")
    density = study.scenario.module.compute_density_profile(tracks, study.model.domain)["mean"]
    assert (density.isel(y=[0, -1]) > 1.5).all()
    assert (density.isel(y=slice(5, -5)).mean("y") < 1).all()


def test_the_flow_speeds_up_in_the_constriction_of_a_users_image(tmp_path):
    is_fluid = np.ones((40, 120), dtype=bool)
    is_fluid[:20, 30:90] = False
    Image.fromarray(is_fluid).save(tmp_path / "chip.png")
    scenario = sw.load_scenario("microchannel")
    model = scenario.build(scenario.parameters(image=tmp_path / "chip.png", pixel_size=2))
    assert model.domain.size[:2] == (240, 80) and model.domain.blocks(sw.Vec(120, 60))
    assert model.fields.flow.velocity(sw.Vec(120, 20), 0) == pytest.approx((20, 0, 0), abs=0.3)
