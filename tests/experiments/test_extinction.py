"""A run in which the group under study dies out."""

import numpy as np
import xarray as xr

import abm_swim as sw
from abm_swim.experiments.checkpoints import Checkpoints
from abm_swim.experiments.report import read_summary
from abm_swim.phases import recording

SCENARIO = """
import abm_swim as sw

class Parameters(sw.Parameters):
    format: str = sw.option("plain", "A parameter with the name of a key of summary.json")

class Mayfly(sw.Swimmer):
    actions = ("rest", "fly")
    lifetime: float = 1.0
    payoff: float = 1.0

    def sense(self):
        if self.age > self.lifetime:
            self.remove()
        elif self.age == 2.5 and self.parent_id < 0:
            self.spawn_offspring()

    def reward(self):
        return self.payoff

def build(p):
    model = sw.SwimModel(sw.Periodic(4, 4), dt=0.5, rng=p.seed, compile=False)
    Mayfly.create_agents(model, 2, learner=sw.QLearner(), group="learners")
    Mayfly.create_agents(model, 2, learner=sw.QLearner(), group="rivals", lifetime=4, payoff=-1)
    return model

def phases(p):
    return {
        "training": sw.Train(2, duration=3),
        "short": sw.Evaluate(3),
        "long": sw.Evaluate(6),
        "last": sw.Evaluate(2),
    }

def measure(p, results):
    return {f"{name}_count": data.sizes["swimmer"] for name, data in results.items()}
"""


def build_study(path, output_directory=None):
    scenario = sw.load_scenario(path)
    return sw.Study(scenario, scenario.parameters(seed=1), 1, output_directory, replicas=1)


def test_the_policy_of_an_extinct_group_is_saved(tmp_path):
    (path := tmp_path / "mayflies.py").write_text(SCENARIO)
    summary = sw.run_scenario(path, out=tmp_path / "out", replicas=1).summary
    assert [summary[f"{name}_count"] for name in ("short", "long", "last")] == [6, 6, 4]
    values = sw.Policy.load(tmp_path / "out" / "policy.json").values
    assert values.min() >= 0 and values.max() > 0
    assert sw.load(tmp_path / "out" / "policies.nc").sizes["swimmer"] == 2
    assert read_summary(tmp_path / "out")["parameter_format"] == "plain"


def test_an_evaluation_restores_the_agents_that_died_and_removes_offspring(tmp_path):
    (path := tmp_path / "mayflies.py").write_text(SCENARIO)
    model = build_study(path).model
    sw.train(model, 2, duration=3)
    agents = list(model.agents)
    tables = [agent.learner.q.copy() for agent in agents]
    tracks = sw.evaluate(model, 3)
    is_alive = tracks["position"].isel(time=-1).notnull().all("axis")
    assert is_alive.values.tolist() == [False, False, True, True, True, True]
    assert list(model.agents) == agents and model.agents.get("unique_id") == [1, 2, 3, 4]
    assert model.agent_id_counter == tracks["swimmer"].max() + 1
    np.testing.assert_array_equal([agent.learner.q for agent in agents], tables)
    model.advance(4)  # outside a phase, death is permanent
    assert model.agents.get("unique_id") == [3, 4]


def test_swimmers_that_died_before_a_checkpoint_are_restored_after_resuming(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "BUFFER_BYTES", 1)  # one frame per chunk
    (path := tmp_path / "mayflies.py").write_text(SCENARIO)
    expected, interrupted, resumed = (build_study(path, tmp_path) for _ in range(3))
    expected.run()
    writer, reader = Checkpoints(interrupted), Checkpoints(resumed)
    writer._undeclared_hash = False  # as for compiled swimmers, whose deaths are checkpointed
    for name, _ in (steps := interrupted.steps()):
        if name == "short" and 1 not in interrupted.model.agents.get("unique_id"):
            break
    sw.save(interrupted.results["training"], tmp_path / "training.nc")
    writer.save()
    steps.close()
    reader.restore()
    assert resumed.model.agents.get("unique_id") == [3, 4]
    resumed.run()
    for name, data in expected.results.items():
        xr.testing.assert_equal(resumed.results[name], data)
    assert resumed.model.agents.get("unique_id") == [1, 2, 3, 4]
    xr.testing.assert_equal(
        *(sw.policies(study.model, "learners") for study in (resumed, expected))
    )
