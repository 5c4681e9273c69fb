"""Discs that each leave one offspring and then die, so that rows are reused."""

import abm_swim as sw


class Parameters(sw.Parameters):
    swimmers: int = sw.option(3, "Discs at the start", ge=1)
    lifetime: float = sw.option(1.0, "Age at which a disc divides; it dies one step later", gt=0)


class Disc(sw.Swimmer):
    """Swims along +x, and places its offspring one unit further along y."""

    radius: float = 0.5
    lifetime: float = 1.0
    has_divided: bool = False

    def sense(self):
        if self.has_divided and self.age > self.lifetime:
            self.remove()
        self.has_divided = self.age > self.lifetime
        if self.lifetime < self.age <= self.lifetime + self.model.dt:
            self.spawn_offspring(sw.Vec(0, 1))


def build(p):
    model = sw.SwimModel(sw.Periodic(20, 20), dt=0.25, rng=p.seed, threads=1, compile=False)
    positions = [(2, 2 + 6 * index) for index in range(p.swimmers)]
    lifetimes = [p.lifetime + 0.1 + 0.25 * index for index in range(p.swimmers)]
    Disc.create_agents(model, p.swimmers, position=positions, heading=(1, 0), lifetime=lifetimes)
    return model


def phases(p):
    return {"evaluation": sw.Evaluate(4.0)}


def measure(p, results):
    return {"swimmer_count": results["evaluation"].sizes["swimmer"]}
