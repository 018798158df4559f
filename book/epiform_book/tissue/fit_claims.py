"""Figs. 1 and S3 and sections 3.1 and 3.3 of Falcó et al., beside our fits."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from epiform.studies.tissue.published import PUBLISHED
from epiform_book.claims import Claim, Departure, judge
from epiform_book.published import MEASURED_FRONT_SPEED
from epiform_book.recipe import stored_numbers

WATERFALL, KYMOGRAPHS, PROFILES = (
    f"tissue/expansions#fig-expansions-{name}" for name in ("waterfall", "kymographs", "profiles")
)
VALUES, BUDGET = "tissue/expansions#expansions-values", "tissue/certainty#fig-certainty-budget"

DEPARTURES = [
    Departure(
        "tissue",
        "Eq. 5 adds the squared residuals, and has σ in the logarithm.",
        "It subtracts them, and has σ².",
        "As printed, the worst fit would be the likeliest. The authors' code has the right sign.",
        "tissue/expansions#expansions-best",
    ),
    Departure(
        "tissue",
        "The fit is to a two-dimensional movie, averaged over 11 tissues.",
        "The radial profiles of the same tissues, each ring weighted by its area.",
        "The profiles are the form that we could obtain. Their edge is softer, so D is larger.",
        VALUES,
    ),
    Departure(
        "tissue",
        "Errors are independent and of one size, and the first frame is exact.",
        "By default they may be correlated, the first frame noisy, and the replicates different.",
        "Otherwise 95% intervals miss a known truth far more often than one time in twenty.",
        "tissue/certainty#fig-certainty-coverage",
    ),
    Departure(
        "tissue",
        "No cell crosses the border of the domain.",
        "By default the sheet goes on past the view. We reproduce their fits with walls.",
        "Their discs never reach it. In a scratch, walls lower D and raise r.",
        "tissue/certainty#fig-certainty-window",
    ),
]


def _both(values: Iterable[float], form: str) -> str:
    linear, porous = values
    return f"{linear:{form}} (Fisher-KPP), {porous:{form}} (Porous-Fisher)"


def claims() -> list[Claim]:
    """Test each statement against the stored figures of the measured profiles."""
    motion, fits, searches, budget = (
        stored_numbers(f"heinrich_{name}")
        for name in ("kymographs", "profiles", "waterfall", "budget")
    )
    speed, core = motion["speed"], motion["final core"]["measured"]
    speeds, agreeing = [speed[m] for m in PUBLISHED], [searches[m]["agreeing"] for m in PUBLISHED]
    edge, bump, capacity = (
        [fits[m][key] for m in PUBLISHED] for key in ("edge misfit", "bump", "K")
    )
    frames = [np.abs(np.subtract(budget[m]["choice of frames"], 1)).max() for m in PUBLISHED]
    row = partial(judge, "tissue", chapter=KYMOGRAPHS)
    found = [
        row(
            "Fig. 1A, B: micrographs and density maps of one expansion",
            "taken from Heinrich et al.",
            "we have the radial profiles only",
            None,
        ),
        row(
            "Fig. 1C: the mean radial profile of 11 tissues spreads steadily",
            f"{MEASURED_FRONT_SPEED} µm/h, by Heinrich et al.",
            f"{speed['measured']:.1f} µm/h",
            abs(speed["measured"] / MEASURED_FRONT_SPEED - 1) < 0.05,
        ),
        row(
            "Fig. 1D, E: both fitted models follow that expansion",
            "almost identical predictions",
            f"fronts move at {_both(speeds, '.1f')} µm/h",
            np.allclose(speeds, speed["measured"], rtol=0.05),
        ),
        row(
            "Section 3.1: most starts of the optimiser reach the same, best maximum",
            "most",
            f"{_both(agreeing, 'd')} of {searches['fisher-kpp']['starts']}",
            min(agreeing) > searches["fisher-kpp"]["starts"] / 2,
            chapter=WATERFALL,
        ),
        row(
            "Section 3.1: other choices of frames give similar estimates (we take 15% as similar)",
            "similar",
            f"changes of up to {_both(frames, '.0%')}",
            max(frames) < 0.15,
            chapter=BUDGET,
        ),
        row(
            "Fig. S3, section 3.3: Porous-Fisher describes the tissue's edge better",
            "more accurate than Fisher-KPP",
            f"misfit at the edge of {_both(edge, '.0f')} cells/mm²",
            edge[1] < edge[0],
            chapter=PROFILES,
        ),
        row(
            "Section 3.3: neither model has the ring of high density seen at intermediate times",
            "both fail to capture it",
            f"at 27 h the ring exceeds the centre by {fits['bump']:.0%}; {_both(bump, '.0%')}",
            max(bump) < fits["bump"] / 4,
            chapter=PROFILES,
        ),
        row(
            "Section 3.3: late densities exceed the fitted carrying capacity",
            "higher than K",
            f"{core:.0f} cells/mm², against {_both(capacity, '.0f')}",
            core > max(capacity),
            chapter=PROFILES,
        ),
    ]
    for name, model in PUBLISHED.items():
        theirs, ours = list(model.symbols.values()), [fits[name][key] for key in model.symbols]
        found.append(
            row(
                f"Section 3.1: the best {model.law.label} fit of (D, r, K)",
                ", ".join(f"{value:g}" for value in theirs),
                ", ".join(f"{value:.4g}" for value in ours) + ", from the radial profiles",
                np.allclose(ours, theirs, rtol=0.05),
                chapter=VALUES,
            )
        )
    return found
