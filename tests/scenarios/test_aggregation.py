import numpy as np
import pytest
from abm_swim.scenarios import aggregation

import abm_swim as sw

pytestmark = pytest.mark.slow


def test_growth_rates_and_onset_agree_with_linear_theory():
    values = {"cell_diffusivity": 0.5, "wavenumber": 1.5, "side": 12, "resolution": 48}
    study = sw.run_scenario("aggregation", replicas=1, seed=7, swimmers=2000, duration=10, **values)
    summary, rates = study.summary, study.results["onset"]["growth_rate"]
    assert summary["linear_onset_sensitivity"] == 0.5 * (1.5**2 + 1)
    assert summary["onset_sensitivity"] == pytest.approx(1.625, rel=0.04)
    expected = [
        np.linalg.eigvals([[-0.5 * 1.5**2, sensitivity * 1.5**2], [1, -(1.5**2) - 1]]).real.max()
        for sensitivity in rates["sensitivity"].values
    ]
    assert rates.values == pytest.approx(expected, abs=0.04)
    theory = aggregation.compute_linear_growth_rate(study.parameters, rates["sensitivity"].values)
    assert theory == pytest.approx(expected)
    assert summary["aggregated_fraction"] > 0.7 and summary["compiled"]
    assert aggregation.figures(study.parameters, study.results, study.model)


def test_cells_stay_spread_below_the_onset():
    parameters = aggregation.Parameters(swimmers=2000, sensitivity=0.9, side=12, resolution=48)
    tracks = sw.evaluate(aggregation.build(parameters), 10.0, every=10.0)
    assert tracks["concentration"][-1].max() < 1.5
