"""The arguments and the attributes of `ChemicalField`."""

import copy
import math
import pickle

import numpy as np
import pytest

import abm_swim as sw


def make_model(field, domain=None):
    return sw.SwimModel(domain or sw.Domain(4, 2), {"chemical": field}, dt=0.1, compile=False)


@pytest.mark.parametrize(
    "initial",
    [
        lambda position: position.x + 10 * position.y,
        sw.FunctionField(lambda position, time: position.x + 10 * position.y),
        [[5.5, 15.5], [6.5, 16.5], [7.5, 17.5], [8.5, 18.5]],
    ],
)
def test_initial_values_are_indexed_by_x_then_y(initial):
    make_model(field := sw.ChemicalField((4, 2), 1.0, initial=initial))
    assert field.values.tolist() == [[5.5, 15.5], [6.5, 16.5], [7.5, 17.5], [8.5, 18.5]]
    assert field.total_amount == 96
    assert field.value(sw.Vec(1.7, 0.9), 0.0) == pytest.approx(10.7)


def test_linear_profile_has_exact_value_and_gradient_in_3d():
    field = sw.ChemicalField((6, 5, 7), 1.0, initial=lambda p: 9 + p.x - 2 * p.y + 3 * p.z)
    make_model(field, sw.Domain(3, (-1, 1), 2))
    assert field.value(point := sw.Vec(1.3, 0.1, 0.9), 0.0) == pytest.approx(12.8)
    assert field.gradient(point, 0.0) == pytest.approx((1, -2, 3))
    assert (2 * field).derivative(point, 0.0, sw.Vec(0, 0, 1)) == pytest.approx(6)


def test_values_are_a_read_only_copy_that_assignment_replaces():
    model = make_model(field := sw.ChemicalField((4, 2), 0.0, 1.0, initial=1))
    before, version = field.values, field.version
    with pytest.raises(ValueError, match="read-only"):
        before[0, 0] = 2
    field.values = before * 3
    model.step()
    assert (before == 1).all() and field.version > version
    assert field.values == pytest.approx(3 * math.exp(-0.1))
    model.restart()
    assert (field.values == 1).all()
    field.initial = before * 5
    model.restart()
    assert (field.values == 5).all()


def test_chemical_within_a_sum_and_one_added_later_both_advance():
    first, second = (sw.ChemicalField((4, 2), 0.0, 1.0, initial=1) for _ in range(2))
    model = make_model(2 * first)
    model.fields["second"] = second
    model.step()
    assert first.total_amount == second.total_amount == pytest.approx(8 * math.exp(-0.1))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copy_of_a_model_has_its_own_concentrations(duplicate):
    field = sw.ChemicalField((8, 4), 1.0, 1.0, initial=lambda position: position.x)
    model = make_model(field, sw.Domain(4, 2, solids=[sw.Ball((2, 1), 0.5)]))
    model.step()
    other, before = duplicate(model), field.values
    other.advance(3)
    assert (field.values == before).all()
    model.advance(3)
    assert (other.fields["chemical"].values == field.values).all()


def test_field_that_a_later_model_took_is_rejected_by_the_earlier_one():
    earlier = make_model(field := sw.ChemicalField((4, 2), 0.0, 1.0, initial=1))
    earlier.step()
    later = make_model(field)
    assert (field.values == 1).all()
    with pytest.raises(sw.InputError, match="was given to another model"):
        earlier.step()
    later.step()
    assert field.values == pytest.approx(math.exp(-0.1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (5000, 5000)}, "25,000,000 cells, but the limit is 16,777,216"),
        ({"shape": 64}, "shape is 64, but must be the numbers of cells"),
        ({"shape": (4, 0)}, r"shape is \(4, 0\)"),
        ({"shape": (4, 4, 4)}, "but the domain is 2D"),
        ({"diffusivity": -1}, "diffusivity is -1, but must be a finite number ≥ 0"),
        ({"decay_rate": math.nan}, "decay_rate is nan"),
        ({"initial": -2}, "initial is -2, but must be a finite number ≥ 0"),
        ({"initial": np.ones((2, 4))}, r"initial has shape \(2, 4\).*first index is x"),
        ({"initial": lambda p: p.x - 1}, r"initial is -0.5 in cell \(0, 0\)"),
        ({"initial": lambda x, y: x}, "must take one argument, the position"),
        ({"initial": lambda p: p}, r"returned Vec.* but must return one number"),
        ({"initial": [[1, 2], [1]]}, r"initial is \[\[1, 2\], \[1\]\]"),
        ({"initial": "high"}, "initial is 'high'"),
        ({"edges": "noflux"}, "Did you mean 'no-flux'"),
        ({"edges": [("periodic", 1.0), "open"]}, "applies to both edges"),
        ({"edges": -1.0}, "Unknown chemical edge rule -1.0"),
        ({"sources": [(1, 1)]}, r"pairs \(location, rate\)"),
        ({"sources": sw.Ball((1, 1), 1)}, r"pairs \(location, rate\)"),
        ({"sources": [((1, 1), -1)]}, "rate of a source is -1"),
        ({"sources": [((9, 1), 1)]}, "outside the domain's box"),
    ],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        make_model(sw.ChemicalField(**{"shape": (4, 2), "diffusivity": 1.0} | arguments))


def test_field_without_a_model_explains_that_it_has_no_cells():
    field = sw.ChemicalField((4, 2), 1.0)
    for read in (lambda: field.values, lambda: field.value(sw.Vec(), 0.0)):
        with pytest.raises(sw.InputError, match="has no cells yet"):
            read()
