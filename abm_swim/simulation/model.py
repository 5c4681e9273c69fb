"""The Mesa model that hosts fields and swimmers."""

import copy
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import cast, override

import loky
import mesa
import numpy as np

from abm_swim.engine.attribute import VersionTokens
from abm_swim.engine.hooks import overrides_hook
from abm_swim.engine.layout import Layout, get_layout, pack_values
from abm_swim.engine.part import Part
from abm_swim.errors import InputError
from abm_swim.fields.base import Field
from abm_swim.fields.collection import Fields
from abm_swim.geometry.domain import Ball, Domain
from abm_swim.simulation.chemicals.system import ChemicalSystem
from abm_swim.simulation.coupling import describe_coupling
from abm_swim.simulation.faults import validate_swimmer
from abm_swim.simulation.features import FeatureFlags
from abm_swim.simulation.population import Population
from abm_swim.simulation.scheduler import Scheduler
from abm_swim.simulation.space import SwimSpace
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.support.limits import require_count, require_number

DEFAULT_MAX_SWIMMERS = 2_000_000
Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | np.random.BitGenerator


class SwimModel(FeatureFlags, mesa.Model):
    """Swimmers of any kinds in a domain with named fields.

    A model can be pickled or deep-copied, and the copy continues exactly as the original would.

    Args:
        domain: The box, its edges and its solids.
        fields: Fields by name. All flows among them are added up and carry every swimmer.
        dt: The physical time of one `step()`, which swimmers divide into the substeps they need.
            By default it is the shortest interval of any sensor, or 0.1 if a sensor has none.
        rng: The seed, or a NumPy generator or `SeedSequence` from which one is drawn.
        target: The ball that swimmers arrive in, if there is one.
        length_unit: The unit of length, for labels.
        time_unit: The unit of time, for labels.
        threads: The number of threads; by default, one per core. Results do not depend on it.
        compile: False runs every swimmer in Python, for example under a debugger. Setting the
            environment variable `ABM_SWIM_PYTHON` to 1 does the same.

    Attributes:
        seed: The integer seed that reproduces this model.
        clock: The physical time. Mesa's own `time` and `steps` count steps.
        max_swimmers: Births that would exceed this number stop the run; 2,000,000 by default.
        notices: The reasons why any swimmers run in Python.
    """

    hooks = ("update_environment",)

    def __init__(
        self,
        domain: Domain,
        fields: Mapping[str, Field] | None = None,
        *,
        dt: float | None = None,
        rng: Seed | None = None,
        target: Ball | None = None,
        length_unit: str = "",
        time_unit: str = "",
        threads: int | None = None,
        compile: bool = True,
    ) -> None:
        self.seed = _get_integer_seed(rng)
        require_count("threads", threads)
        self._settable.add("step")  # Mesa wraps it
        mesa.Model.__init__(self, rng=self.seed)
        Part.__init__(self, domain=domain, fields=Fields(fields or {}), target=target or Ball())
        self._init_clock()
        self.length_unit, self.time_unit = length_unit, time_unit
        self.threads = threads or loky.cpu_count()  # which respects a batch job's limit
        self.compile = compile and os.environ.get("ABM_SWIM_PYTHON", "0") in ("", "0")
        self.notices: list[str] = []
        self.max_swimmers = DEFAULT_MAX_SWIMMERS
        self.is_staged = self._are_features_current = False
        self.scheduler, self._chemicals = Scheduler(self), ChemicalSystem(self)
        self.plain_agents: dict[mesa.Agent, None] = {}
        self.membership_version = 0  # changes when an agent is added or removed
        self.on_remove: Callable[[Population, np.ndarray], None] | None = None
        self._selections: dict[int, object] = {}  # a cache for `get_values` and `set_values`
        self._packed = np.zeros(0)
        self._packed_version: object = None
        self._environment_contents: list[tuple[Layout, bytes]] = []
        self.space = SwimSpace(self)
        if dt is not None:
            self.dt = dt
        self.prepare(settle_dt=False)

    @override
    def step(self) -> None:
        """Advance every agent by `dt`."""
        self.scheduler.run_step()

    def advance(self, steps: int) -> bool:
        """Do the same as `steps` calls of `step()`, in few kernel calls where that is possible.

        Args:
            steps: The number of steps.

        Returns:
            Whether any swimmer is still in an episode.
        """
        require_number("steps", steps, integer=True, ge=0)
        return self.scheduler.advance(int(steps))

    def update_environment(self) -> None:
        """Override this to run Python in every step, after swimmers move and before they sense.

        Values that it gives to swimmers or fields affect the rewards and readings of the same step.
        """

    def _call_update_environment(self) -> None:
        self.update_environment()

    def restart(self, episodes: float = 1) -> None:
        """Set the clock to 0, reset the chemicals, and start every swimmer on new episodes.

        Args:
            episodes: The number of consecutive episodes that each swimmer runs.
        """
        self.clock = 0.0
        self._chemicals.reset()
        for population in self.populations:
            population.stop_episodes()
            population.start_episodes(population.rows, episodes)

    def reseed(self, rng: np.random.Generator) -> None:
        """Seed the random generators of the model and of every swimmer from `rng`."""
        self.reset_rng(rng.integers(2**63))
        self.random.seed(int(rng.integers(2**63)))
        for population in self.populations:
            population.seed(population.rows, rng)

    @property
    def swimmer_steps(self) -> int:
        """The number of substeps that the current swimmers have taken."""
        return sum(population.substep_count for population in self.populations)

    @property
    def compiled(self) -> bool:
        """Whether every swimmer runs compiled. Reading it compiles them."""
        self.prepare()
        return all(population.get_kernel() for population in self.populations)

    @property
    def has_interactions(self) -> bool:
        """Whether swimmers can affect each other, so that they are not independent samples."""
        return bool(describe_coupling(self))

    @property
    def has_python_stage(self) -> bool:
        """Whether every step runs Python code other than the swimmers' hooks."""
        cls = type(self)
        return (
            cls.step is not SwimModel.step
            or (
                cls.update_environment is not SwimModel.update_environment
                and overrides_hook(cls, "update_environment")
            )
            or bool(self.plain_agents)
        )

    def prepare(self, settle_dt: bool = True) -> None:
        """Bring what compiled code sees of the model up to date.

        Args:
            settle_dt: Whether to fix a default `dt` at the value that the current sensors give.
        """
        for population in self.populations:
            population.validate_assignments()
        if settle_dt and not self._is_tick_current:
            self._update_tick()
        if settle_dt and not self._are_features_current:
            self._update_features()
        if self._packed_version is VersionTokens.values:
            return
        version, parts = VersionTokens.values, (self.domain, self.fields, self.target)
        if self._chemicals.is_stale or self._environment_contents != [*map(_get_contents, parts)]:
            self._update_derived_values()
            self._environment_contents = [_get_contents(part) for part in parts]
        self._layout = get_layout(self)
        packed = pack_values(self, self._layout)
        if len(self._packed) and packed.tobytes() != self._packed.tobytes():
            for population in self.populations:
                population.invalidate_substeps()
        self._packed, self._packed_version = packed, version

    @override
    def _update_derived_values(self) -> None:
        if self.domain.dims != self.space.ndims:
            raise InputError("A model keeps its dimensions; make a new one to change them.")
        self._chemicals.bind_fields()
        super()._update_derived_values()
        self.length_unit = self.fields.resolve_unit("length_unit", self.length_unit)
        self.time_unit = self.fields.resolve_unit("time_unit", self.time_unit)
        self.space.set_domain(self.domain)
        for population in self.populations:
            validate_swimmer(population.prototype)

    def __getstate__(self) -> dict[str, object]:
        self.prepare(settle_dt=False)
        # These hold addresses and object ids, so the copy must compute its own.
        caches: dict[str, object] = {
            "_packed": np.zeros(0),
            "_packed_version": None,
            "_layout": None,
            "_environment_contents": [],
        }
        return cast(dict, super().__getstate__()) | caches | {"_selections": {}, "on_remove": None}

    def __copy__(self) -> SwimModel:
        return copy.deepcopy(self)

    def step_plain_agents(self) -> None:
        """Call `step()` of each agent that is not a swimmer, in order of creation."""
        for agent in list(self.plain_agents):
            if agent in self.plain_agents:
                agent.step()

    @override
    def _advance_time(self, until: float) -> None:
        scheduler = self.scheduler
        was_in_step, scheduler.is_in_mesa_step = scheduler.is_in_mesa_step, True
        try:
            mesa.Model._advance_time(self, until)
        finally:
            scheduler.is_in_mesa_step = was_in_step

    @override
    def register_agent(self, agent: mesa.Agent) -> None:
        super().register_agent(agent)
        self._note_membership_change()
        if not isinstance(agent, Swimmer):
            self.plain_agents[agent] = None

    @override
    def deregister_agent(self, agent: mesa.Agent) -> None:
        super().deregister_agent(agent)
        self._note_membership_change()
        self.plain_agents.pop(agent, None)

    def _note_membership_change(self) -> None:
        self.__dict__["membership_version"] += 1
        self._selections.clear()

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__}(dt={self.dt:g}, seed={self.seed})", repr(self.domain)]
        lines += [f"{name}: {field!r}" for name, field in self.fields.items()]
        for p in self.populations:
            parts = (type(part).__name__ for part in (p.prototype.sensor, p.prototype.learner))
            kind = type(p.prototype).__name__
            lines.append(f"{p.group}: {len(p.rows)} × {kind} with {' and '.join(parts)}")
        return "\n├─ ".join(lines[:-1]) + "\n└─ " + lines[-1]


def _get_integer_seed(rng: Seed | None) -> int:
    if isinstance(rng, numbers.Number | str):
        require_count("The seed", rng, 0)
    if isinstance(rng, int | np.integer):
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def _get_contents(part: Part) -> tuple[Layout, bytes]:
    layout = get_layout(part)
    return layout, pack_values(part, layout).tobytes()
