"""Mohamed and Tsang, Fig. 7: a cell with noise in its signal and its curvature."""

from importlib import import_module

from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


CASES = {
    "clean": ("no noise", {"interval": 0.75}),
    "noisy": ("S = 100,000", sperm.NOISY),
    "printed": ("S = 100 as printed", sperm.NOISY | {"signal": 100}),
}


def simulate(run: rp.Run) -> rp.Data:
    data = {}
    for i, (name, (_, options)) in enumerate(CASES.items()):
        model = sperm.cells(run, run.size(128, 16), **options)
        data[name] = sperm.episodes(run.part(i, len(CASES)), model, 10)
    return data | sperm.examples(run, sperm.cells(run, 9, **sperm.NOISY), [10])


def draw(data: rp.Data) -> Figure:
    figure, axes = sperm.three_panels()
    sperm.draw_run(data["episode10"], axes)
    sperm.key(figure, [("learner with noise (S = 100,000), episode 10", sperm.BLUE)])
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    protocol, claims = "learning; episode 10, δt = 0.75 s", []
    last = {name: data[name].sel(episode=10) for name in CASES}
    steps = {name: sperm.split(ends["steps"]) for name, ends in last.items()}
    n = steps["clean"][0].size
    for name in ("noisy", "printed"):
        label, (ours, control) = CASES[name][0], steps[name]
        advantage = rp.difference(control, ours)
        claims += [
            sperm.rate(f"arrive, {label}", last[name]["arrived"], protocol),
            rp.Claim(f"steps, control − learner, {label}", advantage, protocol, rp.Above(0), n=n),
        ]
    delay = rp.difference(steps["noisy"][0], steps["clean"][0])
    return [*claims, rp.Claim("steps, S = 100,000 − no noise", delay, protocol, rp.Above(0), n=n)]
