import math

import pytest

import abm_swim as sw


@pytest.mark.slow
def test_sperm_arrive_within_8_seconds():
    options = {"strategy": "neural", "distance": 255, "episodes": 200}
    summary = sw.run_scenario("chemotaxis", seed=11, threads=1, replicas=1, **options).summary
    assert summary["success_rate"] == 1 and summary["mean_arrival_time"] < 8


@pytest.mark.parametrize(
    ("name", "values", "input_count"),
    [
        ("chemotaxis", {"dims": 3}, 10),
        ("chemotaxis", {"dims": 3, "goal": "arrival", "interval": 0.3}, 10),
        ("gravitaxis", {}, 3),
        ("gravitaxis", {"dims": 3}, 6),
        ("measured_flow", {}, 5),
        ("measured_flow", {"sensor": "position"}, 4),
        ("flow_navigation", {"flow": "abc", "history": 2}, 9),
    ],
)
def test_networks_read_their_sensors_and_the_phases_are_valid(name, values, input_count):
    scenario = sw.load_scenario(name)
    p = scenario.parameters(strategy="neural", swimmers=2, **values)
    model = scenario.build(p)
    model.compile = False
    model.advance(1)
    for phase in scenario.module.phases(p).values():
        phase.check(model)
    inputs = list(model.agents[0].learner.input_values.values())
    assert len(inputs) == input_count and any(inputs) and all(map(math.isfinite, inputs))
