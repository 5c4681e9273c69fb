"""What users' subclasses and functions inherit from `Field`, and sampling it."""

import numpy as np
import pytest

import abm_swim as sw


class WalledShear(sw.Flow):
    inner: sw.Flow = sw.Shear(rate=0)

    def velocity(self, position, time):
        return self.inner.velocity(position, time)

    def blocks(self, position, time):
        return position.x > 3


class SlidingWall(sw.Flow):
    def velocity(self, position, time):
        return sw.Vec()

    def slide(self, position, time, move):
        return sw.Vec() if position.x + move.x > 3 else move


class CroppedGrid(sw.GriddedFlow):
    def covers(self, position, time):
        return position.x <= 3


def make_cropped_grid():
    return CroppedGrid.from_arrays([0, 10], [0, 10], *np.zeros((2, 2, 2)), edges="hold")


@pytest.mark.parametrize("factor", [None, 2])
@pytest.mark.parametrize("make_flow", [WalledShear, SlidingWall, make_cropped_grid])
def test_overridden_solids_and_edges_stop_a_swimmer(make_flow, factor):
    flow = factor * make_flow() + sw.Shear(rate=0) if factor else make_flow()
    model = sw.SwimModel(sw.Domain(10, 10), {"flow": flow}, rng=0, compile=False)
    swimmer = sw.Swimmer(model, position=(2.5, 5), heading=(1, 0))
    model.advance(10)
    assert 2.85 < swimmer.position.x <= 3


def test_arithmetic_adds_no_edges():
    assert not (2 * sw.Shear() + sw.TaylorGreen()).bounded


def test_sample_accepts_a_list_and_validates_the_shape():
    assert sw.sample(sw.Shear(rate=2), [(0, 1)])[0].tolist() == [[2, 0, 0]]
    for shape in ((2, 7), (2, 1), (0, 2), ()):
        with pytest.raises(sw.InputError, match="points has the shape"):
            sw.sample(sw.Shear(), np.zeros(shape))


def test_keyword_only_parameter_raises_input_error():
    with pytest.raises(sw.InputError, match=r"'slope'.* is keyword-only"):
        sw.FunctionField(lambda position, time, *, slope=2.0: slope * position.x)
