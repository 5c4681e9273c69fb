"""The benchmark's swimmers as people write them without abm_swim, all in float64.

Each gyrotactic version takes stochastic Heun steps of 0.1 in Taylor-Green flow at Φ = 0.3 and
Ψ = 1, reads the paper's 12 states every 5 steps, and does Q-learning when the state changes or
after 40 readings. Each `make_...(count)` returns `advance(steps)`, which returns the heights.
"""

import math

import mesa
import numba
import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent

DT, SPEED, ALIGNMENT, NOISE = 0.1, 0.3, 1.0, math.sqrt(2 * 1e-4 * 0.1)
ALPHA, GAMMA, INITIAL_VALUE, READING_INTERVAL, DECISION_TIMEOUT = 0.1, 0.99, 300.0, 5, 40
STEER_X, STEER_Y = np.array([1.0, 0.0, -1.0, 0.0]), np.array([0.0, 1.0, 0.0, -1.0])


def make_equations(lib, decorate=lambda function: function):
    """The step and the sensor, for `math` (scalars) or NumPy or JAX (arrays)."""
    sin, cos, floor = lib.sin, lib.cos, lib.floor

    @decorate
    def rates(x, y, angle, kx, ky):
        sx, cx, sy, cy, px, py = sin(x), cos(x), sin(y), cos(y), cos(angle), sin(angle)
        turn = (px * ky - py * kx) / (2 * ALIGNMENT) + 0.5 * cx * cy
        return SPEED * px - 0.5 * cx * sy, SPEED * py + 0.5 * sx * cy, turn

    @decorate
    def heun(x, y, angle, kx, ky, nx, ny, na):
        x1, y1, a1 = x + NOISE * nx, y + NOISE * ny, angle + NOISE * na
        u, v, w = rates(x, y, angle, kx, ky)
        u2, v2, w2 = rates(x1 + u * DT, y1 + v * DT, a1 + w * DT, kx, ky)
        return x1 + 0.5 * DT * (u + u2), y1 + 0.5 * DT * (v + v2), a1 + 0.5 * DT * (w + w2)

    @decorate
    def sense(x, y, angle):
        vorticity = cos(x) * cos(y)
        level = 1 * (vorticity > -1 / 3) + 1 * (vorticity > 1 / 3)
        return 4 * level + floor(angle * (2 / math.pi) + 0.5) % 4

    return heun, sense


def sample_starts(count):
    return np.random.default_rng(0).uniform(0, math.tau, (3, count))


def make_mesa(count):
    heun, sense = make_equations(math)

    class Swimmer(ContinuousSpaceAgent):
        def __init__(self, model, x, y, angle):
            super().__init__(model.space, model)
            self.position, self.angle = (x, y), angle
            self.q = np.full((12, 4), INITIAL_VALUE)
            self.state, self.action = sense(x, y, angle), 1
            self.height = self.last_height = y
            self.ticks = self.waited = 0

        def step(self):
            x, y = self.position.tolist()
            kx, ky = STEER_X.item(self.action), STEER_Y.item(self.action)
            noise = [self.random.gauss() for _ in range(3)]
            x, new_y, self.angle = heun(x, y, self.angle, kx, ky, *noise)
            self.position, self.height = (x, new_y), self.height + new_y - y
            self.ticks += 1
            if self.ticks % READING_INTERVAL == 0:
                state, self.waited = sense(x, new_y, self.angle), self.waited + 1
                if state != self.state or self.waited >= DECISION_TIMEOUT:
                    target = self.height - self.last_height + GAMMA * self.q[state].max()
                    pair = self.state, self.action
                    self.q[pair] += ALPHA * (target - self.q[pair])
                    self.state, self.action = state, int(self.q[state].argmax())
                    self.last_height, self.waited = self.height, 0

    model = mesa.Model(rng=0)
    model.space = ContinuousSpace([[0, math.tau]] * 2, torus=True, random=model.random)
    for x, y, angle in sample_starts(count).T.tolist():
        Swimmer(model, x, y, angle)

    def advance(steps):
        for _ in range(steps):
            model.agents.do("step")
        return np.array(model.agents.get("height"))

    return advance


def make_numpy(count):
    heun, sense = make_equations(np)
    rng, now = np.random.default_rng(0), sample_starts(count)
    q, state = np.full((count, 12, 4), INITIAL_VALUE), sense(*now).astype(int)
    action, waited, last_height = np.ones(count, int), np.zeros(count, int), now[1].copy()

    def advance(steps):
        for _ in range(steps // READING_INTERVAL):
            kx, ky = STEER_X[action], STEER_Y[action]
            for _ in range(READING_INTERVAL):
                now[:] = heun(*now, kx, ky, *rng.standard_normal((3, count)))
            sensed, waited[:] = sense(*now).astype(int), waited + 1
            due = np.flatnonzero((sensed != state) | (waited >= DECISION_TIMEOUT))
            pair = due, state[due], action[due]
            target = now[1, due] - last_height[due] + GAMMA * q[due, sensed[due]].max(axis=1)
            q[pair] += ALPHA * (target - q[pair])
            state[due], action[due] = sensed[due], q[due, sensed[due]].argmax(axis=1)
            last_height[due], waited[due] = now[1, due], 0
        return now[1].copy()

    return advance


def make_jax(count):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    heun, sense = make_equations(jnp)
    rows = jnp.arange(count)

    def reading(carry, key):
        now, q, state, action, waited, last_height = carry
        kx, ky = jnp.asarray(STEER_X)[action], jnp.asarray(STEER_Y)[action]
        noise = jax.random.normal(key, (READING_INTERVAL, 3, count))
        now, _ = jax.lax.scan(lambda now, n: (heun(*now, kx, ky, *n), None), now, noise)
        sensed = sense(*now).astype(int)
        due = (sensed != state) | (waited + 1 >= DECISION_TIMEOUT)
        target = now[1] - last_height + GAMMA * q[rows, sensed].max(axis=1)
        q = q.at[rows, state, action].add(due * ALPHA * (target - q[rows, state, action]))
        new = sensed, q[rows, sensed].argmax(axis=1), 0, now[1]
        old = state, action, waited + 1, last_height
        return (now, q, *(jnp.where(due, a, b) for a, b in zip(new, old, strict=True))), None

    run = jax.jit(lambda carry, keys: jax.lax.scan(reading, carry, keys)[0])
    now, ones = tuple(map(jnp.asarray, sample_starts(count))), jnp.ones(count, int)
    held = [
        (
            now,
            jnp.full((count, 12, 4), INITIAL_VALUE),
            sense(*now).astype(int),
            ones,
            0 * ones,
            now[1],
        )
    ]

    def advance(steps):
        held.append(
            run(held[-1], jax.random.split(jax.random.key(len(held)), steps // READING_INTERVAL))
        )
        return np.asarray(held[-1][0][1])

    return advance


_heun, _sense = make_equations(math, numba.njit(inline="always"))


@numba.njit(error_model="numpy")
def _scalar_loop(now, q, memory, last_height, readings, rng):
    for i in range(now.shape[1]):
        x, y, angle = now[0, i], now[1, i], now[2, i]
        state, action, waited = memory[i, 0], memory[i, 1], memory[i, 2]
        for _ in range(readings):
            kx, ky = STEER_X[action], STEER_Y[action]
            for _ in range(READING_INTERVAL):
                nx, ny, na = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
                x, y, angle = _heun(x, y, angle, kx, ky, nx, ny, na)
            sensed, waited = _sense(x, y, angle), waited + 1
            if sensed != state or waited >= DECISION_TIMEOUT:
                target = y - last_height[i] + GAMMA * q[i, sensed, _get_best_action(q, i, sensed)]
                q[i, state, action] += ALPHA * (target - q[i, state, action])
                state, action, waited, last_height[i] = sensed, _get_best_action(q, i, sensed), 0, y
        now[0, i], now[1, i], now[2, i] = x, y, angle
        memory[i, 0], memory[i, 1], memory[i, 2] = state, action, waited


@numba.njit(inline="always")
def _get_best_action(q, i, state):
    best = 0
    for action in range(1, q.shape[2]):
        if q[i, state, action] > q[i, state, best]:
            best = action
    return best


def make_numba(count):
    now, q, rng = (
        sample_starts(count),
        np.full((count, 12, 4), INITIAL_VALUE),
        np.random.default_rng(0),
    )
    memory, last_height = np.ones((count, 3), int), now[1].copy()

    def advance(steps):
        _scalar_loop(now, q, memory, last_height, steps // READING_INTERVAL, rng)
        return now[1].copy()

    return advance


@numba.njit(error_model="numpy")
def _sperm_loop(now, q, decisions, rng):
    for i in range(len(now)):
        x, y, angle, level, state = now[i, 0], now[i, 1], now[i, 2], int(now[i, 3]), int(now[i, 4])
        before, s, c = 10 / math.sqrt(x * x + y * y), math.sin(angle), math.cos(angle)
        for _ in range(decisions):
            action = int(3 * rng.random()) if rng.random() < 0.1 else _get_best_action(q, i, state)
            level = min(4, max(-4, level + action - 1))
            curvature = 0.03 + 0.006 * level
            angle += 120 * 0.5 * curvature
            s2, c2 = math.sin(angle), math.cos(angle)
            x, y, s, c = x + (s2 - s) / curvature, y - (c2 - c) / curvature, s2, c2
            after = 10 / math.sqrt(x * x + y * y)
            sensed = 9 * (after > before) + level + 4
            q[i, state, action] = (
                1 / before - 1 / after + 0.8 * q[i, sensed, _get_best_action(q, i, sensed)]
            )
            state, before = sensed, after
        now[i, 0], now[i, 1], now[i, 2], now[i, 3], now[i, 4] = x, y, angle, level, state


def make_numba_sperm(count):
    """The paper's 2D sperm, on exact arcs; a step is a decision."""
    now = np.tile([360.0, -360, 0, 0, 4], (count, 1))
    now[:, 2], q, rng = sample_starts(count)[2], np.zeros((count, 18, 3)), np.random.default_rng(0)
    return lambda steps: _sperm_loop(now, q, steps, rng)
