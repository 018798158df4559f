"""Comparisons of plates with known effects, most of them made by individual cells."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import epiform
from epiform.inference.sweeps import CHAINS
from epiform.plots.comparison import comparison_figure
from epiform.plots.style import png
from epiform.studies.tissue.comparison import Comparison
from epiform.studies.tissue.plate import Plate
from epiform.studies.tissue.problem import Problem
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.tissue.plates import CONTROL, plate

STRIPS = {"geometry": "strip", "bin_width": 50}


@pytest.fixture(scope="module")
def data():
    return epiform.read_densities(epiform.example("plate.csv"), **STRIPS)


def holds(table, row, truth):
    return table.low[row] < truth < table.high[row]


def test_the_command_finds_each_effect_and_invents_none(cli, tmp_path):
    words = "--reference control --geometry strip --bin-width 50 --json --out found"
    done = cli("tissue", "compare", epiform.example("plate.csv"), *words.split())
    found = json.loads(done.out)
    assert found["model"] == "fisher-kpp" and not found["warnings"] and "sampling" in done.err
    truths = {"slower": {"D": 0.5, "r": 0, "K": 1}, "no division": {"D": 1, "r": -0.05}}
    for name, values in truths.items():
        for symbol, truth in values.items():
            contrast = found["contrasts"][name][symbol]
            assert contrast["low"] < truth < contrast["high"]
            assert contrast["verdict"] == ("cannot tell" if truth in (0, 1) else "lower")
    unknown = found["conditions"]["no division"]["parameters"]["K"]
    assert (unknown["estimate"], unknown["status"]) == (None, "unknown")
    saved = Comparison.load(tmp_path / "found")
    assert saved.contrasts.low["slower", "D"] == found["contrasts"]["slower"]["D"]["low"]
    assert saved.methods == found["methods"] and "9 wells" in saved.methods
    assert len(pd.read_csv(tmp_path / "found" / "comparison.csv")) == 9
    assert (tmp_path / "found" / "comparison.png").stat().st_size


def test_the_chains_use_the_density_of_the_pymc_model(data):
    fitted, rng = Plate.fitted(Problem(data, "fisher-kpp")), np.random.default_rng(0)
    centre = fitted.peak.means, fitted.peak.members, np.full(3, -2.0)
    states = [each + rng.uniform(0, 0.05, (CHAINS, *each.shape)) for each in centre]
    own, rest = fitted.log_density()(*states)
    model = fitted.model
    terms = model.compile_fn(model.logp(jacobian=False), mode="FAST_COMPILE")
    low, high = fitted.prior.bounds
    for chain in (0, CHAINS - 1):
        means, well, logs = (each[chain] for each in states)
        odds = np.log((means - low) / (high - means))
        value = terms({"typical_interval__": odds, "well": well, "log_spread": logs})
        assert own[chain].sum() + rest[chain] == pytest.approx(value)


def test_single_wells_with_a_fixed_capacity(data):
    single = data.groupby("condition").map(lambda wells: wells[:1])
    options = {"fixed": {"K": 1700}, "draws": 60, "seed": 4}
    result = epiform.compare(single, "slower", "fisher-kpp", **options)
    assert result.table.index.unique(1).tolist() == ["D", "r"]
    assert holds(result.contrasts, ("control", "D"), 2)
    assert any("assumed, not measured" in warning for warning in result.warnings)
    assert "K held at 1700" in result.methods
    assert epiform.compare(single, "slower", "fisher-kpp", **options).table.equals(result.table)


def test_a_drug_that_kills_in_unequal_wells(tmp_path):
    name = r"=$\drug_$"  # neither a formula nor mathematics
    drugs = {"0": CONTROL, name: CONTROL | {"r": -0.02}}
    nuclei = plate(np.random.default_rng(0), drugs, wells=4, maker="continuum")
    lost = nuclei.well.isin(["W01", "W02"]) | ((nuclei.well == "W08") & (nuclei.time_h == 32))
    nuclei[~lost].to_csv(tmp_path / "plate.csv", index=False)
    data = epiform.read_densities(tmp_path / "plate.csv", **STRIPS)
    result = epiform.compare(data, 0, "fisher-kpp", draws=100)
    assert result.wells == {"0": 2, name: 4}
    assert holds(result.table, (name, "r"), -0.02) and holds(result.contrasts, (name, "D"), 1)
    assert result.table.status[name, "K"] == "unknown"
    assert png(comparison_figure(result))
    result.save(tmp_path / "saved")
    assert f"'{name}" in (tmp_path / "saved" / "comparison.csv").read_text("utf-8")


def test_discs_with_noise_in_their_empty_rings():
    rng, grid, times = np.random.default_rng(0), Grid.radial(3000, 120), [6, 16, 26, 36]
    movies = []
    for diffusion in np.repeat([1.2, 0.6], 3):
        values = np.array([diffusion, 0.1, 5000]) * rng.lognormal(0, 0.05, 3)
        frames = solve(Model("porous-fisher", *values), grid, 2500 * grid.disc(1200), times)
        movies.append(np.maximum(grid.coarsen(frames, 4) + rng.normal(0, 100, (4, 30)), 0))
    coords = {"replicate": range(6), "time_h": times, "radius_um": np.arange(50.0, 3000, 100)}
    data = xr.DataArray(movies, coords).assign_coords(condition=("replicate", list("aaabbb")))
    result = epiform.compare(data, "a", draws=100)
    assert result.settings["model"] == "porous-fisher"
    assert holds(result.contrasts, ("b", "D"), 0.5) and holds(result.contrasts, ("b", "r"), 0)
    assert result.contrasts.verdict["b", "D"] == "lower"
    assert holds(result.table, ("a", "D"), 1.2)


def test_refusals_name_the_cause(data, cli):
    with pytest.raises(epiform.InputError, match="no two conditions"):
        epiform.compare(data.drop_vars("condition"), "control")
    with pytest.raises(epiform.InputError, match="past the limit"):
        epiform.compare(data.isel(replicate=np.arange(9000) % 9), "control")
    done = cli("tissue", "compare", epiform.example("plate.csv"), "--reference", "Control")
    assert done.status == 2 and "--reference from" in done.err and "'control'" in done.err


def test_the_papers_noise_model_finds_the_same_effect(data):
    options = {"noise": "independent", "fixed": {"K": 1700}, "draws": 60}
    result = epiform.compare(data[:6], "control", "fisher-kpp", **options)
    assert holds(result.contrasts, ("slower", "D"), 0.5)
    assert result.contrasts.verdict["slower", "D"] == "lower"
    assert "the first frame was taken as exact" in result.methods


def test_a_readers_parameters_are_judged_by_the_data_and_not_by_their_names():
    """Here K sets the diffusivity, so it shows without growth; and b, with no growth, cannot."""
    law = epiform.law(
        lambda rho, D, K: D * rho / (K + rho),
        lambda rho, r, b: r * (rho / 1000) ** b,
        {"D": (50, 1e4), "K": (50, 1e4), "r": (-0.05, 0.05), "b": (0.5, 2)},
    )
    grid, times = Grid.strip(-1500, 1500, 160), [0, 16, 32, 48]
    model = Model(law, D=1500, K=600, r=0, b=1)
    frames = grid.coarsen(solve(model, grid, 1500 * (1 - grid.rectangle(900)), times), 4)
    frames = frames + np.random.default_rng(0).normal(0, 10, (4, *frames.shape)) * (frames > 50)
    coords = {"replicate": range(4), "time_h": times, "x_um": grid.coarsen(grid.x, 4)}
    data = xr.DataArray(frames, coords)
    fit = epiform.fit_densities(data, law, fixed={"r": 0, "b": 1})
    assert holds(fit.table, "K", 600) and fit.table.status["K"] == "estimated"
    data = data.assign_coords(condition=("replicate", list("aabb")))
    result = epiform.compare(data, "a", law, fixed={"r": 0}, draws=60)
    assert holds(result.table, ("a", "K"), 600) and holds(result.contrasts, ("b", "K"), 1)
    assert result.table.status["a"].to_dict() == {"D": "ok", "K": "ok", "b": "not identified"}
