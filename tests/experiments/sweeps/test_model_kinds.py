"""Coupled models and neural policies sweep and resume, in local processes and on Dask."""

from pathlib import Path

import pytest

import abm_swim as sw

SCENARIO = """
import abm_swim as sw

class Parameters(sw.Parameters):
    kind: str = sw.option("coupled", "The kind of model")
    speed: float = sw.option(1.0, "Swimming speed")

class Climber(sw.Swimmer):
    sensor = sw.Sensor({"heading.x": [0.0]}, interval=0.5)
    actions = {"left": 0.3, "right": -0.3}
    rate: float = 0.0

    def turning(self):
        return sw.Vec(0, 0, self.rate)

    def act(self, value):
        self.rate = value

    def reward(self):
        return self.displacement.y

class Secretor(Climber):
    scent: sw.ChemicalField
    interaction_radius = 1.5

    def sense(self):
        self.secrete_chemical(self.scent, 1.0 + self.neighbor_count)

    def reward(self):
        return self.sample(self.scent)

def build(p):
    is_coupled = p.kind == "coupled"
    fields = {"scent": sw.ChemicalField((4, 4), diffusivity=1.0)} if is_coupled else {}
    model = sw.SwimModel(sw.Periodic(4, 4), fields, dt=0.5, rng=p.seed, compile=False)
    learner = sw.QLearner() if is_coupled else sw.NeuralPolicy((2,))
    (Secretor if is_coupled else Climber).create_agents(model, 3, speed=p.speed, learner=learner)
    return model

def phases(p):
    search = sw.Search(1.0, generations=2, candidates=4, tries=1, starts=4)
    training = sw.Train(2, duration=1.0) if p.kind == "coupled" else search
    return {"training": training, "evaluation": sw.Evaluate(1.0)}
"""


@pytest.mark.slow
def test_sweep_resumes_identically_in_local_processes_and_on_dask(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    Path("kinds.py").write_text(SCENARIO)
    grid = {"kind": ["coupled", "neural"], "speed": [1, 2]}
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs=no_dashboard,
    ) as cluster:
        on_dask = sw.sweep("kinds.py", grid, "out", replicas=2, scheduler=cluster)
        for path in Path("out/runs").iterdir():
            if '"speed": 2' in path.read_text():
                path.unlink()
        resumed = sw.resume("out", workers=1)
        for path in Path("out/runs").iterdir():
            if '"speed": 1' in path.read_text():
                path.unlink()
        resumed_on_dask = sw.resume("out", scheduler=cluster)
    assert (on_dask.ran, resumed.ran, resumed_on_dask.ran) == (4, 2, 2)
    assert on_dask.failures.empty and on_dask.table["score"].nunique() == 4
    assert on_dask.table.equals(resumed.table) and on_dask.table.equals(resumed_on_dask.table)
