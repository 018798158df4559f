"""Comparing a plate: beside NumPyro, up to 96 wells, a reader's own PyMC model, and the planner."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from harness import Row, process, widget

import epiform
from epiform.inference.optimize import LINEAR, stretched
from epiform.studies.tissue.comparison import Comparison
from epiform.studies.tissue.plate import Plate
from epiform.studies.tissue.problem import Problem
from epiform_book.tissue.plates import CONTROL, plate
from epiform_book.widgets.planning import PLANNER

HERE = Path(__file__).parent
OPTIONS = "--reference", "control", "--geometry", "strip", "--bin-width", 50


def python(*words: object, **environment: str) -> tuple[float, str]:
    """Return the seconds and the output of a Python process."""
    call, start = [sys.executable, *map(str, words)], time.perf_counter()
    done = subprocess.run(call, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, done.stdout.decode()


def hand_over(fitted: Plate, path: Path) -> None:
    """Save all that defines our model, for the peer."""
    problem, prior, noise = fitted.problem, fitted.prior, fitted.noise
    bounds, (low, high) = problem.bounds, prior.bounds
    np.savez(
        path,
        times=problem.times,
        spacing=problem.grid.spacing,
        states=fitted.wells.states(),
        observe=problem.window.observe(np.eye(*problem.grid.shape)).T,
        observed=np.nan_to_num(fitted.wells.observed).reshape(noise.scale.shape),
        scale=noise.scale,
        patterns=noise.patterns,
        ends=stretched(bounds.T, bounds),
        knee=(bounds[:, 0] <= 0) * LINEAR * np.abs(bounds).max(1),
        peak=fitted.peak.means.clip(low + 0.1, high - 0.1),
        **{
            x: getattr(prior, x) for x in ("groups", "centre", "width", "bounds", "spread", "doubt")
        },
    )


def against_numpyro(folder: Path, cache: str) -> Row:
    path = epiform.example("plate.csv")
    data = epiform.read_densities(path, geometry="strip", bin_width=50)
    fitted = Plate.fitted(Problem(data, "fisher-kpp"))
    hand_over(fitted, folder / "model.npz")
    peer_seconds, _ = python(HERE / "numpyro_plate.py", folder / "model.npz", folder / "draws.npz")
    draws = np.load(folder / "draws.npz")
    words = "tissue", "compare", path, *OPTIONS, "--model", "fisher-kpp", "--out", folder / "nine"
    seconds, peak = process(words, cache)
    ours = Comparison.load(folder / "nine").posterior
    ours = stretched(ours.typical.values, fitted.problem.bounds), np.log(ours.spread.values)
    sides = [
        xr.Dataset({"x": (("chain", "draw", "y", "z"), np.dstack([typical, logs[:, :, None]]))})
        for typical, logs in (ours, (draws["typical"], draws["logs"]))
    ]
    sizes = [float(az.ess(side).x.min()) for side in sides]
    means = [side.x.mean(("chain", "draw")) for side in sides]
    apart = float((abs(means[0] - means[1]) / sides[0].x.std(("chain", "draw"))).max())
    return Row(
        "peer",
        "tissue compare, 9 wells: 1,000 effective samples, start-up included",
        1000 * seconds / sizes[0],
        peak,
        peer="NumPyro's NUTS over JAX",
        peer_seconds=1000 * peer_seconds / sizes[1],
        target_ratio=10,
        note=f"least bulk sample size {sizes[0]:,.0f} in {seconds:.0f} s, against {sizes[1]:,.0f} "
        f"in {peer_seconds:.0f} s; the means agree to {apart:.2f} standard deviations",
    )


def growing(wells: int, folder: Path, cache: str) -> Row:
    conditions = {"control": CONTROL} | {f"drug {n}": CONTROL for n in range(1, wells // 3)}
    nuclei = plate(np.random.default_rng(wells), conditions, maker="continuum")
    nuclei.round(1).to_csv(path := folder / f"{wells}.csv", index=False)
    words = "tissue", "compare", path, *OPTIONS, "--out", folder / str(wells)
    seconds, peak = process(words, cache)
    rhat = pd.read_csv(folder / str(wells) / "comparison.csv").rhat.max()
    return Row(
        "command",
        f"tissue compare, {wells} wells, saved",
        seconds,
        peak,
        target_seconds=30 if wells == 12 else None,
        note=f"{len(conditions)} conditions, {len(nuclei):,} nuclei; R-hat at most {rhat:.3f}",
    )


def own_model(folder: Path) -> Row:
    """Run the how-to's own cells with nothing of PyTensor's compiled, and then again."""
    page = (HERE.parent / "book/your-data/other-tools.md").read_text("utf-8")
    section = page.partition("## Your own PyMC model")[2].partition("\n## ")[0]
    cells = re.findall(r"ipython3\n(?::tags: \[skip-execution\]\n)?([^:].*?)```", section, re.S)
    ending = (
        "import json; found = az.summary(chains, round_to=4)\n"
        "print(json.dumps([found.r_hat.max(), found.ess_bulk.min(), "
        "int(chains.sample_stats.diverging.sum()), *ratio.round(2).tolist()]))"
    )
    script = "\n".join(["import numpy as np, epiform", *cells, ending])
    flags = f"base_compiledir={folder}"
    (first, _), (seconds, output) = (python("-c", script, PYTENSOR_FLAGS=flags) for _ in range(2))
    rhat, size, diverged, low, middle, high = json.loads(output.splitlines()[-1])
    return Row(
        "function",
        "A reader's model of 6 wells under pm.sample, start-up included",
        seconds,
        first_seconds=first,
        target_seconds=60,
        note=f"R-hat at most {rhat:.3f}, at least {size:.0f} bulk effective samples, {diverged} "
        f"divergence{'s' * (diverged != 1)}; ratio of D {middle} ({low} to {high})",
    )


def rows() -> Iterator[Row]:
    yield widget("Planning a plate", PLANNER)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield own_model(folder)
        cache = str(folder / "kernels")
        process(("tissue", "compare", epiform.example("plate.csv"), *OPTIONS, "--draws", 10), cache)
        yield against_numpyro(folder, cache)
        for wells in (12, 36, 96):
            yield growing(wells, folder, cache)
