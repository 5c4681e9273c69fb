"""Every bundled figure, at the quick size: it is drawn, and shows its main effect."""

import pytest
from PIL import Image

from abm_swim.reproduction.output import Reproduction
from abm_swim.reproduction.scripts import Run, list_bundled_figures, load_figures

pytestmark = pytest.mark.slow
INFINITY = float("inf")
# Each range excludes the value of untrained swimmers.
EXPECTED_RANGES = {
    "gravitaxis-1": {
        "naive trapped at C (%)": (90, 100),
        "ascent, smart − naive, at A": (1, 3.1),
        "ascent, smart − naive, at C": (0.8, 1.6),
    },
    "gravitaxis-2": {"ascent, worst of ten − naive": (1, 1.6)},
    "gravitaxis-3": {"ascent, smart − naive, at Φ = 0.1": (1, 3.1)},
    "gravitaxis-4": {
        "ascent, smart − naive, β = 0.7": (1, 2.5),
        "ascent, smart − naive, β = 0.3": (0.1, 1.6),
    },
    "gravitaxis-unsteady": {
        "ascent, smart − naive, transferred, at A": (0.8, 2.2),
        "ascent, smart − naive, retrained, at C": (0.8, 2),
    },
    "sperm-2": {"steps to arrive": (3000, 6500), "stay at the egg (%)": (25, 100)},
    "sperm-3": {"steps to arrive, episode 10": (900, 1700), "stay at the egg (%)": (25, 100)},
    "sperm-4": {
        "time to arrive from 255 µm, learning (s)": (180, 420),
        "time to arrive from 255 µm, Friedrich-Jülicher (s)": (135, 180),
    },
    "sperm-5": {
        "end inside 50 µm, episode 10 (%)": (55, 100),
        "ever arrive, episode 10, X = 1,000 (%)": (0, 25),
    },
    "sperm-6": {
        "rise from δκ = 0.002, δt = 0.5 (%)": (50, 100),
        "fall to δκ = 0.01, δt = 0.75 (%)": (50, 100),
    },
    "sperm-7": {"steps, S = 100,000 − no noise": (500, INFINITY)},
    "sperm-8": {"Σ n, no noise": (6500, 9700), "Σ n, S = 100,000 − no noise": (15_000, INFINITY)},
    "sperm-9": {
        "steps to arrive, 3D out-of-phase": (200, 1500),
        "steps to arrive, 3D in-phase": (200, 1500),
    },
}


@pytest.mark.parametrize("name", list_bundled_figures())
def test_figure_is_drawn_and_shows_its_main_effect(name, tmp_path):
    result = Reproduction(tmp_path)
    result.add_figure(name, load_figures([name])[name], Run(quick=True))

    assert result.failures == {}
    with Image.open(tmp_path / f"{name}.png") as image:
        assert image.width in (3.4 * 300, 7 * 300)  # one column or two
    assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    claims = {claim.quantity: claim for claim in result.claims[name]}
    assert len(claims) == len(result.claims[name])
    for quantity, (low, high) in EXPECTED_RANGES[name].items():
        assert low <= claims[quantity].ours.value <= high, quantity
    for quantity, claim in claims.items():
        if quantity.startswith(("arrive", "ever arrive", "stay", "end inside 50")):
            assert claim.control is not None, f"{quantity} lacks its random control"


def test_every_bundled_figure_has_expected_ranges():
    assert list_bundled_figures() == list(EXPECTED_RANGES)
