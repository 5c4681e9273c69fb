import math

import numpy as np
import pytest
from abm_swim.scenarios import active_discs

import abm_swim as sw

pytestmark = pytest.mark.slow


def test_the_benchmark_matches_lammps_and_the_discs_separate():
    parameters = active_discs.Parameters(seed=5, swimmers=400, duration=4)
    study = sw.Study(sw.load_scenario("active_discs"), parameters, threads=1, replicas=1).run()
    summary = study.summary
    # LAMMPS's ranges, widened by three standard deviations of one run of 1,024 discs.
    assert summary["benchmark_msd"] == pytest.approx(4.92, abs=0.07 + 0.45)
    assert summary["benchmark_energy"] == pytest.approx(1.27, abs=0.03 + 0.2)
    assert summary["benchmark_heading_correlation"] == pytest.approx(math.exp(-0.6), abs=0.05)
    area_fractions = active_discs.compute_area_fractions(study.results["evaluation"])
    assert area_fractions[-10:].std() > 1.3 * area_fractions[1].std()
    assert summary["dense_fraction"] > 0.2 and summary["dilute_fraction"] > 0.05
    assert summary["compiled"] and active_discs.figures(parameters, study.results, study.model)


def test_the_force_is_the_gradient_of_the_energy():
    def compute_pair(separation):
        model = sw.SwimModel(sw.Domain(9, 9), dt=1e-5, rng=0, compile=False)
        discs = active_discs.Disc.create_agents(model, 2, position=[(0, 0), (separation, 0)])
        model.advance(0)
        return sw.get_values(discs, "energy").sum(), sw.get_values(discs, "force")[1, 0]

    separations = np.array([0.95 - 1e-6, 0.95, 0.95 + 1e-6, 1.0, 1.13])
    energies, forces = np.transpose([compute_pair(separation) for separation in separations])
    assert forces[1] == pytest.approx((energies[0] - energies[2]) / 2e-6)
    assert [*energies[3:], *forces[3:]] == pytest.approx([1, 0, 24, 0])
