"""How often intervals hold the truth."""

import textwrap

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from epiform.plots import style
from epiform_book import legend
from epiform_book.tissue.coverage import KINDS, PARAMETERS, held


def coverage_figure(trials: xr.Dataset) -> Figure:
    """Show how often each noise model's 95% intervals held the truth in the stored trials."""
    fig, axes = style.figure(1, len(KINDS), sharey=True, height=3.2)
    looks = {
        "correlated": ("default", style.GREEN),
        "independent": ("the paper's method", legend.PUBLISHED),
    }
    for (noise, (label, colour)), shift in zip(looks.items(), (-0.22, 0.22), strict=True):
        shares = held(trials, ["kind"], noise)[PARAMETERS]
        for ax, kind in zip(axes, KINDS, strict=True):
            bars = ax.bar(
                np.arange(3) + shift, shares.loc[kind].fillna(0), 0.44, color=colour, label=label
            )
            labels = [f"{share:.3g}" if share > 6 else "" for share in shares.loc[kind]]
            ax.bar_label(bars, labels, label_type="center", color="white", size=7.5, rotation=90)
            ax.set(title=textwrap.fill(kind, 14), xticks=range(3), xticklabels=PARAMETERS)
    for ax in axes:
        ax.axhspan(90, 99, color=style.PALE, zorder=0)
    axes[0].set(ylabel="intervals that hold the truth (%)", ylim=(0, 100))
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return fig
