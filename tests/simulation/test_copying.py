"""Every public class can be pickled and deep-copied, and a model's copy continues exactly."""

import copy
import inspect
import math
import pickle
import tempfile

import mesa
import numpy as np
import pytest
import xarray as xr
from PIL import Image

import abm_swim as sw

COPIERS = {"pickle": lambda value: pickle.loads(pickle.dumps(value)), "deepcopy": copy.deepcopy}
AXIS = np.linspace(0, 8, 5)
GRID = np.add.outer(AXIS, AXIS) / 50
TRIANGLE = sw.Polygon([(1, 1), (7, 2), (4, 7)])
NETWORK = sw.Network([(GRID[:2, :4] * [1, -1, 2, 0], np.zeros(4))])


def compute_scalar(position, time, scale):
    return scale * (1 + position.x**2)


def compute_velocity(position, time):
    return 0.1 * position.y, 0.0


def steer_up(swimmer):
    return sw.Vec(0, 1)


def make_model(fields=None, cls=sw.GyrotacticSwimmer, domain=None, compile=False, **values):
    fields = {"attractant": sw.PointSource(center=(-9, 0)), "flow": sw.Shear(rate=0.1)} | (
        fields or {}
    )
    model = sw.SwimModel(domain or sw.Periodic(8, 8), fields, dt=0.1, rng=2, compile=compile)
    cls.create_agents(model, 3, **values)
    return model


def make_image_mask():
    with tempfile.TemporaryDirectory() as directory:
        Image.fromarray(GRID < 0.2).save(f"{directory}/chip.png")
        return sw.ImageMask(f"{directory}/chip.png", 1.6)


def with_field(field):
    return make_model({"extra": field})


def with_binning(binning):
    return make_model(sensor=sw.Sensor({"heading.x": binning}))


MODELS = {
    "SwimModel": lambda: make_model(compile=True, learner=sw.QLearner(shared=True)),
    "Swimmer": lambda: make_model(cls=sw.Swimmer, interaction_radius=5, diffusivity=1),
    "GyrotacticSwimmer": make_model,
    "Sperm": lambda: make_model(cls=sw.Sperm, speed=1),
    "FriedrichJulicherSperm": lambda: make_model(cls=sw.FriedrichJulicherSperm, speed=1),
    "Domain": lambda: make_model(domain=sw.Domain(8, 8, edges="reflecting")),
    "Periodic": make_model,
    "Ball": lambda: make_model(domain=sw.Periodic(8, 8, solids=[sw.Ball((4, 4), 2)])),
    "Polygon": lambda: make_model(domain=sw.Periodic(8, 8, solids=[TRIANGLE]), aspect_ratio=3),
    "ImageMask": lambda: make_model(domain=sw.Periodic(8, 8, solids=[make_image_mask()])),
    "StokesFlow": lambda: with_field(sw.StokesFlow(sw.Ball((4, 4), 2), stream=(1, 0))),
    "HeleShawFlow": lambda: with_field(
        sw.HeleShawFlow(sw.Periodic(8, 8, solids=[TRIANGLE]), cell_size=1)
    ),
    "RandomFlow": lambda: with_field(sw.RandomFlow(lambda k: k**-2, 8, resolution=8)),
    "ABCFlow": lambda: make_model({"extra": sw.ABCFlow()}, domain=sw.Periodic(8, 8, 8)),
    "ChemicalField": lambda: with_field(sw.ChemicalField((5, 5), 1.0, 0.1, initial=GRID)),
    "FunctionField": lambda: with_field(sw.FunctionField(compute_scalar, scale=2.0)),
    "FunctionFlow": lambda: with_field(sw.FunctionFlow(compute_velocity)),
    "GriddedField": lambda: with_field(sw.GriddedField.from_arrays(AXIS, AXIS, GRID, edges="hold")),
    "GriddedFlow": lambda: with_field(
        sw.GriddedFlow.from_arrays(AXIS, AXIS, GRID, GRID, edges="hold")
    ),
    **{
        name: lambda name=name: with_field(getattr(sw, name)() * 0.5)
        for name in (
            *("TaylorGreen", "UnsteadyTaylorGreen", "PerturbedTaylorGreen", "Shear", "Poiseuille"),
            *("PointSource", "GaussianSource", "LinearGradient", "Light"),
        )
    },
    "Sensor": lambda: with_binning([0]),
    "Bins": lambda: with_binning(sw.Bins([0])),
    "Sectors": lambda: with_binning(sw.Sectors(4)),
    "Levels": lambda: with_binning(sw.Levels(-1, 1)),
    "Change": lambda: with_binning(sw.Change()),
    "Memory": lambda: with_binning(sw.Memory([0])),
    "VorticityHeadingSensor": make_model,
    "GradientSensor": lambda: make_model(sensor=sw.GradientSensor()),
    "PoseSensor": lambda: make_model(sensor=sw.PoseSensor(3, 2)),
    "QLearner": lambda: make_model(learner=sw.QLearner(trace_decay=0.5, keep_every=1)),
    "FixedPolicy": lambda: make_model(learner=sw.FixedPolicy("up", epsilon=0.5)),
    "RandomPolicy": lambda: make_model(learner=sw.RandomPolicy()),
    "NeuralPolicy": lambda: make_model(learner=sw.NeuralPolicy(initial=NETWORK)),
    "ActionDirection": lambda: make_model(
        cls=sw.Swimmer,
        actions=sw.ActionDirection(),
        sensor=sw.Sensor(["heading.x"], history_length=2),
    ),
    "ActionRange": lambda: make_model(
        cls=sw.Swimmer, actions=sw.ActionRange((0, 0), (1, 1)), learner=sw.RandomPolicy()
    ),
    "Rule": lambda: make_model(learner=sw.Rule(steer_up)),
    "Surfing": lambda: make_model(learner=sw.Surfing()),
}
FITTED = sw.FittedParameter(1.0, 0.5, 2.0, True)
TRACKS = xr.Dataset({"position": ("time", AXIS)})
VALUES = {
    "FittedParameter": FITTED,
    "Fit": sw.Fit({"speed": FITTED}, FITTED, 0.5, TRACKS, TRACKS),
    "Vec": sw.Vec(1, 2),
    "Estimate": sw.Estimate(1, 0.1),
    "Policy": sw.Policy({"x": "ab"}, "lr", np.eye(2), {"interval": 0.5}, 0.1),
    "Network": NETWORK,
    "Parameters": sw.Parameters(seed=3),
    "Stream": sw.Stream(),
    "Train": sw.Train(2),
    "Record": sw.Record(1.0),
    "Evaluate": sw.Evaluate(1.0),
    "Select": sw.Select(1.0),
    "Refine": sw.Refine(1.0),
    "Search": sw.Search(1.0),
    "ValueIteration": sw.ValueIteration(1.0),
    "InputError": sw.InputError("message"),
    "SimulationError": sw.SimulationError("message"),
    "PythonModeWarning": sw.PythonModeWarning("message"),
}
ABSTRACT_CLASSES = {"Field", "Flow", "Binning", "Learner", "Phase"}


def get_state(model):
    return [population.state_dict() for population in model.populations], model.clock, model.steps


def test_every_public_class_is_covered():
    classes = {name for name in sw.__all__ if inspect.isclass(getattr(sw, name))}
    assert classes == {*MODELS, *VALUES, *ABSTRACT_CLASSES, "Study"}


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("name", MODELS)
def test_a_copy_continues_exactly_and_shares_nothing(name, copier):
    model = MODELS[name]()
    model.advance(7)
    duplicate, before = COPIERS[copier](model), get_state(model)
    duplicate.advance(9)
    np.testing.assert_equal(get_state(model), before)
    model.advance(9)
    np.testing.assert_equal(get_state(duplicate), get_state(model))
    assert duplicate.agents.get("position") == model.agents.get("position")
    assert {agent.model for agent in duplicate.agents} == {duplicate}
    assert all(agent.space is duplicate.space for agent in duplicate.agents)
    assert duplicate.rng.random() == model.rng.random()


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("name", VALUES)
def test_a_value_survives_copying(name, copier):
    assert repr(COPIERS[copier](VALUES[name])) == repr(VALUES[name])


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_study_gives_the_same_summary(copier):
    scenario = sw.load_scenario("phototaxis")
    study = sw.Study(scenario, scenario.parameters(swimmers=2, episodes=1))
    assert COPIERS[copier](study).run().summary == study.run().summary


class Stopper(mesa.Agent):
    def stop_swimmers(self):
        self.model.agents_by_type[sw.GyrotacticSwimmer].set("speed", 0.0)


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_has_its_own_fields_and_events(copier):
    model = make_model()
    model.schedule_event(Stopper(model).stop_swimmers, at=2)
    duplicate = COPIERS[copier](model)
    duplicate.fields["flow"].rate = 3.0
    duplicate.advance(3)
    original, copied = next(iter(model.agents)), next(iter(duplicate.agents))
    assert (original.speed, original.vorticity.z) == (0.3, -0.1)
    assert (copied.speed, copied.vorticity.z) == (0.0, -3.0)


def test_a_shallow_copy_of_a_swimmer_is_independent_and_continues_identically():
    model = make_model()
    model.advance(12)
    swimmer = next(iter(model.agents))
    duplicate = copy.copy(swimmer)
    for _ in range(30):
        duplicate.step()
    assert swimmer.time == pytest.approx(1.2) and len(model.agents) == 3
    model.advance(30)
    assert duplicate.position == swimmer.position
    np.testing.assert_array_equal(duplicate.learner.q, swimmer.learner.q)
    duplicate.speed, duplicate.learner.q[:] = 5.0, math.pi
    assert swimmer.speed == 0.3 and (swimmer.learner.q != math.pi).all()
