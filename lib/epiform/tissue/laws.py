r"""The laws of a spreading, dividing sheet of cells (Falcó et al., sections 2 and 4).

With :math:`\rho` the total density, tissue :math:`i` obeys

.. math:: \partial_t \rho_i + \nabla \cdot j_i = r \rho_i (1 - \rho / K),

and the paper's laws differ in the flux :math:`j_i`:

- Fisher-KPP (Eqs. 2 and 6): :math:`-D \nabla \rho_i`, with `D` in µm²/h.
- Porous-Fisher (Eqs. 3 and 7): :math:`-D \rho_i \nabla \rho`, with `D` in µm²/h per cell/mm².
- Power law (section 4.3): :math:`-D (\rho / K)^{m-1} (\rho_i / \rho) \nabla \rho`, `D` in µm²/h.

A negative `r` is a rate of death, which crowding does not change: the right side is then
:math:`r \rho_i`. This module loads no numerical library, so the command line can list the laws.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from epiform.errors import InputError, check_choice

GEOMETRIES = ("strip", "radial", "plane")
MAX_DENSITY = 1e12  # cells/mm²: far above any tissue, and its tenth power still fits a float


@dataclass(frozen=True)
class Parameter:
    """One number in a law.

    Parameters
    ----------
    symbol, unit
        As tables and figures print them.
    allowed
        The least and the greatest value that the solver accepts.
    search
        A fit's lower bound, the two ends of the range in which it starts, and its upper bound, in
        the data's own length, duration and peak density.
    dimension
        The powers of those three scales in the unit.
    default
        What a `Model` takes if it is given no value.
    """

    symbol: str
    unit: str
    allowed: tuple[float, float]
    search: tuple[float, float, float, float]
    dimension: tuple[int, int, int] = (0, 0, 0)
    default: float | None = None

    @property
    def signed(self) -> bool:
        """Whether a fit may make it zero or negative, so that it has no logarithm."""
        return self.search[0] <= 0

    def check(self, value: float) -> None:
        """Refuse a value that is not `allowed`."""
        low, high = self.allowed
        if not low <= value <= high:
            raise InputError(
                f"{self.symbol} = {value:g} is impossible. Give a number from {low:g} to {high:g}."
            )


@dataclass(frozen=True)
class Law:
    """Equations for a sheet of cells, without values for their parameters.

    Parameters
    ----------
    name, label
        What commands and saved fits call it, and what figures do.
    parameters
        In the order of every vector of values.
    exponent
        m, where the diffusivity is D·ρ^(m-1). If m is a parameter, it is D·(ρ/K)^(m-1).
    geometries
        The grids that it can be solved on.
    mixing
        Whether tissues that meet pass through each other, or push.
    tabulate
        For a law from `epiform.law`: what turns its values into tables for the solver.
    integrator
        For other equations still: a function, or its "module:name", from (values, grid,
        density, times) to frames. It gets checked input, for one tissue.
    """

    name: str
    label: str
    parameters: tuple[Parameter, ...]
    exponent: float | None = None
    geometries: tuple[str, ...] = GEOMETRIES
    mixing: bool = False
    tabulate: Callable | None = None
    integrator: Callable | str | None = None

    def __str__(self) -> str:
        return self.name

    def __getitem__(self, symbol: str) -> Parameter:
        if symbol not in self.symbols:
            raise InputError(f"{self} has no {symbol!r}. Choose from {', '.join(self.symbols)}.")
        return self.parameters[self.symbols.index(symbol)]

    @property
    def symbols(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return tuple(parameter.symbol for parameter in self.parameters)

    def terms(self, *values: Any) -> tuple[Any, Any, Any, Any]:
        """Return c, r, K and m for a built-in law's values, where the diffusivity is c·ρ^(m-1)."""
        if self.exponent:
            return values[0], values[1], values[2], self.exponent
        diffusion, rate, capacity, exponent = values
        return diffusion * capacity ** (1 - exponent), rate, capacity, exponent

    def ranges(self, length: float, hours: float, density: float) -> dict[str, tuple[float, ...]]:
        """Return each parameter's `search` for data of this size (µm), duration and density."""
        scales = length, hours, density
        return {
            p.symbol: tuple(
                end * math.prod(map(pow, scales, p.dimension, strict=True)) for end in p.search
            )
            for p in self.parameters
        }


DIFFUSION = Parameter("D", "µm²/h", (0, 1e15), (1e-6, 3e-4, 2e-2, 3), (2, -1, 0))
PRESSURE = replace(DIFFUSION, unit="µm²/h per cell/mm²", dimension=(2, -1, -1))
GROWTH = Parameter("r", "1/h", (-1e6, 1e6), (-10, 1, 15, 100), (0, -1, 0))
CAPACITY = Parameter("K", "cells/mm²", (1 / MAX_DENSITY, MAX_DENSITY), (0.1, 0.6, 2, 50), (0, 0, 1))
EXPONENT = Parameter("m", "", (1, 10), (1, 1.2, 3, 8))
# A pulled sheet may need no pressure, or no pull, so a fit can take either to zero.
PUSH = replace(PRESSURE, search=(0, *PRESSURE.search[1:]))
SPEED = Parameter("speed", "µm/h", (0, 1e9), (0, 0.03, 0.4, 10), (1, -1, 0))
# Cells behind each mm of edge: a density times a length in mm. A pull that dies out in less than
# a third of a mm looks like pressure, so no fit tries one. By default the sheet stretches evenly.
REACH = Parameter("reach", "cells/mm", (1e-9, 1e12), (1 / 3, 0.6, 2, 30), (0, 0, 1), 1e12)

LAWS = {
    law.name: law
    for law in (
        Law("fisher-kpp", "Fisher-KPP", (DIFFUSION, GROWTH, CAPACITY), exponent=1.0, mixing=True),
        Law("porous-fisher", "Porous-Fisher", (PRESSURE, GROWTH, CAPACITY), exponent=2.0),
        Law("power-law", "Power law", (DIFFUSION, GROWTH, CAPACITY, EXPONENT)),
        Law(
            "pulled-sheet",
            "Pulled sheet",
            (PUSH, GROWTH, CAPACITY, SPEED, REACH),
            exponent=2.0,
            geometries=("strip", "radial"),
            integrator="epiform.tissue.pulled:integrate",
        ),
    )
}
COLLIDING = tuple(name for name, law in LAWS.items() if not law.integrator)


def as_law(law: str | Law) -> Law:
    """Return the built-in law of this name, or the law itself."""
    if isinstance(law, Law):
        return law
    check_choice("model", law, LAWS)
    return LAWS[law]
