"""A law with values for its parameters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epiform.errors import InputError
from epiform.tissue.laws import Law, Parameter, as_law

_FIELDS = {"D": "diffusion", "r": "growth_rate", "K": "carrying_capacity", "m": "exponent"}


@dataclass(frozen=True, init=False)
class Model:
    """A law with its parameters. `D`, `r` and `K` are each one number, or one for each tissue.

    Parameters
    ----------
    name
        "fisher-kpp", "porous-fisher", "power-law", "pulled-sheet", or a law from `epiform.law`.
    diffusion
        `D`, in µm²/h; for Porous-Fisher, in µm²/h per cell/mm².
    growth_rate
        `r`, in 1/h. If it is negative, cells die at the rate -r, however crowded they are.
    carrying_capacity
        `K`, in cells/mm².
    exponent
        `m`, from 1 to 10 and shared by all tissues. Only the power law needs it: Fisher-KPP has 1
        and Porous-Fisher 2.
    **symbols
        Any parameter by its symbol, as in ``Model(richards, D=500, r=0.05, K=1700, b=2)``.
    """

    name: str
    diffusion: Any
    growth_rate: Any
    carrying_capacity: Any
    exponent: float
    others: tuple[tuple[str, Any], ...]
    law: Law = field(repr=False)

    def __init__(
        self,
        name: str | Law,
        diffusion: Any = None,
        growth_rate: Any = None,
        carrying_capacity: Any = None,
        exponent: float | None = None,
        **symbols: Any,
    ) -> None:
        # `dataclasses.replace` passes every field, and a name alone cannot find one's own law.
        kept, others = symbols.pop("law", None), dict(symbols.pop("others", ()))
        law = kept if kept and kept.name == name else as_law(name)
        named = zip(_FIELDS, (diffusion, growth_rate, carrying_capacity, exponent), strict=True)
        given = {s: value for s, value in named if value is not None} | others | symbols
        given = {p.symbol: p.default for p in law.parameters if p.default is not None} | given
        if "m" not in law.symbols:
            m = given.pop("m", law.exponent)
            if m != law.exponent:
                raise InputError(f"{law} has no parameter m. To choose it, use power-law.")
        values: dict = {symbol: _checked(law[symbol], value) for symbol, value in given.items()}
        if missing := [symbol for symbol in law.symbols if symbol not in values]:
            raise InputError(f"{law} needs {' and '.join(missing)}.")
        if isinstance(values.setdefault("m", law.exponent), tuple):
            raise InputError("All tissues share m. Give one value.")
        state = {attribute: values.pop(symbol, None) for symbol, attribute in _FIELDS.items()}
        vars(self).update(state, name=law.name, law=law, others=tuple(sorted(values.items())))

    @classmethod
    def from_symbols(cls, name: str | Law, /, **symbols: Any) -> Model:
        """Build a model from keywords that are its law's symbols, such as `D`, `r` and `K`."""
        return cls(name, others=symbols)

    @property
    def symbols(self) -> dict[str, Any]:
        """The parameters by their symbols, in the law's order."""
        values = {s: getattr(self, name) for s, name in _FIELDS.items()} | dict(self.others)
        return {symbol: values[symbol] for symbol in self.law.symbols}

    @property
    def tissues(self) -> int:
        """The number of tissues that the parameters describe: 1 if all are shared."""
        return max(map(np.size, self.symbols.values()))

    def table(self, tissues: int) -> NDArray[np.float64]:
        """Return the parameters, shape (parameter, tissues)."""
        table = np.empty((len(self.law.parameters), tissues))
        for row, (symbol, values) in enumerate(self.symbols.items()):
            if isinstance(values, tuple) and len(values) != tissues:
                raise InputError(
                    f"{symbol} has {len(values)} values for {tissues} tissue(s). "
                    "Give one value, or one for each tissue."
                )
            table[row] = values
        return table

    def per_tissue(self, tissues: int) -> NDArray[np.float64]:
        """Return rows `c`, `r` and `K`, shape (3, tissues), where the diffusivity is c·ρ^(m-1)."""
        if self.law.tabulate or callable(self.law.integrator):
            raise InputError(f"This needs a built-in law, not {self.law}. Use `solve`.")
        return np.array(self.law.terms(*self.table(tissues))[:3])

    @property
    def packed_diffusivity(self) -> Any:
        """The diffusivity at ρ = K, in µm²/h: one number, or an array with one for each tissue."""
        power = 0 if "m" in self.law.symbols else self.exponent - 1
        return np.multiply(self.diffusion, np.power(self.carrying_capacity, power))


def _checked(parameter: Parameter, given: Any) -> float | tuple[float, ...]:
    """Return a parameter as a float or a tuple of floats, or refuse an impossible one."""
    values = (
        (float(given),) if isinstance(given, float | int) else tuple(map(float, np.ravel(given)))
    )
    if not values:
        raise InputError(f"{parameter.symbol} needs a value.")
    for value in values:
        parameter.check(value)
    return values[0] if len(values) == 1 else values
