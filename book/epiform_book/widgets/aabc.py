"""AABC beside the yardstick, for any bank size, k, acceptance fraction and summaries."""

from functools import cache, lru_cache

import numpy as np
from matplotlib.figure import Figure

from epiform.inference.aabc import ACCEPT, NEIGHBOURS, imitate
from epiform.inference.abc import Posterior
from epiform.inference.bank import Bank
from epiform.kidney.morphometry import STATISTICS
from epiform.plots import style
from epiform.studies.kidney.result import LABELS
from epiform.studies.kidney.simulator import PAPER_STATISTICS
from epiform.widgets.explorer import Control, Explorer
from epiform_book import legend
from epiform_book.kidney.bank import TRUTH, paper_bank, synthetic_explants
from epiform_book.kidney.yardstick import (
    BANK_SIZES,
    NEIGHBOUR_COUNTS,
    SETS,
    best_share,
    posterior_distance,
    regression,
)

SUMMARIES = {
    "branch points": ("branch_points",),
    "area": ("area",),
    "both (paper)": PAPER_STATISTICS,
    "all six": STATISTICS,
}
_PROPOSALS = 10_000  # fewer than the paper's, so that the picture keeps up with the slider


def draw(m: int, k: int, accept: float, summaries: str) -> Figure:
    """Draw AABC's accepted proposals under the yardstick's draws, for the synthetic explants."""
    statistics, yardstick = SUMMARIES[summaries], _yardstick()
    imitations = _imitations(m, k, statistics)
    posterior = best_share(imitations, accept=accept)(synthetic_explants(statistics))
    fig, axes = style.figure(1, 2, height=3.2, quick=True)
    panels = [("c2", (40, 280), "c1", (-40, -20)), ("threshold", (0.1, 0.4), "p_move", (0, 1))]
    for ax, (x, xlim, y, ylim) in zip(axes, panels, strict=True):
        for label, found, method in [("AABC", posterior, "aabc"), ("yardstick", yardstick, "abc")]:
            colour = legend.METHOD[method]
            ax.plot(found.draws[x], found.draws[y], ".", ms=2.5, color=colour, label=label)
        ax.plot(TRUTH[x], TRUTH[y], "+", ms=12, color=style.TRUTH, label="truth")
        ax.set(xlim=xlim, ylim=ylim, xlabel=LABELS[x], ylabel=LABELS[y])
    axes[0].legend(loc="upper right")
    distance = posterior_distance(posterior, yardstick)
    fig.suptitle(f"m = {m}, k = {k}, best {accept:.1%}: distance {distance:.3f}", size="medium")
    return fig


@cache
def _yardstick() -> Posterior:
    return regression()(synthetic_explants())


@lru_cache(maxsize=4)
def _imitations(m: int, k: int, statistics: tuple[str, ...]) -> Bank:
    rng = np.random.default_rng(0)
    return imitate(paper_bank(m, statistics), rng, neighbours=k, proposals=_PROPOSALS)


EXPLORER = Explorer(
    draw,
    {
        "m": Control("bank size m", BANK_SIZES, SETS),
        "k": Control("neighbours k", NEIGHBOUR_COUNTS, NEIGHBOURS),
        "accept": Control("fraction accepted", (0.01, 0.02, 0.05, 0.1, 0.2), ACCEPT),
        "summaries": Control("AABC's summaries", tuple(SUMMARIES), "both (paper)"),
    },
    alt="AABC's accepted proposals and the yardstick's draws, in two pairs of parameters.",
)
