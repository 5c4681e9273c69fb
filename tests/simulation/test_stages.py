"""Stages that share a kernel call give the same results as separate calls."""

import numpy as np

import abm_swim as sw


class Clumper(sw.Swimmer):
    interaction_radius = 1.0
    sensor = sw.Sensor({"neighbor_count": [3.5]})
    actions = {"slow": 0.5, "fast": 1.0}

    def act(self, value):
        self.speed = value

    def velocity(self):
        return self.position * -self.speed

    def reward(self):
        return self.neighbor_count


class SeparateStagesModel(sw.SwimModel):
    def update_environment(self):
        pass


def test_two_groups_agree_with_separate_stages_while_the_lists_overflow():
    results = []
    for cls in (sw.SwimModel, SeparateStagesModel):
        model = cls(sw.Domain(20, 20), dt=0.5, rng=0, compile=False)
        Clumper.create_agents(model, 30, learner=sw.QLearner(shared=True), group="shared")
        Clumper.create_agents(model, 30, group="separate")
        model.advance(1)
        list_size = model.scheduler.get_pair_arrays().lists.size
        model.advance(9)
        assert model.scheduler.get_pair_arrays().lists.size > list_size
        names = ("position", "neighbor_count", "episode.reward")
        results.append(np.column_stack([sw.get_values(model.agents, name) for name in names]))
    assert (results[0] == results[1]).all()
