import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import abm_swim as sw
from abm_swim.compiler.kernel import Kernel
from abm_swim.engine.lanes import map_lanes
from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store
from abm_swim.engine.stream import Stream

RNG = np.random.default_rng(0)
EDGES = np.linspace(-2, 2, 41)
WIDE_RANGE = RNG.choice([-1, 1], 20_000) * 10 ** RNG.uniform(-8, 14, 20_000)
NAMES = ("sin", "cos", "tan", "exp", "log", "tanh", "atan", "asin", "acos", "atan2", "hypot")


class Calculator(Part):
    x: float = 0.0
    y: float = 0.0
    rng: Stream = Stream()
    sin: float = 0.0
    cos: float = 0.0
    tan: float = 0.0
    exp: float = 0.0
    log: float = 0.0
    tanh: float = 0.0
    atan: float = 0.0
    asin: float = 0.0
    acos: float = 0.0
    atan2: float = 0.0
    hypot: float = 0.0
    first: float = 0.0
    second: float = 0.0
    bins: sw.Bins = sw.Bins(EDGES)
    bin: float = 0.0


def calculate(c):
    angle = 0.0 if 1e14 < abs(c.x) < math.inf else c.x
    c.sin, c.cos, c.tan, c.exp = np.sin(angle), np.cos(angle), np.tan(angle), np.exp(c.x)
    c.log, c.tanh, c.atan = np.log(c.x), math.tanh(c.x), math.atan(c.x)
    c.asin, c.acos = np.arcsin(c.x), np.arccos(c.x)
    c.atan2, c.hypot = math.atan2(c.x, c.y), np.hypot(c.x, c.y)
    c.first, c.second = c.rng.normal_pair()
    c.bin = c.bins.index(c.x)
    return 0


def calculate_all(lanes):
    return map_lanes(calculate, lanes)


@pytest.fixture(scope="module")
def run_calculator():
    model_part = sw.Ball()
    kernel = Kernel(calculate_all, get_layout(Calculator()), get_layout(model_part), ())
    assert kernel.failure is None
    assert kernel.vectorised("calculate")

    def run(x, y=1.0, call_count=1):
        store = Store(Calculator(), None)
        store.fill(store.grow(len(x)), Calculator())
        store.set("x", x)
        store.set("y", y)
        for name in ("rng._a", "rng._b", "rng._c"):
            store.set(name, RNG.integers(2**64, size=len(x), dtype=np.uint64))
        for _ in range(call_count):
            before = store.subset(np.arange(min(len(x), 200)))
            kernel(store, pack_values(model_part, get_layout(model_part)), (), 1, False)
        return store, before

    return run


@pytest.mark.parametrize(
    ("name", "x"),
    [
        *[(name, WIDE_RANGE) for name in ("tanh", "atan", "atan2", "hypot")],
        *[(name, RNG.uniform(-30, 30, 20_000)) for name in ("sin", "cos", "tan", "tanh")],
        *[(name, RNG.uniform(-1, 1, 20_000)) for name in ("asin", "acos")],
        ("exp", RNG.uniform(-700, 700, 20_000)),
        ("log", np.append(10 ** RNG.uniform(-320, 300, 10_000), RNG.uniform(0.5, 2, 10_000))),
    ],
)
def test_functions_are_within_a_few_ulp_of_numpy(run_calculator, name, x):
    y = RNG.permutation(WIDE_RANGE)
    expected = getattr(np, name)(*(x, y)[: 1 + (name in ("atan2", "hypot"))])
    np.testing.assert_array_max_ulp(run_calculator(x, y)[0].get(name), expected, 5)


def test_sine_and_cosine_are_accurate_for_large_arguments(run_calculator):
    store, _ = run_calculator(WIDE_RANGE)
    assert np.abs(store.get("sin") - np.sin(WIDE_RANGE)).max() < 5e-16
    assert np.abs(store.get("cos") - np.cos(WIDE_RANGE)).max() < 5e-16


@pytest.mark.parametrize("name", NAMES[:9])
def test_special_values_are_as_in_numpy(run_calculator, name):
    x = np.array([0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 800.0, -800.0])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run_calculator(x)[0].get(name), getattr(np, name)(x), rtol=1e-14)


def test_stream_matches_numpy_sfc64():
    reference = np.random.SFC64(5)
    a, b, c, count = reference.state["state"]["state"].tolist()
    stream = Stream(_a=a, _b=b, _c=c, _count=count)
    assert [stream.bits() for _ in range(100)] == reference.random_raw(100).tolist()


def test_normals_are_normal_independent_and_the_same_in_python(run_calculator):
    store, before = run_calculator(np.zeros(200_000), call_count=3)
    first, second = store.get("first"), store.get("second")
    for values in (first, second, (first + second) / math.sqrt(2)):
        assert stats.kstest(values, "norm").pvalue > 1e-3
        assert np.mean(values**4) == pytest.approx(3, abs=0.08)
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 0.01
    for row in range(before.count):
        before.bind(calculator := Calculator(), row)
        assert calculator.rng.normal_pair() == pytest.approx((first[row], second[row]), abs=1e-12)


vectors = st.builds(sw.Vec, *[st.floats(-1e3, 1e3)] * 3)


@given(vectors, vectors, st.floats(0.1, 10))
def test_vec_arithmetic_matches_numpy(a, b, k):
    x, y = np.array(a), np.array(b)
    np.testing.assert_allclose(np.float64(k) * (a + b) - a / k, k * (x + y) - x / k, atol=1e-9)
    np.testing.assert_allclose(a.cross(-b), np.cross(y, x), atol=1e-6)
    assert a.dot(b) == pytest.approx(x @ y, abs=1e-6)
    assert isinstance(np.float64(k) * a, sw.Vec)


def test_many_bins_agree_with_numpy_between_edges_and_on_them(run_calculator):
    x = np.concatenate([np.linspace(-3, 3, 500), EDGES, [-np.inf, np.inf]])
    np.testing.assert_array_equal(
        run_calculator(x)[0].get("bin"), np.digitize(x, EDGES, right=True)
    )
