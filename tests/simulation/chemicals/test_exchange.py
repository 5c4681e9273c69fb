"""Secretion and consumption by swimmers. The compiled tests share one kernel."""

import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_swim as sw
from abm_swim.gym import SwimEnv
from abm_swim.simulation.state import ModelState


class Cell(sw.Swimmer):
    """Drifts up the signal that it secretes, and is rewarded for the food that it consumes."""

    signal: sw.ChemicalField
    secretion_rate: float = 1.0
    consumption_rate: float = 0.0
    sensitivity: float = 0.0
    rewarded_uptake: float = 0.0
    signals = {"uptake": "", "concentration": ""}
    actions = {"rest": 0.0, "swim": 1.0}

    @property
    def uptake(self):
        return self.get_uptake(self.model.fields["food"])

    @property
    def concentration(self):
        return self.sample(self.signal)

    def default_sensor(self):
        return sw.Sensor({"concentration": sw.Change()})

    def start(self):
        self.rewarded_uptake = 0.0

    def velocity(self):
        return self.heading * self.speed + self.gradient(self.signal) * self.sensitivity

    def evolve(self, dt):
        self.secrete_chemical(self.signal, self.secretion_rate * dt)
        self.consume_chemical(self.model.fields["food"], self.consumption_rate * dt)

    def reward(self):
        gain, self.rewarded_uptake = self.uptake - self.rewarded_uptake, self.uptake
        return gain


def make_model(domain=None, count=8, diffusivity=0.5, cls=sw.SwimModel, flows=None, **options):
    domain = domain or sw.Periodic(4, 4)
    shape = (count,) * domain.dims
    fields = {
        "signal": sw.ChemicalField(shape, diffusivity),
        "food": sw.ChemicalField(shape, diffusivity, initial=1.0),
    }
    options = {"dt": 0.1, "rng": 0, "compile": False, "threads": 1} | options
    return cls(domain, fields | (flows or {}), **options)


def make_colony(cell_count=30, **options):
    model = make_model(**options)
    values = {"consumption_rate": 24 / cell_count, "secretion_rate": 30 / cell_count}
    Cell.create_agents(model, cell_count, sensitivity=0.3, rotational_diffusivity=0.2, **values)
    return model


def get_state(model):
    values = [field.values.ravel() for field in model.fields.values()]
    cells = [sw.get_values(model.agents, name).ravel() for name in ("position", "rewarded_uptake")]
    return np.concatenate(values + cells)


def get_total_uptake(model):
    return sum(cell.uptake for cell in model.agents)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(position=st.lists(st.floats(-1, 5), min_size=2, max_size=3))
def test_lone_secreting_cell_does_not_drift(position):
    model = make_model(sw.Periodic(*[4] * len(position)))
    cell = Cell(model, position=position, speed=0, sensitivity=1.0)
    model.advance(10)
    assert cell.concentration > 0.1
    assert cell.position[: len(position)] == pytest.approx(position, abs=1e-12)


@pytest.mark.parametrize("position", [(1.1, 2.33), (1.1, 2.33, 0.9)])
def test_strong_attraction_to_own_secretion_is_stable(position):
    model = make_model(sw.Periodic(*[4] * len(position)), count=16)
    cell = Cell(model, position=position, speed=0, sensitivity=20.0)
    model.advance(15)
    assert cell.position[: len(position)] == pytest.approx(position, abs=1e-12)


def test_two_secreting_cells_sense_equal_and_opposite_gradients():
    model = make_model(count=16)
    cells = Cell.create_agents(model, 2, position=[(1.43, 2.1), (2.52, 1.87)], speed=0)
    model.advance(10)
    first, second = (cell.gradient(cell.signal) for cell in cells)
    assert first.x > 0.05 and first == pytest.approx(-second, abs=1e-12)


@pytest.mark.parametrize(
    "domain",
    [
        sw.Periodic(4, 4, 4),
        sw.Domain(4, 4, edges="open"),
        sw.Domain(4, 4, edges=("reflecting", "sliding")),
        sw.Domain(4, 4, edges="sliding", solids=[sw.Ball((1, 1), 0.98), sw.Ball((3, 1), 0.98)]),
        sw.Periodic(4, 4, 4, solids=[sw.Polygon([(0.5, 0.5), (3.5, 3.4), (3.5, 3.5)])]),
    ],
    ids=["periodic", "open", "walls", "narrow gaps", "thin wall"],
)
def test_amounts_are_conserved_at_edges_and_solids(domain):
    model = make_colony(12, domain=domain)
    food_amount = model.fields["food"].total_amount
    model.advance(12)
    assert model.fields["signal"].total_amount == pytest.approx(30 * 1.2, rel=1e-12)
    assert get_total_uptake(model) > 3
    remaining = model.fields["food"].total_amount
    assert remaining + get_total_uptake(model) == pytest.approx(food_amount, rel=1e-12)


@pytest.mark.parametrize(("thickness", "slant"), [(0.01, 0.0), (0.01, 1.3), (0.3, 2.0), (0.6, 0.0)])
def test_nothing_crosses_a_wall_of_any_thickness(thickness, slant):
    corners = [(1.1, 0), (1.1 + thickness, 0), (1.1 + thickness + slant, 4), (1.1 + slant, 4)]
    model = make_model(sw.Domain(4, 4, edges="sliding", solids=[sw.Polygon(corners)]))
    heights = np.linspace(0.02, 3.98, 15)
    left_faces = np.column_stack([1.1 + slant * heights / 4, heights])
    Cell.create_agents(model, 15, position=left_faces - (1e-3, 0), speed=0)
    right_faces = np.add(left_faces, (thickness + 1e-3, 0))
    observers = Cell.create_agents(model, 15, position=right_faces, speed=0, secretion_rate=0)
    model.advance(3)
    x, y = np.meshgrid(*(signal := model.fields["signal"]).cell_centers, indexing="ij")
    assert signal.total_amount == pytest.approx(4.5, rel=1e-12)
    assert not signal.values[x > 1.1 + slant * y / 4].any()
    assert not any(cell.concentration or cell.gradient(signal).norm() for cell in observers)


def test_competing_consumers_share_in_proportion_to_their_requests():
    model = make_model(diffusivity=0.0)
    rates = [100.0, 300.0, 0.1]
    positions = [(1.25, 1.25), (1.25, 1.25), (3.1, 3.1)]
    cells = Cell.create_agents(model, 3, position=positions, speed=0, consumption_rate=rates)
    model.advance(2)
    assert [cell.uptake for cell in cells] == pytest.approx([0.25 / 4, 0.75 / 4, 0.02])
    assert model.fields["food"].values.min() == 0


@pytest.mark.parametrize("dt", [1.0, 0.1])
def test_diffusion_supplies_a_request_beyond_the_content_of_a_grid_cell(dt):
    model = make_model(count=64, diffusivity=10.0, dt=dt)
    cell = Cell(model, position=(2, 2), speed=0, consumption_rate=1.0)
    model.advance(round(2 / dt))
    assert cell.uptake == pytest.approx(2, rel=1e-12)


def test_unlimited_request_is_granted_at_the_diffusion_limit():
    """A line of perfect absorbers at the distance L from a held edge takes D c / L per length."""
    food = sw.ChemicalField((16, 1), 0.5, initial=1.0, edges=[(1.0, "no-flux"), "periodic"])
    model = make_model(sw.Domain(4, 2), flows={"food": food}, dt=2.0)
    cell = Cell(model, position=(2.125, 1), speed=0, consumption_rate=1e30)
    model.advance(30)
    uptake = cell.uptake
    model.step()
    assert (cell.uptake - uptake) / 2.0 == pytest.approx(2 * 0.5 / 2.125, rel=1e-4)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), log_dt=st.floats(-2, 6), has_solid=st.booleans())
def test_starving_consumers_conserve_the_amount(seed, log_dt, has_solid):
    domain = sw.Domain(4, 4, edges="sliding", solids=[sw.Ball((2, 2), 0.8)] * has_solid)
    model, rng = make_model(domain, dt=10**log_dt, rng=seed), np.random.default_rng(seed)
    rates = 10 ** rng.uniform(-3, 12, 10) * rng.integers(2, size=10) + 0.01
    Cell.create_agents(model, 10, speed=0, consumption_rate=rates / model.dt)
    amount = (food := model.fields["food"]).total_amount
    model.advance(2)
    assert food.total_amount + get_total_uptake(model) == pytest.approx(amount, rel=1e-12)
    assert all(0 <= cell.uptake <= 2.0001 * r for cell, r in zip(model.agents, rates, strict=True))


def test_cell_that_drifts_with_the_flow_stays_near_the_peak_of_its_secretion():
    flow = sw.FunctionFlow(lambda position, time: sw.Vec(4.0, 0.0))
    model = make_model(count=24, diffusivity=0.2, flows={"flow": flow})
    cell = Cell(model, position=(1, 2), speed=0)
    model.advance(4)
    signal = model.fields["signal"]
    centroid = np.average(signal.cell_centers[0], weights=signal.values.sum(axis=1))
    assert cell.position.x == pytest.approx(2.6) and centroid == pytest.approx(2.6, abs=0.01)
    assert signal.total_amount == pytest.approx(0.4, rel=1e-12)


def test_lag_behind_the_flow_by_self_attraction_is_first_order_in_time():
    flow, lags = sw.FunctionFlow(lambda position, time: sw.Vec(1.0, 0.0)), []
    for dt in (0.1, 0.025):
        model = make_model(count=16, diffusivity=1.0, flows={"flow": flow}, dt=dt)
        cell = Cell(model, position=(1.1, 1.3), speed=0, sensitivity=1.0)
        model.advance(round(1 / dt))
        lags.append(2.1 - cell.position.x)
    assert 0 < 3 * lags[1] < lags[0] < 0.1


class DividingCell(Cell):
    def sense(self):
        if self.parent_id < 0 and self.action >= 0 and self.episode.decisions == 2:
            self.spawn_offspring()
            self.secrete_chemical(self.signal, 10.0)
            self.remove()


def test_secretion_of_a_dying_parent_counts_once_and_its_child_starts_without_uptake():
    model = make_model()
    parent = DividingCell(model, secretion_rate=0, consumption_rate=0.1)
    model.advance(5)
    (child,) = model.agents
    assert (parent.uptake, child.uptake) == pytest.approx((0.03, 0.02))
    assert model.fields["signal"].total_amount == pytest.approx(10, rel=1e-12)
    assert model.fields["food"].total_amount == pytest.approx(16 - 0.05, rel=1e-12)


def test_new_swimmer_does_not_overwrite_the_last_secretion_of_a_removed_one():
    cell = Cell(model := make_model(), secretion_rate=0)
    model.step()
    cell.secrete_chemical(cell.signal, 5.0)
    cell.remove()
    Cell(model, secretion_rate=0)
    model.step()
    assert model.fields["signal"].total_amount == pytest.approx(5, rel=1e-12)


def test_removing_one_chemical_keeps_the_uptake_of_another():
    swimmer = sw.Swimmer(model := make_model())
    swimmer.consume_chemical(food := model.fields["food"], 0.1)
    model.step()
    del model.fields["signal"]
    swimmer.consume_chemical(food, 0.1)
    model.step()
    assert swimmer.get_uptake(food) == pytest.approx(0.2) == 16 - food.total_amount


def test_cell_that_has_arrived_stops_exchanging():
    model = make_model(target=sw.Ball((2, 2), 0.5))
    Cell(model, position=(1.25, 2), heading=(1, 0), consumption_rate=0.1)
    uptake = sw.evaluate(model, 1.0)["uptake"].values[:, 0]
    assert uptake[-1] == pytest.approx(0.025, abs=0.005) and uptake[-1] == uptake[4]


def test_each_episode_starts_from_the_initial_values():
    model = make_model()
    Cell(model, position=(1, 1), speed=0, consumption_rate=100.0)
    rewards = sw.train(model, 3, duration=0.5)["reward"].values[:, 0]
    assert rewards[0] > 1 and (rewards == rewards[0]).all()
    model.advance(4)
    assert sw.evaluate(model, 0.5)["reward"].item() == rewards[0]

    env = SwimEnv(model, duration=0.5)
    for _ in range(2):
        env.reset(seed=0)
        assert sum(env.step(0)[1] for _ in range(5)) == pytest.approx(rewards[0])
        assert model.fields["food"].total_amount == pytest.approx(16 - rewards[0])


def test_python_stage_can_feed_the_field_and_secrete():
    class Chemostat(sw.SwimModel):
        def update_environment(self):
            self.fields["food"].values = self.fields["food"].values + 0.5
            next(iter(self.agents)).secrete_chemical(self.fields["signal"], 2)

    model = make_model(cls=Chemostat)
    sw.Swimmer(model)
    model.advance(3)
    assert model.fields["food"].values == pytest.approx(2.5)
    assert model.fields["signal"].total_amount == pytest.approx(4)  # the third is still pending


@pytest.mark.parametrize("amount", [-0.5, math.nan, math.inf])
@pytest.mark.parametrize("method", ["secrete_chemical", "consume_chemical"])
def test_invalid_amount_is_reported_even_if_valid_ones_follow(method, amount):
    class FaultyCell(Cell):
        def evolve(self, dt):
            getattr(self, method)(self.signal, amount)
            getattr(self, method)(self.signal, 1.0)

    model = make_model()
    FaultyCell(model)
    with pytest.raises(sw.SimulationError, match=f"1 passed the amount {amount} to {method}.*sig"):
        model.step()


def test_secreting_anything_but_a_chemical_of_the_model_raises_input_error():
    model = sw.SwimModel(sw.Periodic(4, 4), {"light": sw.Light()}, compile=False)
    swimmer = sw.Swimmer(model)
    with pytest.raises(sw.InputError, match="is read-only"):
        swimmer.secrete_chemical(model.fields["light"], 1.0)
    model.fields["late"] = sw.ChemicalField((4, 4), 1.0)
    model.step()
    with pytest.raises(sw.InputError, match="not in its model when the swimmer was created"):
        swimmer.consume_chemical(model.fields["late"], 1.0)


def test_existing_members_with_the_new_names_keep_working():
    class Gland(sw.Swimmer):
        get_uptake: float = 0.0

        def secrete_chemical(self):
            self.get_uptake += 1

        def sense(self):
            self.secrete_chemical()

    gland = Gland(model := make_model())
    model.advance(2)
    assert gland.get_uptake == 3


def test_model_without_chemicals_has_no_columns_for_them():
    widths = []
    for model in (sw.SwimModel(sw.Periodic(4, 4)), make_model()):
        sw.Swimmer(model)
        widths.append(sum("chemical" in path for path in model.populations[0].layout.columns))
    assert widths == [0, 6]


def test_compiled_steps_are_vectorised_and_agree_with_python():
    compiled, python = make_colony(compile=True), make_colony()
    for model in (compiled, python):
        model.advance(10)
    assert get_state(compiled) == pytest.approx(get_state(python), abs=1e-11)
    kernel = compiled.populations[0].get_kernel()
    assert kernel.vectorised("integrate_substep") and kernel.vectorised("take_reading")


def test_results_depend_neither_on_threads_nor_on_the_division_into_calls():
    single, threaded = (make_colony(26_000, compile=True, threads=count) for count in (1, 2))
    for _ in range(6):
        single.step()
    threaded.advance(6)
    assert (get_state(single) == get_state(threaded)).all()
    assert single.clock == threaded.clock and single.steps == threaded.steps


def restore_checkpoint(model):
    checkpoints = ModelState(restored := make_colony(compile=True))
    saved = ModelState(make_colony(compile=True))
    saved.model = model
    checkpoints.load(saved.get_header(), dict(saved.iter_arrays()), strict=True)
    return restored


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), restore_checkpoint]
)
def test_restored_model_continues_bit_for_bit(duplicate):
    model = make_colony(compile=True)
    model.advance(7)
    other = duplicate(model)
    model.advance(7)
    other.advance(7)
    assert (get_state(model) == get_state(other)).all()
