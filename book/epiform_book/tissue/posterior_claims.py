"""Section 3.2 of Falcó et al., with Figs. 2, 3, S1 and S2, beside our chains."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from epiform.inference.diagnostics import diagnose
from epiform.studies.tissue.published import PUBLISHED
from epiform_book.claims import Claim, Departure, judge
from epiform_book.published import SIGMA
from epiform_book.tissue.chain_runs import (
    MEASURED_CHAINS,
    NAMES,
    SYNTHETIC_CHAINS,
    chains_of,
    intervals,
)
from epiform_book.tissue.derived import TYPICAL_DENSITY, cell_radius, division_rate
from epiform_book.tissue.heinrich import quoted

CHAPTER = "tissue/posteriors#posteriors-"
# From the authors' public chains, after draw 8000: the standard deviations of D, r, K and σ, the
# correlations (D, r), (D, K) and (r, K), and the side of the grid that their optima imply.
AUTHORS = {
    "fisher-kpp": ((13.1, 0.0020, 6, 1.7), (-0.985, 0.63, -0.67), 70),
    "porous-fisher": ((0.011, 0.0014, 8, 1.7), (-0.966, 0.64, -0.75), 60),
}
# Each model's name and figures, and the cell radius (µm) and division time (h) that are quoted.
_QUOTED = {
    "fisher-kpp": ("Fisher-KPP", "2", "S1", 8, 10),
    "porous-fisher": ("Porous-Fisher", "3", "S2", 7, 11),
}

DEPARTURES = [
    Departure("tissue", what, ours, reason, CHAPTER + place)
    for what, ours, reason, place in [
        (
            "The authors' code minimises, and samples with, twice the negative log-likelihood.",
            "The negative log-likelihood itself.",
            "Doubling it counts each observation twice, and narrows a posterior by √2.",
            "widths",
        ),
        (
            "The printed Metropolis ratio has the current point above the proposed one.",
            "The proposed point above the current one.",
            "As printed, a chain would seek out the least probable values.",
            "sampling",
        ),
        (
            "The printed priors exclude the paper's own K, and its Porous-Fisher D.",
            "The bounds in the authors' code, for their design; otherwise bounds from the data.",
            "The published estimates cannot have come from the printed bounds.",
            "model",
        ),
        (
            "Adaptive Metropolis in pyPESTO, judged by the classical Gelman-Rubin statistic.",
            "Jumps from a Laplace approximation in PyMC, with further diagnostics.",
            "They need far fewer solves, and the classical statistic misses leftover burn-in.",
            "trust",
        ),
    ]
]


def published_values(model: str) -> pd.Series:
    """The published D, r, K and σ, which are the truth behind our synthetic data."""
    return pd.Series({**PUBLISHED[model].symbols, "sigma": SIGMA[model]})


def widths(model: str) -> pd.DataFrame:
    """Spreads and correlations of our synthetic posterior, beside those of the authors' chains.

    "rescaled" is ours with their number of pixels and their doubled log-likelihood.
    """
    posterior = chains_of(SYNTHETIC_CHAINS.load(), model=model).posterior
    draws = np.array([posterior[name].values.ravel() for name in NAMES])
    spreads, correlations, side = AUTHORS[model]
    ours = np.corrcoef(draws)[[0, 0, 1], [1, 2, 2]]
    columns = {
        "ours": (draws.std(axis=1), ours),
        "rescaled": (draws.std(axis=1) * 80 / side / np.sqrt(2), ours),
        "authors": (spreads, correlations),
    }
    rows = [f"sd of {name}" for name in ("D", "r", "K", "σ", "D at a given r")]
    rows += [f"correlation of {pair}" for pair in ("D and r", "D and K", "r and K")]
    return pd.DataFrame(
        {name: [*sd, sd[0] * np.sqrt(1 - c[0] ** 2), *c] for name, (sd, c) in columns.items()}, rows
    )


def _numbers(values: pd.Series) -> str:
    return ", ".join(f"{value:.4g}" for value in values)


def _model_claims(model: str) -> Iterator[Claim]:
    """Yield the rows of one model: its synthetic posterior, and what follows from its values."""
    name, figure, supplement, radius, division = _QUOTED[model]
    chains, theirs = chains_of(SYNTHETIC_CHAINS.load(), model=model), published_values(model)
    found, verdict, spread = intervals(chains), diagnose(chains), widths(model)
    peak = pd.Series({key: draws.estimate for key, draws in chains["posterior"].items()})
    offset = ((found.estimate - peak) / found.sd).abs().max()
    ratios = (spread.rescaled / spread.authors).iloc[:4]
    widest = (found.sd / found.estimate).max()
    row = partial(judge, "tissue", chapter=CHAPTER + "widths", synthetic=True)
    yield row(
        f"Fig. {figure}: data of this design identify every {name} parameter, to within 3%",
        f"standard deviations of at most {max(np.array(AUTHORS[model][0]) / theirs):.1%}",
        f"at most {widest:.1%}",
        widest < 0.03 and not verdict.prior,
    )
    yield row(
        f"Fig. {figure}: its standard deviations, to within 15%",
        f"{_numbers(spread.authors[:4])} (from the chains)",
        f"{_numbers(spread.rescaled[:4].map('{:.2g}'.format).map(float))}, rescaled to their grid",
        ratios.between(0.85, 1.15).all(),
    )
    yield row(
        f"Fig. {figure}: D and r are correlated, and the posterior peaks at the best fit",
        f"correlation {AUTHORS[model][1][0]} (from the chains)",
        f"{spread.ours['correlation of D and r']:.3f}; medians within {offset:.2f} sd of it",
        spread.ours["correlation of D and r"] < -0.9 and offset < 0.25,
    )
    yield row(
        f"Fig. {supplement}: the {name} chains converge",
        "R-hat tends to 1",
        f"R-hat at most {verdict.table.rhat.max():.3f}; {len(verdict.problems)} checks fail",
        not verdict.problems,
        chapter=CHAPTER + "sampling",
    )
    row = partial(judge, "tissue", chapter=CHAPTER + "cells")
    ours = quoted(model).estimate
    size = cell_radius(theirs.K)
    hours, our_hours = (1 / division_rate(values) for values in (theirs, ours))
    yield row(
        f"Section 3.2: the cell radius that follows from the {name} K",
        f"about {radius} µm",
        f"{size:.1f} µm from their K, {cell_radius(ours.K):.1f} µm from ours",
        abs(size - radius) < 0.6,
    )
    yield row(
        f"Section 3.2: the division time that follows from the {name} fit, to within an hour",
        f"about {division} h",
        f"1/rate is {hours:.1f} h from their values, {our_hours:.1f} h from ours",
        abs(hours - division) < 1,
    )


def claims() -> list[Claim]:
    """Test each statement against the stored chains and figures."""
    synthetic = [claim for model in PUBLISHED for claim in _model_claims(model)]
    runs = MEASURED_CHAINS.load()
    linear, porous = (
        intervals(chains_of(runs, model=model, noise="independent")).estimate for model in PUBLISHED
    )
    times = porous.D * TYPICAL_DENSITY / linear.D
    measured = [
        judge(
            "tissue",
            "Section 3.2: at 3000 cells/mm², Porous-Fisher diffusivity exceeds Fisher-KPP's",
            "three times larger, but of the same order",
            f"{times:.1f} times, on the radial profiles",
            2 < times < 5,
            chapter=CHAPTER + "measured",
        ),
        judge(
            "tissue",
            "Section 3.2: Porous-Fisher needs the smaller σ",
            "427 against 492 cells/mm²",
            f"{porous.sigma:.0f} against {linear.sigma:.0f}, on the radial profiles",
            porous.sigma < linear.sigma,
            chapter=CHAPTER + "measured",
        ),
    ]
    return synthetic + measured
