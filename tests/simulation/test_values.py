"""Reading and writing one attribute of many swimmers."""

import numpy as np
import pandas as pd
import pytest

import abm_swim as sw


@pytest.fixture
def model():
    domain = sw.Domain(9, 9, 9, edges="reflecting")
    model = sw.SwimModel(domain, dt=1, rng=0, compile=False)
    for speed in range(6):
        sw.Swimmer(model, speed=speed, position=(1, 1, 1), group="ab"[speed % 2])
    return model


def test_values_follow_the_order_of_the_agents(model):
    assert sw.get_values(model.agents, "speed").tolist() == [0, 1, 2, 3, 4, 5]
    agents = model.agents.sort("speed")
    assert sw.get_values(agents, "speed").tolist() == [5, 4, 3, 2, 1, 0]
    agents.sort("speed", ascending=True, inplace=True)
    sw.set_values(agents, "speed", np.arange(6) / 2)
    assert model.agents.get("speed") == [0, 0.5, 1, 1.5, 2, 2.5]
    next(iter(model.agents)).remove()
    assert sw.get_values(model.agents, "speed").tolist() == [0.5, 1, 1.5, 2, 2.5]


def test_assigned_vectors_take_effect_at_the_next_step(model):
    sw.set_values(model.agents, "heading", (0, 2, 0))
    sw.set_values(model.agents, "position", [(2, 1, z) for z in range(1, 7)])
    model.step()
    expected = [(2, 1 + speed, 1 + speed) for speed in range(6)]
    np.testing.assert_allclose(sw.get_values(model.agents, "position"), expected)
    np.testing.assert_allclose(sw.get_values(model.agents, "normal")[:, 1], 0, atol=1e-12)
    np.testing.assert_allclose(sw.get_values(model.agents, "height"), range(1, 7))
    assert sw.get_values(model.agents, "learner.frozen").dtype == bool


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("speed", [1, 1, 1, 1, 1, -1], "speed is -1"),
        ("speed", [1, 2], "there are 6 swimmers"),
        ("sped", 1, "Did you mean 'speed'"),
        ("position", [(2, 2, 2)] * 5 + [(2, 2, 10)], "behind a wall"),
        ("heading", (0, 0, 0), "must be a direction"),
    ],
)
def test_invalid_values_change_nothing(model, name, values, message):
    before = model.agents.get(["speed", "position", "heading"])
    with pytest.raises(sw.InputError, match=message):
        sw.set_values(model.agents, name, values)
    assert model.agents.get(["speed", "position", "heading"]) == before


def test_a_removed_swimmer_is_rejected(model):
    swimmers = list(model.agents)
    sw.get_values(swimmers, "speed")
    swimmers[2].remove()
    with pytest.raises(sw.InputError, match="was removed"):
        sw.get_values(swimmers, "speed")


def test_pandas_columns_are_taken_by_position(model):
    table = pd.DataFrame({"speed": [0.1, 0.2], "group": ["x", "y"]}, index=[7, 0])
    swimmers = sw.Swimmer.create_agents(model, 2, speed=table["speed"], group=table["group"])
    assert swimmers.get(["speed", "group"]) == [[0.1, "x"], [0.2, "y"]]
