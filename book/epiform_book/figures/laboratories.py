"""Fits to the barrier assays of Liu et al. and the scratch assays of Jin et al."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from epiform.plots import style
from epiform.plots.expansion import density_map, profiles
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.problem import Problem
from epiform.studies.tissue.published import PUBLISHED
from epiform_book import legend
from epiform_book.exhibit import Exhibit
from epiform_book.tissue import laboratories as labs


def _barriers() -> tuple[Figure, dict[str, Any]]:
    """The Liu disc and triangle, first and last, beside two fitted models."""
    fig, axes = style.figure(2, 4, height=4.7, subplot_kw={"aspect": "equal"})
    fits, numbers = labs.barrier_fits(), {}
    for row, shape in zip(axes, labs.BARRIERS, strict=True):
        data = labs.barrier_assay(shape)
        end = f"{data.time_h.values[-1]:.0f} h"
        panels = {"Measured, 0 h": data[0, 0], f"Measured, {end}": data[0, -1]}
        for model in PUBLISHED:
            theta = fits.estimate.sel(shape=shape, model=model).values[:3]
            panels[legend.MODEL_NAME[model]] = Problem(data, model, border="walls").profiles(theta)[
                -1
            ]
        for ax, (title, frame) in zip(row, panels.items(), strict=True):
            colours = density_map(ax, frame, 4000)
            ax.set_title(title)
            ax.label_outer()
        numbers[shape] = {"hours": data.time_h.values[-1], "values": np.size(data[0, 1:])}
    fig.colorbar(colours, ax=axes, label=style.DENSITY, location="bottom", shrink=0.6, aspect=35)
    return fig, numbers


_scratch_fit = partial(fit_densities, model="fisher-kpp", fixed=labs.SCRATCH_CAPACITY)
_plain_fit = partial(_scratch_fit, noise="independent", border="walls")


def _scratches(plain_fit: Callable = _plain_fit) -> tuple[Figure, dict[str, Any]]:
    """Fisher-KPP fitted to the Jin scratch assays at three seeding densities."""
    fig, axes = style.figure(1, 3, height=3.1, sharey=True)
    numbers = {}
    for ax, seeding in zip(axes, labs.SEEDINGS, strict=True):
        wells = labs.scratch_assay(seeding)
        mean = wells.mean("replicate")
        fits = {
            "bins": plain_fit(mean),
            "points": plain_fit(labs.as_points(mean)),
            "default": _scratch_fit(wells),
        }
        profiles(ax, mean, fits["bins"].prediction)
        ax.set_title(f"{seeding},000 cells a well")
        ax.label_outer()
        numbers[str(seeding)] = {
            way: fit.table.loc[["D", "r"], ["estimate", "low", "high", "status"]].to_dict("index")
            for way, fit in fits.items()
        }
    fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return fig, numbers


BARRIER_PICTURES = Exhibit("tissue_barrier_pictures", ("liu2024",), _barriers)
SCRATCH_FITS = Exhibit("tissue_scratch_fits", ("jin2016",), _scratches)
