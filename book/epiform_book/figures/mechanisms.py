"""Figures of the surveys over mechanisms and switches (Lambert et al., Figs. 4-6)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epiform.kidney.automaton import Growth, Rules
from epiform.plots import style
from epiform_book.figures.automaton import GDNF, draw_explant, draw_switch, reach_of, scale_bar
from epiform_book.figures.region import LABELS
from epiform_book.kidney.mechanisms import STIMULATED, UNSTIMULATED
from epiform_book.published import MECHANISMS

COUNTS = {"branch_points": ("branch points", style.VERMILION), "tips": ("tips", style.BLUE)}
SIGNS = {
    0: ("no clear change", style.GREY),
    1: ("more", style.BLUE),
    -1: ("fewer", style.VERMILION),
}
LAYOUT = [UNSTIMULATED, STIMULATED]
PANELS = [f"({'abcdefgh'[list(MECHANISMS).index(name)]}) {name}" for row in LAYOUT for name in row]


def draw_counts(ax: Axes, runs: xr.Dataset) -> None:
    """Plot mean branch points and tips against time, in bands that hold 95% of runs."""
    for name, (label, colour) in COUNTS.items():
        band = runs[name].quantile([0.025, 0.975], "run")
        ax.fill_between(runs.time_h, *band, color=colour, alpha=0.18, linewidth=0)
        ax.plot(runs.time_h, runs[name].mean("run"), color=colour, label=label)
    ax.set(xticks=[0, 10, 20, 30], yticks=range(0, 13, 2), ylim=(-0.4, 11))


def branching(runs: xr.Dataset) -> Figure:
    """Draw the counts through time under each mechanism, lettered as in the paper's Fig. 4."""
    fig, axes = style.figure(2, 4, height=4, sharex=True, sharey=True)
    for ax, name, title in zip(axes.flat, np.ravel(LAYOUT), PANELS, strict=True):
        draw_counts(ax, runs.sel(mechanism=name))
        ax.set_title(title)
    axes[0, 0].legend(loc="upper left", reverse=True)
    fig.supxlabel(style.TIME, size="medium")
    fig.supylabel("count", size="medium")
    return fig


def gains(added: Mapping[str, xr.Dataset], settings: pd.DataFrame) -> Figure:
    """Draw the `difference` that each named mechanism makes in each setting, against its β."""
    fig, axes = style.figure(1, len(added), height=2.9, sharey=True, squeeze=False)
    for ax, (name, gain) in zip(axes[0], added.items(), strict=True):
        bias = "beta_division" if "A" in name else "beta_move"
        ax.axhline(0, color=style.GREY, linewidth=0.8)
        for sign, (label, colour) in SIGNS.items():
            these = (gain.sign == sign).values
            beta, mean, margin = settings[bias][these], gain["mean"][these], gain.margin[these]
            ax.errorbar(beta, mean, margin, fmt="o", ms=3.5, lw=0.8, color=colour, label=label)
        ax.set(xscale="log", xlabel=LABELS[bias], title=name)
    axes[0, 0].set_ylabel("branch points gained over S")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


def switches(runs: xr.Dataset, examples: Mapping[float, Growth]) -> Figure:
    """Draw the counts under each c2, with its switch inset as in Fig. 6, above one run's shape."""
    fig, axes = style.figure(2, runs.sizes["c2"], height=5.1)
    for (ax, below), letter, c2 in zip(axes.T, "abcdef", runs.c2.values, strict=False):
        draw_counts(ax, runs.sel(c2=c2))
        ax.set(title=f"({letter}) $c_2$ = {c2}", xlabel=style.TIME, ylim=(-0.4, 13))
        inset = ax.inset_axes((0.17, 0.7, 0.33, 0.26))
        draw_switch(inset, Rules(c2=c2))
        inset.lines[0].set_color(style.BLACK)
        inset.tick_params(labelsize=7, length=2, pad=1)
        inset.set_xlabel("$g$", size=8, labelpad=-1)
        inset.set_ylabel(r"$p_\mathrm{cd}$", size=8, labelpad=-4)
        image = draw_explant(below, examples[c2], reach=reach_of(*examples.values()))
    axes[0, 0].set_ylabel("count")
    axes[0, 0].legend(loc="center right", reverse=True)
    scale_bar(axes[1, 0])
    fig.colorbar(image, ax=axes[1], label=GDNF, shrink=0.9, pad=0.02)
    return fig


def switch_map(mean: xr.Dataset) -> Figure:
    """Map the mean number of tips, and of cells, over the switch's threshold and steepness."""
    mean = mean.transpose("c2", "threshold")
    fig, axes = style.figure(1, 2, height=3.3, sharey=True)
    for ax, name in zip(axes, ("tips", "cells"), strict=True):
        image = ax.imshow(mean[name], style.ORDERED_MAP, origin="lower", aspect="auto", vmin=0)
        ax.set_xticks(range(mean.sizes["threshold"]), mean.threshold.values, rotation=90)
        ax.set_yticks(range(mean.sizes["c2"]), mean.c2.values)
        ax.set(xlabel="threshold $-c_1/c_2$ (unevenly spaced)", title=f"mean {name} at 30 h")
        fig.colorbar(image, pad=0.02)
    axes[0].set_ylabel("steepness $c_2$")
    return fig
