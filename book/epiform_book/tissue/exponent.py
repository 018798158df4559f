"""Is the pressure exponent m identifiable? The question that ends section 4.3 of Falcó et al."""

from itertools import product

import numpy as np
import xarray as xr

from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.published import POROUS_FISHER
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform_book.published import DOMAIN_SIDE, SIGMA
from epiform_book.recipe import Recipe
from epiform_book.tissue.profiles import profile, profile_interval
from epiform_book.tissue.synthetic import expansion

EXPONENTS = (1.5, 2.0, 3.0)
SCHEMES = {"central": 2, "upwind": 1}  # each flux, and its grid cells to a bin: ours, the paper's


def _synthetic_profile(index: int, rng: np.random.Generator, refinement: int) -> xr.Dataset:
    """Profile m on the paper's design, with data from a grid finer than any that is fitted."""
    truth, flux = list(product(EXPONENTS, SCHEMES))[index]
    _, growth, capacity = POROUS_FISHER.symbols.values()
    model = Model("power-law", POROUS_FISHER.packed_diffusivity, growth, capacity, truth)
    data = expansion(model, Grid.square(DOMAIN_SIDE, 80), refinement=refinement)
    data[:, 1:] += SIGMA["porous-fisher"] * rng.standard_normal(data[:, 1:].shape)
    scheme: dict = {"flux": flux, "refinement": SCHEMES[flux], "border": "walls"}
    fit = fit_densities(data, model.name, noise="independent", starts=1, **scheme)
    curve = profile(fit, "m")
    low, high = profile_interval(curve["m"], curve["log_ratio"])
    result = {name: ("point", curve[name].values) for name in ("m", "log_ratio")}
    summary = {"truth": truth, "flux": flux, "estimate": fit.model.exponent}
    return xr.Dataset({**result, **summary, "low": low, "high": high})


EXPONENT_PROFILES = Recipe(
    "tissue_exponent_profiles",
    "Profile likelihoods of m on synthetic data, with our scheme and with the paper's.",
    _synthetic_profile,
    len(EXPONENTS) * len(SCHEMES),
    {"refinement": 4},
    tolerance=0.02,
)
