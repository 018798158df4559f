"""The measured expansions and their fits: Figs. 1 and S3 of the tissue study, and its errors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from epiform.plots import style
from epiform.plots.expansion import density_map, profiles
from epiform.studies.tissue.problem import Problem
from epiform.studies.tissue.published import PUBLISHED
from epiform.studies.tissue.result import Fit
from epiform_book import legend
from epiform_book.exhibit import Exhibit
from epiform_book.tissue import heinrich
from epiform_book.tissue.derived import edge_radius
from epiform_book.tissue.discs import heinrich_profiles
from epiform_book.tissue.profiles import profile, profile_interval

Drawn = tuple[Figure, dict[str, Any]]
SCHEME = ("border", "refinement", "flux")


def _front(frame: Any) -> float:
    return edge_radius(frame.radius_um, frame)


def _kymographs(fit_of: Callable[[str], Fit] = heinrich.mean_fit) -> Drawn:
    """The mean of the 11 measured discs in time and radius, beside both fitted models."""
    mean = heinrich_profiles().mean("replicate").sel(time_h=slice(7, 46))
    panels = {"measured": mean}
    for model in PUBLISHED:
        fit = fit_of(model)
        every_hour = Problem(mean, model, **{key: getattr(fit.problem, key) for key in SCHEME})
        panels[model] = every_hour.profiles(np.array([*fit.model.symbols.values()]))
    fig, axes = style.figure(1, 3, sharey=True)
    for ax, (name, panel) in zip(axes, panels.items(), strict=True):
        mesh = density_map(ax, panel.where(panel > 10), 6000)
        ax.plot([_front(frame) for frame in mean], mean.time_h, color=style.SKY, ls="--")
        ax.set_title(legend.MODEL_NAME.get(name, "Measured"))
        ax.label_outer()
    fig.colorbar(mesh, ax=axes, label=style.DENSITY)
    speeds = {
        name: np.polyfit(mean.time_h, [_front(frame) for frame in panel], 1)[0]
        for name, panel in panels.items()
    }
    centres = {name: float(panel[-1, :10].mean()) for name, panel in panels.items()}
    return fig, {"speed": speeds, "final core": centres, "first core": float(mean[0, :10].mean())}


def _profiles(fit_of: Callable[[str], Fit] = heinrich.mean_fit) -> Drawn:
    """Measured profiles under the two fitted models, and what each leaves unexplained."""
    fig, axes = style.figure(2, 2, sharex=True, sharey="row", height=5, height_ratios=(2, 1))
    numbers = {}
    for (top, bottom), model in zip(axes.T, PUBLISHED, strict=True):
        fit = fit_of(model)
        predicted = fit.prediction
        observed = predicted.copy(data=fit.problem.mean)
        profiles(top, observed, predicted)
        profiles(bottom, None, observed - predicted)
        top.set_title(legend.MODEL_NAME[model])
        bottom.set_ylabel("data minus model\n(cells/mm²)")
        left, weights = (observed - predicted).values[1:], fit.problem.bin_weights
        outer = observed.values[1:] < heinrich.CLIFF
        numbers[model] = fit.table.estimate.to_dict() | {
            "edge misfit": np.sqrt(np.sum(left**2 * weights * outer) / left.size),
            "bulk misfit": np.sqrt(np.sum(left**2 * weights * ~outer) / left.size),
            "grid error": np.abs(fit.grid_error).max(),
            "neighbours": np.sum(left[:, 1:] * left[:, :-1]) / np.sum(left**2),
            "bump": float(predicted[2].max() / predicted[2, 0] - 1),
        }
    for ax in axes.flat:
        ax.label_outer()
    axes[0, 1].legend(loc="upper right")
    return fig, numbers | {"bump": float(observed[2].max() / observed[2, 0] - 1)}


def _waterfall(fit_of: Callable[[str], Fit] = heinrich.mean_fit) -> Drawn:
    """Where 20 searches began and where they ended, for each model."""
    fig, (left, right) = style.figure(1, 2, height=3)
    numbers = {}
    for model, marker in zip(PUBLISHED, "os", strict=True):
        fit, look = fit_of(model), {"color": legend.MODEL[model], "marker": marker}
        count, ranks = fit.problem.seen.sum(), np.arange(1, len(fit.searches) + 1)
        ends = np.sqrt([search.squares / count for search in fit.searches])
        starts = [np.std(fit.problem.residuals(s.start), mean=0.0) for s in fit.searches]
        left.plot(ranks, starts, ls="", mfc="none", **look)
        left.plot(ranks, ends, label=legend.MODEL_NAME[model], **look)
        for search in fit.searches:
            path = np.transpose([search.start, search.point])
            right.plot(path[0], path[1], lw=0.5, mfc="none", **look)
        right.plot(*fit.estimate[:2], ms=8, mec=style.BLACK, **look)
        numbers[model] = {"agreeing": fit.agreeing, "starts": len(ranks)}
    left.set(
        xlabel="search, best first", ylabel="rms misfit (cells/mm²)", xticks=[1, 5, 10, 15, 20]
    )
    left.set_ylim(bottom=0)
    fig.legend(loc="outside upper center", ncols=2)
    right.set(xscale="log", yscale="log", xlabel="D (in each model's unit)", ylabel="r (1/h)")
    right.set_yticks([0.03, 0.1, 0.3], ["0.03", "0.1", "0.3"])
    right.minorticks_off()
    return fig, numbers


def _budget() -> Drawn:
    """The published intervals beside each larger source of error, for D, r and K."""
    fig, axes = style.figure(1, 3, sharey=True, height=4.2, width_ratios=(3, 2.2, 1.8))
    numbers: dict[str, Any] = {}
    for model, offset, marker in zip(PUBLISHED, (-0.17, 0.17), "os", strict=True):
        budget = heinrich.error_budget(model)
        published = np.divide(
            [*PUBLISHED[model].symbols.values()], heinrich.mean_fit(model).estimate[:3]
        )
        look = {"color": legend.MODEL[model]}
        for ax, column in zip(axes, range(3), strict=True):
            for row, (source, values) in enumerate(budget.items()):
                ratios, height = np.array(values)[:, column], row + offset
                ends = [min(*ratios, 1), max(*ratios, 1)]
                if source in ("published interval", "our interval"):
                    ax.plot(ends, [height] * 2, lw=6, solid_capstyle="butt", **look)
                else:
                    ax.plot(ends, [height] * 2, lw=0.8, **look)
                    ax.plot(ratios, [height] * len(ratios), marker, ms=3.5, **look)
            ax.plot(published[column], len(budget) + offset, marker, mfc="none", ms=6, **look)
        axes[0].plot([], [], marker, label=legend.MODEL_NAME[model], **look)
        fit = heinrich.default_fit(model)
        table = fit.table[["estimate", "low", "high"]].to_dict("index")
        numbers[model] = budget | {"default": table, "shared": fit.shared, "published": published}
        curve = profile(fit, "D", fit.estimate[0] * np.geomspace(0.3, 3, 21))
        numbers[model]["profile of D"] = profile_interval(curve["D"], curve["log_ratio"])
    ticks = ([0.2, 0.3, 0.5, 1, 1.5], [0.7, 1, 1.5, 2], [0.8, 0.9, 1, 1.2])
    for ax, name, places in zip(axes, "DrK", ticks, strict=True):
        ax.axvline(1, color=style.GREY, lw=0.5, zorder=0)
        ax.set(xscale="log", xlabel=f"{name} / fitted {name}")
        ax.set_xticks(places, [f"{place:g}" for place in places])
        ax.minorticks_off()
    axes[0].set_yticks(range(len(budget) + 1), [*budget, "published value"])
    axes[0].invert_yaxis()
    fig.legend(loc="outside upper center", ncols=2)
    return fig, numbers


NEEDS = ("heinrich2020",)
KYMOGRAPHS = Exhibit("heinrich_kymographs", NEEDS, _kymographs)
PROFILES = Exhibit("heinrich_profiles", NEEDS, _profiles)
WATERFALL = Exhibit("heinrich_waterfall", NEEDS, _waterfall)
BUDGET = Exhibit("heinrich_budget", NEEDS, _budget)
