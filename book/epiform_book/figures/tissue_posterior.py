"""Checks on the tissue posteriors: against the data, and against profile likelihoods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from epiform.parallel import stream
from epiform.plots import style
from epiform.plots.expansion import profiles
from epiform.studies.tissue.published import PUBLISHED
from epiform_book import legend
from epiform_book.exhibit import Exhibit
from epiform_book.tissue.chain_runs import MEASURED_CHAINS, NAMES, select
from epiform_book.tissue.heinrich import mean_fit

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _neighbour_correlation(errors: NDArray) -> NDArray:
    """The correlation of adjacent rings' errors, for each array of (time, ring) in `errors`."""
    return (errors[..., 1:] * errors[..., :-1]).sum((-1, -2)) / (errors**2).sum((-1, -2))


def _predictive_check() -> tuple[Figure, dict[str, Any]]:
    """The mean Heinrich profiles beside data replicated from each model's posterior."""
    fig, axes = style.figure(2, 2, height=5.2, sharey="row", height_ratios=[2, 1])
    runs, rng, numbers = MEASURED_CHAINS.load(), stream(0), {}
    for (above, below), model in zip(axes.T, PUBLISHED, strict=True):
        problem = mean_fit(model).problem
        theta = select(runs, model=model, noise="independent").theta
        draws = theta.values.reshape(-1, len(NAMES))[::8].astype(float)
        weights = problem.root_weights[1:]
        means = np.array([problem.predict(draw[:-1]) for draw in draws])
        errors = draws[:, -1, None, None] * rng.standard_normal(means.shape)
        low, high = np.quantile(means + errors / weights, [0.025, 0.975], axis=0)

        observed = problem.data[0, 1:]
        profiles(above, observed, observed.copy(data=means.mean(axis=0)))
        for line, *band in zip(above.lines, low, high, strict=False):
            above.fill_between(observed.radius_um, *band, color=line.get_color(), alpha=0.13, lw=0)
        above.set(title=legend.MODEL_NAME[model], ylim=(-700, 7500))

        measured = _neighbour_correlation((problem.observed - means) * weights)
        replicated = _neighbour_correlation(errors)
        below.hist(replicated, 25, color=legend.MODEL[model], alpha=0.5, label="replicated")
        below.axvline(measured.mean(), color=style.DATA, label="measured")
        below.set(xlabel="correlation of adjacent rings' errors", xlim=(-0.4, 1), yticks=[])
        numbers[model] = {
            "inside": np.mean((low <= problem.observed) & (problem.observed <= high)),
            "correlation": measured.mean(),
            "as_large": np.sum(replicated >= measured),
            "replications": len(draws),
        }
    axes[0, 0].legend(ncols=2, loc="upper right")
    axes[1, 0].legend(loc=(0.5, 0.55))
    axes[0, 1].set_ylabel("")
    return fig, numbers


PREDICTIVE_CHECK = Exhibit("tissue_predictive_check", ("heinrich2020",), _predictive_check)
