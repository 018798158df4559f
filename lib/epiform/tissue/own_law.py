"""A law of one's own, from two plain functions of the density.

The functions are compiled, and each solve tabulates them over the densities that it can reach. The
built-in kernels then read the tables, shape (line, column, 2): the intercept and slope of straight
lines between nodes. Nodes are evenly spaced at low densities, and 3% or less apart at high ones.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any

import numba
import numpy as np

from epiform.errors import InputError
from epiform.kernels import kernel
from epiform.tissue.geometry import Grid
from epiform.tissue.laws import LAWS, MAX_DENSITY, Law, Parameter
from epiform.tissue.layout import NO_TABLE, Terms, check_effort
from epiform.tissue.stepping import CROWDING, GREATEST, NODE_BITS, VALUE, Array, sweeps

_OCTAVE = 2**NODE_BITS
_NODES = np.outer(2.0 ** np.arange(40), 1 + np.arange(_OCTAVE) / _OCTAVE).ravel() - 1
_START = 5 * _OCTAVE  # the node at which the greatest initial density is put


def law(
    diffusivity: Callable[..., float],
    growth: Callable[..., float],
    bounds: Mapping[str, tuple[float, float]],
    name: str = "own-law",
) -> Law:
    """Return the law ∂ρ/∂t = ∇·(diffusivity ∇ρ) + growth·ρ, to use wherever a model is named.

    Tissues that meet share the parameters and ρ, their total density, and push rather than mix.

    Parameters
    ----------
    diffusivity, growth
        In µm²/h, and per cell in 1/h. Each takes the density in cells/mm², then its parameters,
        which the two may share. They may use arithmetic, `if`, `math` and NumPy.
    bounds
        The lowest and highest value that a fit may give each parameter.
    name
        What figures and saved fits call it. A saved fit holds no code.

    Examples
    --------
    >>> richards = law(
    ...     diffusivity=lambda rho, D: D,
    ...     growth=lambda rho, r, K, b: r * (1 - (rho / K) ** b),
    ...     bounds={"D": (10, 1e4), "r": (0.001, 1), "K": (500, 1e4), "b": (0.1, 10)},
    ... )
    """
    if name in LAWS:
        raise InputError(f"{name} is a built-in law. Give another `name`.")
    functions = _compiled("diffusivity", diffusivity, bounds), _compiled("growth", growth, bounds)
    symbols = tuple(dict.fromkeys(symbol for one in functions for symbol in one.symbols))
    if extra := [symbol for symbol in bounds if symbol not in symbols]:
        raise InputError(
            f"`bounds` has {', '.join(extra)}, which neither function takes after the density."
        )
    if "sigma" in symbols or not symbols:
        raise InputError("A law needs a parameter, and none called sigma, which names the noise.")
    parameters = tuple(_parameter(symbol, bounds[symbol]) for symbol in symbols)
    return Law(name, name, parameters, tabulate=_Tabulator(symbols, *functions))


def _parameter(symbol: str, bounds: Any) -> Parameter:
    if np.shape(bounds) != (2,) or not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise InputError(f"The bounds of {symbol} must be two finite numbers, the lower first.")
    low, high = map(float, bounds)
    marks = (np.geomspace if low > 0 else np.linspace)(low, high, 6).tolist()
    return Parameter(symbol, "", (-1e300, 1e300), (low, marks[1], marks[4], high))


@dataclass(frozen=True)
class _Function:
    role: str
    symbols: tuple[str, ...]
    along: Callable[[Array, tuple[float, ...]], Array]  # numba pickles it by value

    def refusal(self, values: Array, densities: Array, bad: int, given: Any) -> InputError:
        at = ", ".join(f"{symbol} = {given[symbol]:.4g}" for symbol in self.symbols)
        return InputError(
            f"The {self.role} is {'negative' if values[bad] < 0 else 'not finite'} "
            f"({values[bad]:.3g}) at {densities[bad]:.4g} cells/mm², which the sheet can reach"
            f"{', with ' + at if at else ''}. Change the function, or narrow the `bounds`."
        )


def _compiled(role: str, function: Any, bounds: Mapping[str, Any]) -> _Function:
    """Compile a function along an array of densities, or say why that cannot be done."""
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType) or not function.__code__.co_argcount:
        raise InputError(
            f"`{role}` must be a plain function of the density, as `lambda rho, D: D`."
        )
    _, *arguments = inspect.signature(function).parameters.values()
    while (
        arguments
        and arguments[-1].name not in bounds
        and arguments[-1].default is not inspect.Parameter.empty
    ):
        arguments.pop()  # a constant
    symbols = tuple(argument.name for argument in arguments)
    if missing := [symbol for symbol in symbols if symbol not in bounds]:
        raise InputError(f"`{role}` takes {', '.join(missing)}: give (low, high) in `bounds`.")
    # A copy keeps the constants that it sees now, here and in every worker.
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    copy = FunctionType(
        function.__code__, dict(function.__globals__), None, function.__defaults__, cells
    )
    one = numba.njit(copy, error_model="numpy")

    def along(densities: Array, values: tuple[float, ...]) -> Array:
        results = np.empty_like(densities)
        for index in range(len(densities)):
            results[index] = one(densities[index], *values)
        return results

    try:
        signature = numba.float64[::1], numba.typeof((0.0,) * len(symbols))
        return _Function(role, symbols, numba.njit(signature)(along))
    except Exception as error:  # numba raises many kinds, with no common base
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Failed")]
        raise InputError(
            f"`{role}` cannot be compiled. It must return one number, using arithmetic, `if`, "
            "`math`, NumPy, and other functions only if they are marked `@numba.njit`. "
            f"Numba says: {''.join(lines[:1])}"
        ) from error


@dataclass(frozen=True)
class _Tabulator:
    symbols: tuple[str, ...]
    diffusivity: _Function
    growth: _Function

    def __call__(self, values: Array, grid: Grid, density: Array, hours: float) -> Terms:
        given, peak = dict(zip(self.symbols, values.tolist(), strict=True)), density.max() or 1.0
        for count in (_START + 3 * _OCTAVE, len(_NODES)):  # most sheets grow less than sevenfold
            densities = peak * (_NODES[:count] / _NODES[_START])
            densities[0] = densities[1] / 2**30  # a law need not be defined at zero
            rates = self.growth.along(densities, tuple(given[x] for x in self.growth.symbols))
            top = _highest(rates, hours)
            if top < count - 3:
                break
        else:
            raise InputError("The density grows without limit. Check that `growth` is in 1/h.")
        own = tuple(given[x] for x in self.diffusivity.symbols)
        diffusivities = self.diffusivity.along(densities[: top + 3], own)
        diffusion, growth = tables = np.empty((2, top + 2, 3, 2))
        bad, exponent = _tabulate(diffusivities, rates[: top + 3], top, tables)
        if bad >= 0:
            if not math.isfinite(rates[bad]):
                raise self.growth.refusal(rates, densities, bad, given)
            raise self.diffusivity.refusal(diffusivities, densities, bad, given)
        hop, rate = (table[top, GREATEST] @ (1, _NODES[top]) for table in tables)
        check_effort(grid, hours, sweeps(hop / grid.spacing**2, rate, 1, 1, 1, hours))
        # A constant or proportional diffusivity takes the quicker path of the built-in laws.
        coefficient = diffusivities[1] / _NODES[1] ** (exponent - 1) if exponent else 1.0
        unit, tabulated = peak / _NODES[_START], NO_TABLE if exponent else diffusion
        return Terms(coefficient, 0.0, MAX_DENSITY, float(exponent or 1), tabulated, growth, unit)


@kernel
def _highest(rates: Array, hours: float) -> int:
    """Return the first node that a uniform sheet at the greatest initial density cannot pass."""
    top = _START
    while top < len(rates) - 1 and hours > 0 and rates[top] > 0:
        hours -= math.log(_NODES[top + 1] / _NODES[top]) / max(rates[top], rates[top + 1])
        top += 1
    return top


@kernel
def _tabulate(diffusivities: Array, rates: Array, top: int, tables: Array) -> tuple[int, int]:
    """Fill the tables. Return the first impossible node or -1, and m if D ∝ ρ^(m-1) for 1 or 2."""
    count, constant, proportional = len(rates), True, True
    for node in range(count):
        if 0 <= diffusivities[node] < math.inf and math.isfinite(rates[node]):
            constant &= diffusivities[node] == diffusivities[1]
            ratio = diffusivities[node] * _NODES[1] / _NODES[node] if node else diffusivities[1]
            proportional &= abs(ratio - diffusivities[1]) <= 1e-13 * ratio
        elif node < top or node == _START:
            return node, 0
        else:  # only rounding gets this far
            diffusivities[node] = 0.0
            rates[node] = rates[node] if math.isfinite(rates[node]) else rates[node - 1]
            constant = proportional = False
    rates[0] = 2 * rates[1] - rates[2]
    at_nodes, integral = np.zeros((2, count, 3)), 0.0
    for node in range(count):
        before, after = max(node - 1, 0), min(node + 1, count - 1)
        # The flux is the difference of ρ times the mean diffusivity up to ρ.
        integral += (diffusivities[before] + diffusivities[node]) * (_NODES[node] - _NODES[before])
        at_nodes[0, node, VALUE] = integral / (2 * _NODES[node]) if node else diffusivities[0]
        at_nodes[0, node, GREATEST] = max(at_nodes[0, before, GREATEST], diffusivities[node])
        crowding = _NODES[node] * (rates[before] - rates[after]) / (_NODES[after] - _NODES[before])
        fastest = max(abs(rates[node] + crowding), abs(crowding), abs(rates[node]))
        at_nodes[1, node, VALUE], at_nodes[1, node, CROWDING] = rates[node], crowding
        at_nodes[1, node, GREATEST] = max(at_nodes[1, before, GREATEST], fastest)
    for table in range(2):
        for node in range(count - 1):
            for column in range(3):
                value, following = at_nodes[table, node, column], at_nodes[table, node + 1, column]
                slope = (following - value) / (_NODES[node + 1] - _NODES[node])
                tables[table, node, column, 0] = value - slope * _NODES[node]
                tables[table, node, column, 1] = slope
    return -1, 1 if constant else 2 if proportional else 0
