"""Fit an expansion by hand: move the parameters and watch the misfit."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from epiform.errors import InputError
from epiform.io import datasets
from epiform.io.densities import read_densities
from epiform.plots import style
from epiform.plots.expansion import profiles
from epiform.studies.tissue.problem import Problem
from epiform.tissue.laws import COLLIDING
from epiform.widgets.explorer import Control, Explorer
from epiform_book import legend
from epiform_book.tissue.fit_examples import DISCS
from epiform_book.tissue.heinrich import four_frames

DIFFUSIVITIES = [100, 200, 300, 500, 700, 1000, 1400, 2000, 3000, 4500, 6500, 10000, 14000, 20000]


def expansion_explorer(own: xr.DataArray | None = None) -> Explorer:
    """Explore the synthetic example and any measured discs, or else your `own` profiles.

    The slider for D sets the diffusivity at ρ = K, which has the same unit in every model.
    """
    sources = {"synthetic": read_densities(DISCS.path)} if own is None else {"your data": own}
    if own is None and datasets.have("heinrich2020"):
        sources["measured"] = four_frames()
    if own is not None and "y_um" in own.dims:
        raise InputError("The explorer draws profiles. Give it a strip or a disc, not a plane.")

    def draw(
        model: str, diffusivity: float, r: float, K: float, m: float, grid: int, data: str = ""
    ) -> Figure:
        data = data or next(iter(sources))
        problem = Problem(sources[data], model, refinement=grid)
        D = diffusivity * K ** problem.law["D"].dimension[2]  # per cell/mm², for Porous-Fisher
        predicted = problem.profiles(np.array([D, r, K, m][: len(problem.names)]))
        observed = predicted.copy(data=problem.mean)
        difference = observed - predicted
        misfit = np.sqrt(np.nanmean(difference.values[1:] ** 2 * problem.bin_weights))
        fig, (left, right) = style.figure(1, 2, quick=True, height=3.1, width_ratios=(3, 2))
        profiles(left, observed, predicted)
        profiles(right, None, difference)
        title = f"{legend.MODEL_NAME[model]}, D = {D:.4g}, {problem.grid.spacing:.3g} µm grid"
        left.set(title=f"{title} (dots: {data})", ylim=(0, 1.25 * problem.peak))
        left.legend(loc="upper right")
        reach = problem.peak / 2
        right.set(ylim=(-reach, reach), ylabel="data minus model (cells/mm²)")
        right.set_title(f"rms misfit {misfit:.0f} cells/mm²")
        return fig

    controls = {
        "model": Control("model", COLLIDING, "power-law"),
        "diffusivity": Control("D at ρ = K (µm²/h)", DIFFUSIVITIES, 3000),
        "r": Control("r (1/h)", [step / 100 for step in range(2, 41)], 0.14),
        "K": Control("K (cells/mm²)", range(1000, 8001, 100), 5300),
        "m": Control("m (power law only)", [1.0, 1.5, 2.0, 2.5, 3.0, 4.0], 2.0),
        "grid": Control("grid cells a bin", [1, 2, 4, 8], 2),
    }
    if len(sources) > 1:
        controls["data"] = Control("data", list(sources))
    alt = "Density profiles at several times (dots), a model's lines, and their differences."
    return Explorer(draw, controls, alt)
