"""The conditions of a plate, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from epiform.plots import style
from epiform.plots.expansion import profiles

if TYPE_CHECKING:
    from epiform.studies.tissue.comparison import Comparison

SHOWN = 4  # conditions whose profiles are drawn


@style.styled
def comparison_figure(result: Comparison) -> Figure:
    """Draw the data and the fit of a few conditions, then all the estimates and contrasts."""
    reference, symbols = result.settings["reference"], result.posterior.parameter.values
    names = sorted(result.wells, key=lambda name: name != reference)
    heights = [2.2, 0.85 + 0.27 * len(names), 0.85 + 0.27 * (len(names) - 1)]
    fig, _ = style.figure(height=sum(heights))
    fig.clear()
    top, middle, bottom = fig.subfigures(3, height_ratios=heights, squeeze=False)[:, 0]
    axes = top.subplots(1, min(len(names), SHOWN), sharey=True)
    for ax, name in zip(axes, names, strict=False):
        wells = result.densities.isel(replicate=(result.densities.condition == name).values)
        mean = wells.where(wells.observed.notnull()).mean({"replicate", "y_um"} & {*wells.dims})
        profiles(ax, mean.observed, mean.predicted)
        ax.set_title(name, parse_math=False)
        ax.label_outer()
    top.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    rows = [
        part.subplots(1, len(symbols), sharey=True, squeeze=False)[0] for part in (middle, bottom)
    ]
    medians = result.posterior.well.median(("chain", "draw"))
    places = np.array([names.index(name) for name in result.densities.condition.values])
    for symbol, estimates, contrasts in zip(symbols, *rows, strict=True):
        table = result.table.xs(symbol, level=1).loc[names]
        effects = result.contrasts.xs(symbol, level=1).loc[names[1:]]
        signed, unit = effects.kind.iloc[0] == "difference", table.unit.iloc[0]
        wells = medians.sel(parameter=symbol).where(table.estimate.notna().to_numpy()[places])
        estimates.plot(wells, places + 0.25, "|", color=style.GREY)
        contrasts.axvline(1 - signed, color=style.GREY, lw=0.8, ls="--")
        colours = np.where(effects.verdict == "cannot tell", style.GREY, style.VERMILION)
        for ax, found, tints, label in (
            (
                estimates,
                table,
                [style.BLACK] * len(names),
                f"{symbol} ({unit})" if unit else symbol,
            ),
            (
                contrasts,
                effects,
                colours,
                f"change in {symbol} ({unit})" if signed else f"ratio of {symbol}",
            ),
        ):
            ax.hlines(range(len(found)), found.low, found.high, tints)
            ax.scatter(found.estimate, range(len(found)), 18, tints, zorder=3)
            for place in np.flatnonzero(found.estimate.isna()):
                where = {"transform": ax.get_yaxis_transform(), "ha": "center", "va": "center"}
                ax.text(0.5, place, "unknown", color=style.GREY, backgroundcolor="white", **where)
            if not signed and found.high.max() > 4 * found.low.min():
                ax.set_xscale("log")
                few = found.high.max() < 50 * found.low.min()
                ax.xaxis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5) if few else (1,)))
                ax.xaxis.set_major_formatter("{x:g}")
                ax.minorticks_off()
            ax.set_yticks(range(len(found)), found.index, parse_math=False)
            ax.set(xlabel=label, ylim=(len(found) - 0.4, -0.6))
    titles = (
        f"a   Mean of each condition's wells (dots), and {result.settings['label']} (lines)",
        "b   Conditions, with 95% intervals, and their wells (ticks)",
        f"c   Against {reference}: coloured where the 95% interval excludes no effect",
    )
    for part, title in zip((top, middle, bottom), titles, strict=True):
        part.suptitle(title, x=0.01, ha="left", fontsize=10, parse_math=False)
    return fig
