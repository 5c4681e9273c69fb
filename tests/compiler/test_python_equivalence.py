"""Compiled code returns Python's value or raises. Set HOOK_BATCHES for a larger random sample."""

import enum
import math
import os
import random
import re
import traceback

import numpy as np
import pytest

import abm_swim as sw
from abm_swim.compiler.kernel import Kernel
from abm_swim.engine.lanes import map_lanes
from abm_swim.engine.layout import get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.engine.store import Store

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.75, 0.1, 7.0, 1e-200, 1e200, -1e308, 1e18, 800.0]
FLOATS += [math.nan, math.inf, -math.inf]
INTEGERS = [0, 1, -1, 2, 3, -7, 10, 63, 70, 2**31, 2**62, -(2**63)]
# The documented limits, at which compiled code raises although Python returns a value.
LIMIT_MESSAGES = ("64 bits", "64-bit", "2**53", "the angle exceeds")
MODEL_PART = sw.Ball()


class Mode(enum.IntEnum):
    RUN = 1
    TUMBLE = 3


class Color(enum.Enum):
    RED = 1
    BLUE = 2


GLOBALS = {
    "math": math,
    "np": np,
    "Vec": sw.Vec,
    "map_lanes": map_lanes,
    "Mode": Mode,
    "Color": Color,
    "LARGE_UNSIGNED": 2**64 - 3,
    "PAIR": np.array([1.5, -2.0]),
    "NESTED": (2.0, (np.array([0.25, math.nan, -4.0]), 3)),
}


class Operands(Part):
    hook_index: int = 0
    x: float = 0.0
    y: float = 0.0
    i: int = 0
    j: int = 0
    result: float = 0.0


class Hooks:
    """One kernel for many function bodies, each of which returns a number from x, y, i and j."""

    def __init__(self, bodies):
        self.bodies = bodies
        lines = [f"def hook_{k}(x, y, i, j):\n    {body}" for k, body in enumerate(bodies)]
        lines += ["def dispatch(c):"]
        lines += [
            f"    if c.hook_index == {k}: c.result = hook_{k}(c.x, c.y, c.i, c.j)"
            for k in range(len(bodies))
        ]
        lines += ["    return 0", "def run(lanes): return map_lanes(dispatch, lanes)"]
        self.scope = GLOBALS | {"__name__": "generated"}
        exec("\n".join(lines), self.scope)
        self.store = Store(Operands(), None)
        self.store.fill(self.store.grow(3), Operands())
        self.kernel = Kernel(self.scope["run"], self.store.layout, get_layout(MODEL_PART), ())
        assert self.kernel.failure is None, self.kernel.failure

    def run_compiled(self, index, *operands):
        for name, value in zip(("hook_index", *"xyij"), (index, *operands), strict=True):
            self.store.set(name, value)
        self.kernel(self.store, pack_values(MODEL_PART, get_layout(MODEL_PART)), ())
        return self.store.get("result")[0]

    def run_python(self, index, *operands):
        with np.errstate(all="ignore"):
            return float(self.scope[f"hook_{index}"](*operands))

    def compare(self, index, operands, tolerance):
        """Return "value", "error" or "limit"; fail if the two modes disagree."""
        expected, actual = (
            capture_outcome(run, index, *operands) for run in (self.run_python, self.run_compiled)
        )
        message = f"{self.bodies[index]}\nx, y, i, j = {operands}: {actual!r} != {expected!r}"
        if isinstance(actual, Exception) and any(text in str(actual) for text in LIMIT_MESSAGES):
            return "limit"
        if isinstance(expected, Exception):
            assert isinstance(actual, Exception), message
            expected_type = ValueError if "complex" in str(expected) else type(expected)
            # An IndexError is raised at once, so it precedes an earlier, deferred error.
            assert type(actual) in (expected_type, IndexError), message
            return "error"
        assert actual == pytest.approx(expected, tolerance, 0, nan_ok=True), message
        return "value"


def capture_outcome(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return error


# In a template, F is a float, I an integer, B a bool and V a Vec.
LEAVES = {
    "F": ["x", "y", "x", "y", "0.0", "1.5", "NESTED[0]", "math.inf"],
    "I": ["i", "j", "i", "j", "2", "-3", "NESTED[1][1]"],
    "B": ["x < y", "i == j", "x != x"],
    "V": ["Vec(x, y)", "Vec(1, 0)", "Vec(y, i, x)"],
}
TEMPLATES = {
    "F": "F + F|F - F|F * F|F / F|F % F|F // F|-F|abs(F)|min(F, F)|max(F, F, F)|F * I|F / I"
    "|F if B else F|math.sqrt(F)|V.norm()|V.dot(V)|V.z|V.x|float(NESTED[1][0][I % 4])",
    "I": "I + I|I - I|I * I|I // I|I % I|-I|abs(I)|I << I % 80|I >> I|I & I|int(F)|round(F)"
    "|math.floor(F)|math.ceil(F)|I if B else I|I ** 2|max(I, I)|B + B",
    "B": "F < F|F >= F|F == F|I < I|math.isnan(F)|math.isinf(F)|not B|B and B|B or B",
    "V": "V + V|V - V|V * F|F * V|V / F|-V|V.cross(V)|V.unit()|V + (F, F)|(F, I, F) - V",
}
# These agree only to rounding, so they are applied last.
INEXACT = (
    "math.sin(F)|math.cos(F)|math.exp(F)|math.log(F)|math.tanh(F)|math.acos(F)|math.atan2(F, F)"
    "|math.hypot(F, F)|math.hypot(F, F, F)|F ** F|F ** 2|F ** (I % 9 - 4)|I ** (I % 80 - 9)|I / I"
    "|np.log(F)|np.sqrt(F)|np.sin(F)|math.log10(F)|math.cosh(F)|math.pow(F, F)|V.angle()"
)


def expand_template(rng, template, depth):
    def expand(match):
        kind = match[0]
        if depth == 0 or rng.random() < 0.25:
            return f"({rng.choice(LEAVES[kind])})"
        return f"({expand_template(rng, rng.choice(TEMPLATES[kind].split('|')), depth - 1)})"

    return re.sub(r"\b[FIBV]\b", expand, template)


def generate_hook(rng):
    """Return a function body and the relative tolerance of its result."""
    if rng.random() < 0.4:
        return expand_template(rng, "return " + rng.choice(INEXACT.split("|")), 1), 1e-13
    statements = rng.choice(
        [
            ["return F"],
            ["return I"],
            ["if B: z = F", "elif B: z = F", "return z"],
            ["z = F", "for _ in range(I % 3): z += F", "return z"],
            ["v = V", "v += V", "return v.y if B else v.norm()"],
        ]
    )
    return expand_template(rng, "\n    ".join(statements), 2), 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HOOK_BATCHES", 1))))
def test_generated_hooks_agree_with_python(seed):
    rng = random.Random(seed)
    bodies, tolerances = zip(*[generate_hook(rng) for _ in range(40)], strict=True)
    hooks, outcomes = Hooks(bodies), []
    for index, tolerance in enumerate(tolerances):
        for _ in range(60):
            operands = (*rng.choices(FLOATS, k=2), *rng.choices(INTEGERS, k=2))
            outcomes.append(hooks.compare(index, operands, tolerance))
    assert outcomes.count("value") > 0.5 * len(outcomes)
    assert outcomes.count("error") > 0.02 * len(outcomes)


NAN, INF = math.nan, math.inf
UNASSIGNED = "if x > 0: z = 1.0\n    elif x < 0: z = 2.0\n    return z"
CASES = [
    ("return x * 2 ** i", (3.0, 0.0, -1, 0), "value"),
    ("return pow(j, i) + i ** -1", (0.0, 0.0, -2, 4), "value"),
    ("return j ** i", (0.0, 0.0, 70, 2), "limit"),
    ("return j ** i", (0.0, 0.0, -1, 0), "error"),
    ("return x ** i", (1e-200, 0.0, -2, 0), "error"),
    ("return (-Vec(1, i)).angle()", (0.0, 0.0, 0, 0), "value"),
    ("return LARGE_UNSIGNED % i", (0.0, 0.0, 10, 0), "limit"),
    ("return (LARGE_UNSIGNED >> 1) % i", (0.0, 0.0, 10, 0), "value"),
    ("return i * j", (0.0, 0.0, 2**40, 2**40), "limit"),
    ("return i + j", (0.0, 0.0, 2**62, 2**62), "limit"),
    ("return math.isnan((Vec(x, y) - Vec(1, 2)).norm())", (NAN, 0.0, 0, 0), "value"),
    ("return Vec(0, 1).dot(Vec(x, y))", (NAN, 1.0, 0, 0), "value"),
    ("return math.sqrt(x * x - y * y)", (0.1, 0.1, 0, 0), "value"),
    (UNASSIGNED, (0.0, 0.0, 0, 0), "error"),
    (UNASSIGNED, (-1.0, 0.0, 0, 0), "value"),
    ("for k in range(i): z = x\n    return z + k", (1.0, 0.0, 0, 0), "error"),
    ("return math.hypot(x, y)", (1e-200, 1e-200, 0, 0), "value"),
    ("return math.hypot(x, y)", (1e200, 1e200, 0, 0), "value"),
    ("return math.atan2(x, y)", (INF, -INF, 0, 0), "value"),
    ("return math.sin(x)", (1e22, 0.0, 0, 0), "limit"),
    ("return math.log(x, y)", (8.0, 2.0, 0, 0), "value"),
    ("return x / y", (1.0, 0.0, 0, 0), "error"),
    ("return (Vec(x) / y).x", (1.0, 0.0, 0, 0), "error"),
    ("return x / y if y else 0.0", (1.0, 0.0, 0, 0), "value"),
    ("return np.divide(x, y)", (1.0, 0.0, 0, 0), "value"),
    ("return max((x, y)) + min(y, x)", (1.0, NAN, 0, 0), "value"),
    (
        "return (np.tanh(PAIR * x) + np.sin(PAIR) + np.sqrt(PAIR**2)).sum()",
        (0.3, 0.0, 0, 0),
        "value",
    ),
    (
        "v = Vec(x, y, 1)\n    v += PAIR\n    return (PAIR - v).dot(PAIR) + v.z",
        (1.0, 2.0, 0, 0),
        "value",
    ),
    ("return (Vec(x) + np.zeros(i)).x", (1.0, 0.0, 4, 0), "error"),
    ("return Mode.TUMBLE.value + (i == Mode.RUN)", (0.0, 0.0, 1, 0), "value"),
    ("return (Color.RED if i else Color.BLUE) == Color.RED", (0.0, 0.0, 1, 0), "value"),
]


@pytest.fixture(scope="module")
def case_hooks():
    return Hooks([*dict.fromkeys(body for body, _, _ in CASES)])


@pytest.mark.xdist_group("case_hooks")
@pytest.mark.parametrize(("body", "operands", "expected"), CASES)
def test_edge_case_agrees_with_python(case_hooks, body, operands, expected):
    assert case_hooks.compare(case_hooks.bodies.index(body), operands, 1e-14) == expected


def compute_ratio(c):
    if c.i < 0:
        scale = 2.0
    elif c.i > 0:
        scale = math.sqrt(c.y)
    c.j = c.x
    c.result = scale * math.log(c.x) / c.y + (c.i * c.i + 1)
    return 7


def compute_ratios(lanes):
    return map_lanes(compute_ratio, lanes)


def test_checks_keep_a_loop_vectorised():
    store = Store(Operands(), None)
    store.fill(store.grow(150), Operands(x=1.0, y=4.0, i=1))
    kernel = Kernel(compute_ratios, store.layout, get_layout(MODEL_PART), ())
    assert kernel.vectorised("compute_ratio")
    model_data = pack_values(MODEL_PART, get_layout(MODEL_PART))
    assert kernel(store, model_data, ()) == 7  # the zero-filled padding lanes fail, unreported
    assert (store.get("result") == 2).all()

    store.set("y", 0.0, np.array([149]))
    with pytest.raises(ZeroDivisionError, match="division by zero") as caught:
        kernel(store, model_data, (), threads=2)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert frame.line.startswith("c.result = scale")


class Navigator(sw.Swimmer):
    goal: sw.Vec = sw.Vec(math.nan, math.nan)
    nan_count: int = 0

    def sense(self):
        self.position += GLOBAL_STEPS[0]
        heading = self.heading
        self.heading = self.goal  # normalised by the framework's own Vec arithmetic
        self.nan_count = math.isnan(self.heading.x) + math.isnan((self.goal - self.position).norm())
        self.heading = heading


GLOBAL_STEPS = (np.array([0.0, 1.0]),)


@pytest.mark.slow
@pytest.mark.parametrize("compile", [False, True])
def test_swimmer_sees_nan_and_edits_to_a_nested_array(compile):
    model = sw.SwimModel(sw.Domain(10, 10), dt=0.1, rng=0, compile=compile)
    swimmer = Navigator(model, position=(0, 0), speed=0)
    try:
        model.step()
        start, GLOBAL_STEPS[0][1] = swimmer.position.y, 3.0
        model.step()
    finally:
        GLOBAL_STEPS[0][1] = 1.0
    assert (swimmer.position.y - start, swimmer.nan_count) == (3, 2)
    assert model.compiled == compile
