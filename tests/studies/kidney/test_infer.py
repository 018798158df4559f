import json
import pickle
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
import tifffile
from PIL import Image

from epiform.errors import InputError
from epiform.inference.bank import Bank, simulate_bank
from epiform.inference.priors import Prior
from epiform.io.export import write_movie
from epiform.kidney.automaton import Rules, simulate
from epiform.kidney.field import solve_field
from epiform.kidney.shapes import initial_shape, on_lattice
from epiform.studies.kidney.estimate import Estimator, contrast
from epiform.studies.kidney.infer import infer
from epiform.studies.kidney.observation import choose_frames, observe, open_movies
from epiform.studies.kidney.simulator import NUMERIC_RULES, PAPER_STATISTICS, PRIOR, Explant
from epiform.studies.kidney.unknowns import Unknowns, rim_level

HOURS = [0, 4, 8, 12]
TRUTH = Rules(c1=-30, c2=110, p_move=0.4)
QUICK = {"simulations": 100, "workers": 1}
SCALES = {"uptake": 0.006, "steps_per_hour": 2, "site_um": 5}
KNOWN = ["--preset", "reference", "--uptake", 0.006, "--steps-per-hour", 2, "--site-size", 5]


def grown(shape="ellipse", rules=TRUTH, seed=1):
    steps = [2 * hours for hours in HOURS]
    growth = simulate(
        rules, initial_shape(shape), steps[-1], np.random.default_rng(seed), keep=steps
    )
    return growth.masks[:, 130:270, 130:270]


def film(path, masks, hours=HOURS, pixel=5.0):
    write_movie(path, masks, times_h=hours, pixel_size_um=pixel)
    return path


def observed(paths, **reading):
    [movie] = open_movies(paths, **reading)
    return observe(movie, choose_frames([movie], None, 2)[0], PAPER_STATISTICS, (5, 5), 401)


@pytest.fixture(scope="module")
def movie(tmp_path_factory):
    return film(tmp_path_factory.mktemp("movies") / "bud.tif", grown())


def test_the_command_recovers_the_truth_from_two_movies(cli, movie, tmp_path):
    other = film(tmp_path / "disc.tif", grown("disc"))
    words = ["--simulations", 150, "--workers", 1, "--out", "fit", "--json"]
    found = cli("kidney", "infer", movie, other, *words).json
    for name, row in found["parameters"].items():
        assert row["low"] <= getattr(TRUTH, name) <= row["high"]
    threshold = found["parameters"]["threshold"]
    for name in SCALES:  # how often these hold the truth is measured in tests/claims
        assert found["scales"][name]["high"] > 1.5 * found["scales"][name]["low"]
    assert found["parameters"]["c1"]["status"] != "ok"
    saved = az.from_netcdf(tmp_path / "fit" / "posterior.nc")
    assert np.median(saved.posterior["threshold"]) == pytest.approx(threshold["estimate"])
    assert saved.posterior_predictive.summaries.shape[2:] == saved.observed_data.summaries.shape
    assert json.loads(saved.posterior.settings)["prior"]["site_um"] == [2.5, 10]
    assert {"overlay.png", "predictive.png", "posterior.png"} < {
        path.name for path in (tmp_path / "fit").iterdir()
    }
    assert cli("kidney", "infer", movie, *words).status == 2  # the folder is taken


def test_aabc_holds_the_truth_and_a_seed_repeats_it_on_two_workers(movie):
    serial = infer(movie, method="aabc", simulations=60, workers=1).table
    assert serial.low["threshold"] < TRUTH.threshold < serial.high["threshold"]
    assert serial.equals(infer(movie, method="aabc", simulations=60, workers=2).table)


def test_growth_that_the_model_cannot_produce_gets_no_posterior(cli, tmp_path):
    y, x = np.ogrid[-100:100, -100:100]
    discs = [np.hypot(x, y) < radius for radius in (16, 17, 20, 90)]
    path = film(tmp_path / "burst.tif", discs)
    found = cli("kidney", "infer", path, "--simulations", 60, "--workers", 1, "--json").json
    assert found["outside_model"] and "outside what the model" in found["warnings"][0]
    assert found["parameters"]["threshold"]["estimate"] is None
    assert "posterior" not in az.from_netcdf(tmp_path / found["out"] / "posterior.nc")


def test_runs_that_reach_the_edge_are_counted(movie):
    result = infer(movie, size=95, preset="reference", **SCALES, **QUICK)
    assert 0 < result.failed < 60
    assert f"{result.failed} of 100 simulations failed" in " ".join(result.warnings)


def test_the_automaton_starts_from_the_first_frame_without_its_debris(tmp_path):
    masks = grown("t-bud")
    masks[0, 3:7, 3:7] = True
    start = observed([film(tmp_path / "bud.tif", masks)]).simulator
    np.testing.assert_array_equal(on_lattice(start.mask), initial_shape("t-bud"))
    assert list(start.hours) == HOURS[1:]


def test_numbered_enlarged_frames_give_the_same_observation(movie, tmp_path):
    paths = [tmp_path / f"frame{number}.png" for number in (8, 9, 10, 11)]
    for path, mask in zip(paths, grown(), strict=True):
        Image.fromarray(~mask.repeat(2, 0).repeat(2, 1)).save(path)
    plain, other = observed([movie]), observed(paths, pixel_size=2.5, times=[7, 11, 15, 19])
    np.testing.assert_allclose(other.summaries, plain.summaries, rtol=0.02)
    values = {**SCALES, "preset": 0}
    first, second = (x.simulator(values, np.random.default_rng(0)) for x in (plain, other))
    np.testing.assert_array_equal(first, second)


def test_a_movie_of_two_frames_is_compared_once(tmp_path):
    assert observed([film(tmp_path / "two.tif", grown()[::3], [0, 12])]).simulator.hours == [12]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"simulations": 5}, "`simulations`"),
        ({"at": [40]}, "`at`"),
        ({"statistics": ["girth"]}, "`statistics`"),
        ({"site_um": 0}, "`site_um`"),
        ({"steps_per_hour": np.nan}, "`steps_per_hour`"),
        ({"variation": 10}, "`variation`"),
        ({"preset": "best"}, "`preset`"),
        ({"prior": {"beta": (0, 1)}}, "'beta': choose from .*beta_move"),
        ({"prior": {"attached": (0, 1)}}, "'attached'"),
        ({"prior": {"p_move": (0, 2)}}, "p_move"),
        ({"prior": {"c2": (200, 100)}}, "low then high"),
        ({"prior": {"c1": (-5, 5)}}, "c1 below 0"),
        ({"prior": {"uptake": (0.01, 0.02)}, "uptake": 0.01}, "only one"),
        ({"prior": {"p_constant": (0, 1), "c1": -25}}, "replaces c1 and c2"),
        (
            {"prior": {"c1": -9, "c2": 50, "p_move": 0, **SCALES}, "preset": "matched"},
            "Every rule",
        ),
        ({"pixel_size": 100}, "`pixel_size`"),
        ({"pixel_size": 0.005}, "`pixel_size`"),
        ({"interval": 600}, "in hours"),
        ({"interval": 0.01}, "`steps_per_hour`"),
    ],
)
def test_impossible_settings_are_refused_by_name(movie, options, words):
    with pytest.raises(InputError, match=words):
        infer(movie, **QUICK | options)


def test_missing_scales_and_single_frames_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "bare.tif", grown().astype("u1"), photometric="minisblack")
    with pytest.raises(InputError, match="`interval`"):
        infer(tmp_path / "bare.tif", pixel_size=5)
    with pytest.raises(InputError, match="`pixel_size`"):
        infer(tmp_path / "bare.tif", interval=4)
    with pytest.raises(InputError, match="one frame"):
        infer(film(tmp_path / "one.tif", grown()[:1], [0]))


def test_the_command_contrasts_two_groups_and_takes_a_prior(cli, movie, tmp_path):
    mutant = film(tmp_path / "mutant.tif", grown(rules=replace(TRUTH, c2=90), seed=2))
    words = ["--simulations", 150, "--workers", 1, "--out", "fit", "--json", "--variation", 0]
    prior = ["--prior", "beta-move=0,20", "--prior", "c1=-30", "--prior", "c2=70,150"]
    found = cli("kidney", "infer", mutant, "--against", movie, *words, *KNOWN, *prior).json
    ratio = found["contrast"]["threshold"]
    assert 1 < ratio["low"] < 110 / 90 < ratio["high"]
    assert found["against"]["parameters"]["c1"]["estimate"] == -30
    assert found["scales"]["uptake"]["status"] == found["parameters"]["c1"]["status"] == "given"
    assert found["parameters"]["beta_move"]["status"] == "not identified"
    assert (tmp_path / "fit/against/posterior.nc").exists()
    assert (tmp_path / "fit/contrast.csv").read_text().startswith("parameter,estimate")


def test_the_uptake_is_recovered_when_the_switch_is_known(movie):
    prior = {"c1": -30, "c2": 110, "p_move": 0.4, "uptake": (0.001, 0.05)}
    known = {"preset": "reference", "steps_per_hour": 2, "site_um": 5}
    low, high = infer(movie, prior=prior, **known, **QUICK).table.loc["uptake", ["low", "high"]]
    assert 0.004 < low < TRUTH.uptake < high < 0.009


def test_a_constant_rate_of_division_is_recovered_and_leaves_no_threshold(tmp_path):
    rules = replace(TRUTH, stimulated=False, p_constant=0.3)
    movie, prior = film(tmp_path / "a.tif", grown(rules=rules)), {"p_constant": (0, 1)}
    found = infer(movie, prior=prior | {"p_move": 0.4}, preset="reference", **SCALES, **QUICK)
    low, high = found.table.loc["p_constant", ["low", "high"]]
    assert 0.2 < low < 0.3 < high < 0.4
    assert found.table.status["threshold"] == "not used" and np.isnan(found.table.estimate["c1"])
    assert list(found.to_arviz().posterior) == ["p_constant"]


def test_explant_takes_any_numeric_rule_and_names_a_wrong_one():
    prior = Prior(**{n: sorted(getattr(Rules(), n) * np.array([0.9, 1.1])) for n in NUMERIC_RULES})
    assert len(prior.bounds) == 7
    assert not simulate_bank(Explant(steps=(3,)), prior, 3, workers=1).failed.any()
    with pytest.raises(InputError, match="'beta': choose from"):
        Explant()({"beta": 1})


@pytest.mark.parametrize(("radius", "uptake"), [(16, 0.006), (40, 0.002), (30, 0.03)])
def test_the_rim_level_matches_the_lattice(radius, uptake):
    distance = np.hypot(*np.ogrid[-200:201, -200:201])
    level = solve_field(distance < radius, uptake)[np.abs(distance - radius) < 0.5].mean()
    assert rim_level(radius, uptake) == pytest.approx(level, rel=0.03)  # the rim is stepped


@pytest.mark.parametrize("given", [{}, {"c1": -25}, {"c2": 120, "uptake": (0, 0.01)}])
def test_the_prior_is_flat_in_c1_and_c2_and_no_adjustment_leaves_it(given):
    prior, rng = Unknowns(given, 80), np.random.default_rng(0)
    draws = prior.sample(rng, 20_000)
    moved = prior.named(prior.reflect(draws + rng.normal(0, 3, draws.shape)))
    for name, (low, high) in prior.ranges.items():
        assert low - 1e-9 <= moved[name].min() <= moved[name].max() <= high + 1e-9
    for name in PRIOR.bounds:
        even = np.linspace(*prior.ranges[name], 5)
        found = np.quantile(prior.named(draws)[name], np.linspace(0, 1, 5))
        np.testing.assert_allclose(found, even, atol=0.015 * np.ptp(even) + 1e-9)


def test_explants_that_disagree_widen_the_interval_as_students_t_would():
    prior, rng = Unknowns({**SCALES, "c1": -25}, 80, "reference"), np.random.default_rng(0)
    rows = prior.sample(rng, 400)
    estimator = Estimator(
        Bank(prior, rows, np.sinh(rng.normal(rows[:, None, None], 0.002, (400, 6, 1, 2))))
    )
    widths = []
    for spread in (0.01, 0.1):
        own = np.column_stack([np.log(0.2) + spread * np.array([-1, 1] * 3), np.full(6, 0.5)])
        table = estimator.posterior(np.sinh(own[:, None]), rng).table()
        widths.append(np.log(table.high["threshold"] / table.low["threshold"]))
    student = 2 * 2.571 * 0.1 / 5**0.5
    assert widths[0] < student / 4 and widths[1] == pytest.approx(student, rel=0.25)


def test_a_contrast_of_normal_data_has_the_exact_width():
    prior, rng = Unknowns({**SCALES, "c1": -25}, 80, "reference"), np.random.default_rng(0)

    def simulate(_, rows):
        return Bank(prior, rows, np.sinh(rng.normal(rows, 0.03))[:, None, None])

    estimator = Estimator(simulate(0, prior.sample(rng, 2000)), variation=0)
    observed = np.sinh([[[[np.log(0.2), 0.4]]], [[[np.log(0.25), 0.5]]]])
    posteriors = [estimator.posterior(summaries, rng) for summaries in observed]
    draws = contrast([estimator] * 2, observed, posteriors, simulate, rng, pairs=400)
    assert np.median(draws["threshold"]) == pytest.approx(1.25, abs=0.02)
    for values in (np.log(draws["threshold"]), draws["p_move"]):
        assert values.std() == pytest.approx(0.03 * 2**0.5, rel=0.15)  # counted twice: 0.03


def test_pyabc_drives_the_simulator(movie, tmp_path, monkeypatch):
    import pyabc

    monkeypatch.chdir(tmp_path)  # as the how-to does
    data = observed([movie])
    explant, rng = pickle.loads(pickle.dumps(Explant(steps=(8, 16, 24)))), np.random.default_rng(0)
    prior = {name: pyabc.RV("uniform", a, b - a) for name, (a, b) in PRIOR.bounds.items()}
    np.random.seed(0)  # noqa: NPY002  pyABC draws from NumPy's global generator
    smc = pyabc.ABCSMC(
        lambda parameters: {"summaries": explant(parameters, rng)},
        pyabc.Distribution(**prior),
        pyabc.PNormDistance(),
        population_size=25,
        sampler=pyabc.SingleCoreSampler(),
    )
    smc.new(f"sqlite:///{tmp_path / 'smc.db'}", {"summaries": data.summaries})
    draws, weights = smc.run(max_nr_populations=3).get_distribution()
    # The summaries leave a band along which the threshold trades against p_move; the prior's
    # area at 12 h runs from 1 to 5.5.
    areas = [explant(row, rng)[-1, 0] for row in draws.to_dict("records")]
    assert np.average(np.abs(areas - data.summaries[-1, 0]), weights=weights) < 0.5
    assert np.ptp(-draws.c1 / draws.c2) < 0.4
    assert (-draws.c1 / draws.c2).min() < TRUTH.threshold < (-draws.c1 / draws.c2).max()


def test_a_frozen_mass_keeps_its_area():
    np.testing.assert_allclose(Explant(steps=(3,))({"c2": 20, "p_move": 0}), [[1, 0]])
