"""The cellular automaton of Lambert et al. (2018), section 2.2: its rules, and a run of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError
from epiform.kernels import kernel
from epiform.kidney.field import MAX_UPTAKE, Field, Layout, refresh, within
from epiform.kidney.shapes import bounding_box, checked_lattice, paint_edge
from epiform.kidney.step import CERTAIN, PHI, WALL, take_turns

MAX_STEPS = 10_000
MAX_BYTES = 2**31  # of frames kept from one run


@dataclass(frozen=True)
class Rules:
    """How cells behave. The defaults are the book's reference case.

    Attributes
    ----------
    c1, c2 : float
        A proposed division happens with probability Φ(c1 + c2 g), Eq. 6.
    p_move : float
        The probability that a cell with a free neighbour moves rather than tries to divide.
    beta_move, beta_division : float
        β of Eq. 7: a free site is chosen with odds exp(β g).
    uptake : float
        k, the uptake of GDNF per occupied site.
    stimulated : bool
        Whether division follows Eq. 6. If not, it has probability `p_constant`.
    chemotaxis, anisotropic : bool
        Whether moves, and daughters, follow Eq. 7. If not, all free sites are equally likely.
    attached : bool
        Forbid any move that would leave a cell with no neighbour (section 3.2).
    """

    c1: float = -25.0
    c2: float = 120.0
    p_move: float = 0.2
    beta_move: float = 10.0
    beta_division: float = 10.0
    uptake: float = 0.006
    stimulated: bool = True
    chemotaxis: bool = True
    anisotropic: bool = True
    attached: bool = False
    p_constant: float = 0.25

    def __post_init__(self) -> None:
        for name, low, high in (
            ("c1", -1e6, 1e6),
            ("c2", -1e6, 1e6),
            ("p_move", 0, 1),
            ("beta_move", 0, 1e6),
            ("beta_division", 0, 1e6),
            ("uptake", 0, MAX_UPTAKE),
            ("p_constant", 0, 1),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"`{name}` must be {low:g} to {high:g}, not {value}.")

    @property
    def threshold(self) -> float:
        """The level -c1 / c2 at which half of the proposed divisions happen."""
        return -self.c1 / self.c2 if self.c2 else math.nan

    def division_probability(self, level: ArrayLike) -> NDArray[np.float64]:
        """Return p_cd of Eq. 6 at the GDNF levels g.

        A subclass may give a response of its own. `simulate` reads it at 2,049 even levels from
        0 to 1, and interpolates.
        """
        from scipy.special import ndtr

        intercept, slope = self._probit()
        return ndtr(intercept + slope * np.asarray(level, dtype=float))

    def _probit(self) -> tuple[float, float]:
        """Return c1 and c2, or the flat switch that stands for constant division."""
        if self.stimulated:
            return self.c1, self.c2
        if self.p_constant in (0, 1):
            return math.inf * (self.p_constant - 0.5), 0.0
        return NormalDist().inv_cdf(self.p_constant), 0.0

    def _switch(self) -> tuple[float, float, NDArray[np.float64]]:
        """Return a, b and a table laid out as `PHI`, whose value at a + b g is p_cd."""
        if type(self).division_probability is _EQUATION_6:
            return *self._probit(), PHI
        table = np.zeros(PHI.size)
        table[:-1] = self.division_probability(np.linspace(0, 1, PHI.size - 1))
        if not ((table >= 0) & (table <= 1)).all():
            raise InputError("`division_probability` must be 0 to 1 at every level from 0 to 1.")
        return -CERTAIN, 2 * CERTAIN, table


_EQUATION_6 = Rules.division_probability


@dataclass(frozen=True)
class Growth:
    """One run of the automaton.

    Attributes
    ----------
    steps : (frames,) array
        The steps whose frames were kept. Step 0 is the initial mask.
    masks : (frames, height, width) array
        True where there is a cell.
    cells : (steps + 1,) array
        The number of cells at every step.
    fields : (frames, height, width) array or None
        The GDNF level g for each mask, if asked for.
    edge_step : int or None
        The first step at which a cell touched the lattice's edge. The edge is a wall, so from
        then on the mass is shaped by the lattice as well as by the rules.
    """

    steps: NDArray[np.int64]
    masks: NDArray[np.bool_]
    cells: NDArray[np.int64]
    fields: NDArray[np.float32] | None
    edge_step: int | None


def simulate(
    rules: Rules,
    initial: ArrayLike,
    steps: int,
    rng: np.random.Generator,
    *,
    keep: Iterable[int] | None = None,
    fields: bool = False,
) -> Growth:
    """Grow a mass of cells. Each step solves the field, then gives every cell one turn.

    Parameters
    ----------
    rules : Rules
    initial : (height, width) array
        The whole lattice, true where there is a cell: see `epiform.kidney.shapes`.
    steps : int
    rng : Generator
        The only source of randomness. `keep` and `fields` do not alter the run.
    keep : iterable of int, optional
        The steps whose frames are returned, in this order. By default, all.
    fields : bool
        Also return the field of each frame. Near the cells it is the very one they respond to.
    """
    if not 0 <= steps <= MAX_STEPS:
        raise InputError(f"The number of steps (`steps`) must be 0 to {MAX_STEPS}, not {steps}.")
    state = checked_lattice(initial).view(np.uint8)
    kept = np.fromiter(range(steps + 1) if keep is None else keep, dtype=np.int64)
    if outside := [step for step in kept.tolist() if not 0 <= step <= steps]:
        raise InputError(f"Cannot keep step {outside[0]} of a run of {steps} steps.")
    if kept.size * state.size * (5 if fields else 1) > MAX_BYTES:
        raise InputError(
            f"{kept.size} frames of {state.shape[1]} x {state.shape[0]} sites need over "
            f"{MAX_BYTES / 2**30:g} GB: keep fewer (`every`) or use a smaller lattice (`size`)."
        )

    masks = np.zeros((kept.size, *state.shape), dtype=bool)
    levels = np.empty(masks.shape, dtype=np.float32) if fields else None
    cells = np.full(steps + 1, np.count_nonzero(state))
    boxes = np.full((steps + 1, 4), bounding_box(state.view(bool)))
    paint_edge(state, WALL)
    field = Field(state.shape, rules.uptake)
    whole = Field(state.shape, rules.uptake) if fields else field
    work = np.empty(state.size, dtype=np.uint8), np.empty(state.size, dtype=np.uint32)
    betas = rules.beta_move * rules.chemotaxis, rules.beta_division * rules.anisotropic
    intercept, slope, table = rules._switch()
    constants = (
        tuple(map(float, (intercept, slope, rules.p_move, *betas))),
        bool(rules.attached),
        table,
    )
    sensing = slope or any(betas)

    lattice, log = (state, field.level, *work), (cells, boxes)
    step, solved = 0, -1
    for stop in sorted({*kept.tolist(), steps}):
        while step < stop:
            field.make_room(tuple(boxes[step].tolist()))
            senses_from = solved + 1 if sensing else steps
            step = _advance(lattice, field.layout, rng, constants, log, step, stop, senses_from)
        top, bottom, left, right = box = tuple(boxes[step].tolist())
        rows = np.flatnonzero(kept == step)
        masks[rows, top:bottom, left:right] = state[top:bottom, left:right].view(bool)
        if rows.size and levels is not None:
            whole.update(state)
            field.update(state, box)
            (top, bottom, left, right), solved = field.window, step
            levels[rows] = whole.level
            levels[rows, top:bottom, left:right] = field.level[top:bottom, left:right]
    touching = (boxes == (1, state.shape[0] - 1, 1, state.shape[1] - 1)).any(axis=1)
    return Growth(kept, masks, cells, levels, int(touching.argmax()) if touching.any() else None)


@kernel
def _advance(
    lattice: tuple[NDArray, NDArray, NDArray, NDArray], layout: Layout, rng: np.random.Generator,
    constants: tuple, log: tuple[NDArray, NDArray], step: int, stop: int, senses_from: int,
) -> int:  # fmt: skip
    """Go on from `step` to `stop`, or until the window must move; return the step reached.

    Steps before `senses_from` need no field solved. The `log` gets the cells' number and box.
    """
    (state, level, seen, pool), (cells, boxes) = lattice, log
    box = boxes[step, 0], boxes[step, 1], boxes[step, 2], boxes[step, 3]
    while step < stop:
        if step >= senses_from:
            if not within(box, layout.room):
                break
            refresh(layout, state, level)
        births, box = take_turns(state, level, box, seen, pool, rng, *constants)
        step += 1
        cells[step] = cells[step - 1] + births
        boxes[step, 0], boxes[step, 1], boxes[step, 2], boxes[step, 3] = box
    return step
