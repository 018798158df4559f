"""The tissue solver beside JAX and py-pde, at many sizes, and against the processor's limit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax_solver
import numpy as np
from harness import Row, command, function, timed, versus, widget
from numba import njit
from numpy.typing import NDArray

import epiform
from epiform.paths import example
from epiform.studies.collisions.design import design
from epiform.studies.tissue.published import FISHER_KPP, POROUS_FISHER
from epiform.tissue import layout, stepping
from epiform.tissue.batch import Batch
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.collisions.design_trials import PIXEL, grown_target, swirl
from epiform_book.published import DOMAIN_SIDE
from epiform_book.tissue.numerics import disc_expansion
from epiform_book.widgets.solver import EDGE_EXPLORER

D, RATE, CAPACITY = POROUS_FISHER.symbols.values()


def disc(cells: int) -> tuple[Grid, NDArray]:
    grid = Grid.square(DOMAIN_SIDE, cells)
    return grid, 2700 * grid.disc(1700)


def collision(cells: int, tissues: int = 2) -> tuple[Grid, NDArray]:
    """The circle and rectangle of Fig. 4, and a third tissue beyond them."""
    grid = Grid.square(14_000, cells)
    shapes = grid.disc(1200, (-1325, 0)), grid.rectangle(750, 7500, (875, 0))
    return grid, 2600 * np.array([*shapes, grid.disc(1000, (2800, 0))][:tissues])


def disc_error(end: Any) -> float:
    """Return the rms error of the disc at 40 h, against the mean of 1 µm rings over each cell."""
    exact, fine = disc_expansion(POROUS_FISHER, 1.0)[-1], Grid.square(DOMAIN_SIDE, 6 * len(end))
    points = np.interp(np.hypot(fine.x, fine.y[:, None]), exact.radius_um, exact)
    return rms(fine.coarsen(points, 6), end)


def rms(one: Any, other: Any) -> float:
    return float(np.sqrt(np.mean((np.asarray(one) - np.asarray(other)) ** 2)))


def compiled(work: Callable, *arguments: Any) -> Callable:
    """Compile `work` and put its arguments in place, so that neither is timed."""
    arrays = [jnp.asarray(argument, "float32") for argument in arguments]
    ready = jax.jit(work).lower(*arrays).compile()
    return lambda: jax.block_until_ready(ready(*arrays))


def squares(frames: Callable, observed: NDArray) -> Callable:
    """Return JAX's sum of squared residuals, with its gradient."""
    return jax.value_and_grad(lambda *given: jnp.sum((frames(*given) - observed) ** 2))


def our_squares(batch: Batch, parameters: Any, observed: NDArray) -> tuple[float, NDArray]:
    frames, slopes = batch(parameters)
    residuals = (frames - observed).reshape(len(frames), 1, -1)
    gradient = 2 * residuals @ slopes.reshape(len(frames), -1, slopes.shape[-1])
    return np.vdot(residuals, residuals), gradient[:, 0]


def discs() -> Iterator[Row]:
    """Compare on the peer's grid, and on the first of ours that is at least as accurate."""
    for cells, target in ((80, 2), (240, 10)):
        grid, start = disc(cells)
        frames = jax_solver.solver(grid.spacing, D * CAPACITY, 2, 40, 1)
        theirs = compiled(frames, (D, RATE, CAPACITY), start)
        goal, errors = disc_error(theirs()[0]), {}
        for own in range(cells, 2 * cells, cells // 40):
            ours = partial(solve, POROUS_FISHER, *disc(own), 40)
            errors[own] = disc_error(ours()[0])
            if errors[own] <= goal:
                break
        seconds = timed(theirs)
        same = seconds / timed(partial(solve, POROUS_FISHER, grid, start, 40))
        note = (
            f"rms error {errors[own]:.1f} cells/mm² on our {own} x {own}, against {goal:.1f}. "
            f"On the same grid we are {same:.1f} times as fast, with error {errors[cells]:.1f}"
        )
        name = f"Porous-Fisher, {cells} x {cells}, 40 h"
        yield versus(name, ours, "JAX, float32", seconds, target_ratio=target, note=note)


def likelihood() -> Row:
    """Differentiate the squared residuals of four frames, as a fit of the paper's design does."""
    (grid, start), times, theta = disc(80), [10, 20, 30, 40], (D, RATE, CAPACITY)
    observed = solve(FISHER_KPP, grid, start, times)
    frames = jax_solver.solver(grid.spacing, D * CAPACITY, 2, 40, 4)
    theirs = compiled(squares(frames, observed), theta, start)
    ours = partial(our_squares, Batch("porous-fisher", grid, start, times), [theta], observed)
    gap = abs(ours()[1][0] / theirs()[1] - 1).max()
    note = f"four frames, three parameters, the same grid; the gradients agree to {gap:.0%}"
    name, peer = "Likelihood and gradient, 80 x 80", "jax.value_and_grad, float32"
    return versus(name, ours, peer, timed(theirs), target_ratio=5, note=note)


def strips() -> Iterator[Row]:
    """Close nine scratches, each with its own parameters and density, in cells of 25 µm."""
    grid, times = Grid.strip(-950, 950, 76), [12, 24, 36, 48]
    start = np.linspace(600, 1400, 9)[:, None] * (1 - grid.rectangle(600))
    theta = [1.5, 0.05, 1700] * np.linspace(0.6, 1.4, 9)[:, None] ** [1, 1, 0]
    fine, batch = grid.refined(8), Batch("porous-fisher", grid, start, times)
    exact = fine.coarsen(Batch("porous-fisher", fine, start.repeat(8, 1), times)(theta, False), 8)
    one = jax_solver.solver(grid.spacing, (theta[:, 0] * theta[:, 2]).max(), 1, 48, 4)
    layouts = (jax.vmap(one), theta, start), (jax.vmap(one, 1), theta.T, start.T)
    theirs, ours = [compiled(*layout) for layout in layouts], partial(batch, theta, False)
    note = f"rms error {rms(ours(), exact):.2f} cells/mm² against {rms(theirs[0](), exact):.2f}"
    eight, idle = (Batch("porous-fisher", grid, start[:8], hours) for hours in (times, [0] * 4))
    full, fixed = (1e6 * timed(partial(each, theta[:8], False)) for each in (eight, idle))
    note += f". Eight fill one vector and take {full:.0f} µs, {fixed:.0f} of them before any step"
    name, peer = "Nine scratch strips, 76 cells, 48 h", "JAX, vmap, float32"
    yield versus(name, ours, peer, min(map(timed, theirs)), target_ratio=3, note=note)
    theirs = [compiled(squares(frames, exact), *given) for frames, *given in layouts]
    ours = partial(our_squares, batch, theta, exact)
    yield versus("The nine strips, with the gradient", ours, peer, min(map(timed, theirs)))


def stable_step(grid: Grid, hours: float) -> float:
    """Return the longest stable Euler step that divides `hours`."""
    return hours / math.ceil(hours * 4 * D * CAPACITY / grid.spacing**2)


def beside_pypde() -> Row:
    import pde

    law = f"{D / 2} * laplace(u**2) + {RATE} * u * (1 - u / {CAPACITY})"
    equation = pde.PDE({"u": law}, bc={"derivative": 0})  # three times as fast as a PDEBase class
    grid, start = disc(240)
    field = pde.ScalarField(pde.CartesianGrid([grid.extent[:2]] * 2, 240), start)
    options = {"solver": "euler", "backend": "numpy", "tracker": None, "adaptive": False}
    theirs = partial(equation.solve, field, 40, stable_step(grid, 40), **options)
    ours = partial(solve, POROUS_FISHER, grid, start, 40)
    note = (
        f"rms error {disc_error(ours()[0]):.1f} cells/mm² against {disc_error(theirs().data):.1f}; "
        "Euler at its largest stable step"
    )
    name = "Porous-Fisher, 240 x 240, 40 h"
    return versus(name, ours, "py-pde, NumPy", timed(theirs), target_ratio=30, note=note)


def own_laws() -> Iterator[Row]:
    """Time the built-in laws written as a reader's own; the goal is three times their cost."""
    own = epiform.law(
        lambda rho, D, K, m: D * (rho / K) ** (m - 1),
        lambda rho, r, K: r * (1 - rho / K),
        {"D": (10, 1e4), "r": (0.001, 1), "K": (500, 1e4), "m": (1, 5)},
    )
    rings, strip = Grid.radial(4500, 150), Grid.strip(-950, 950, 76)
    cases = {
        "80 x 80": disc(80),
        "150 rings": (rings, 2700 * rings.disc(1700)),
        "a strip of 76 cells": (strip, 2700 * (1 - strip.rectangle(600))),
    }
    for name, case in cases.items():
        pairs = {}
        for m in 1, 2, 2.5:
            values = {"D": 3000, "r": RATE, "K": CAPACITY, "m": m}
            works = [partial(solve, Model(law, **values), *case, 40) for law in (own, "power-law")]
            pairs[m] = [timed(work, 0.1) for work in works]
        m = max(pairs, key=lambda m: pairs[m][0] / pairs[m][1])
        seconds, built_in = pairs[m]
        note = f"{seconds / built_in:.1f} times the built-in law, at the worst of m = 1, 2 and 2.5"
        name = f"solve: a law from epiform.law, {name}"
        yield Row("function", name, seconds, target_seconds=3 * built_in, note=note)


def sizes() -> Iterator[Row]:
    def row(
        name: str, model: Model, case: tuple[Grid, NDArray], hours: float, **more: float
    ) -> Row:
        return function(f"solve: {name}", partial(solve, model, *case, hours), **more)

    for cells in (60, 600):
        rings = Grid.radial(4500, cells)
        yield row(
            f"Porous-Fisher, {cells} rings", POROUS_FISHER, (rings, 2700 * rings.disc(1700)), 40
        )
    for cells in (60, 500, 1000):
        yield row(f"Porous-Fisher, {cells} x {cells}", POROUS_FISHER, disc(cells), 40)
    yield row("Fisher-KPP, 240 x 240", FISHER_KPP, disc(240), 40)
    yield row(
        "power law, m = 2.5, 240 x 240", Model("power-law", 6000, 0.2, 5000, 2.5), disc(240), 40
    )
    corner = Model("porous-fisher", 20, 3, 31_000)
    yield row("the priors' dearest corner, 80 x 80", corner, disc(80), 40)
    yield row("two Fisher-KPP tissues, 200 x 200", FISHER_KPP, collision(200), 57)
    unequal = replace(POROUS_FISHER, diffusion=(D, D / 2))
    yield row("two tissues that differ in D, 200 x 200", unequal, collision(200), 57)
    yield row(
        "three tissues, 1000 x 1000", POROUS_FISHER, collision(1000, 3), 57, target_seconds=15
    )
    grid = Grid.square(14_000, 400)
    centres = [(1800 * (n % 6 - 2.5), 1800 * (n // 6 - 2)) for n in range(30)]
    seeds = 2600 * np.array([grid.disc(500, centre) for centre in centres])
    for count in (1, 6, 30):
        yield row(f"{count} of 30 discs, 400 x 400", POROUS_FISHER, (grid, seeds[:count]), 30)
    merged = seeds.reshape(5, 6, *grid.shape).sum(1)
    yield row("those 30 discs as 5 tissues", POROUS_FISHER, (grid, merged), 30)


@njit
def _multiplications(count: int) -> float:
    product = 1.0
    for _ in range(count):
        product *= 1.000000001  # each waits for the last: 3 cycles on Zen, 4 on recent Intel
    return product


def limit() -> Iterator[Row]:
    """Time the stages of spreading on a full grid, beside the arithmetic that they need."""
    _multiplications(1)
    hertz = 3 * 10**7 / timed(partial(_multiplications, 10**7))
    for cells in (80, 240):
        grid, stages = Grid.square(cells, cells), 40
        block, spans, _ = layout.lay_out(grid, np.ones(grid.shape))
        step, nothing = 0.94 * (stages**2 + stages - 2) / 16, block[:0]
        space = block[0], spans[0], layout.walls(grid), block[1:], nothing, nothing, layout.NO_TABLE
        advance = partial(stepping.spread, *space, 1.0, 2.0, False, 1.0, step)
        seconds, updates = timed(advance), stages * cells**2
        least = updates * 7 / 16 / hertz
        whole, fixed = (timed(partial(solve, POROUS_FISHER, *disc(cells), t)) for t in (40, 0))
        yield Row(
            "limit",
            f"Tissue stencil, {cells} x {cells}, {stages} stages",
            seconds,
            peer=f"7 multiplications an update, 16 a cycle (AVX-512) at {hertz / 1e9:.1f} GHz",
            peer_seconds=least,
            note=f"{1e9 * seconds / updates:.2f} ns an update, walls included. A solve of 40 h "
            f"takes {1e3 * whole:.2f} ms, and {fixed / whole:.0%} of that checks and lays out its "
            f"input. Were the rest sped up to the limit too, it would take "
            f"{1e3 * (fixed + (whole - fixed) * least / seconds):.2f} ms.",
        )


def designs() -> Iterator[Row]:
    for tissues, model in ((2, POROUS_FISHER), (6, FISHER_KPP)):
        _, target = grown_target(tissues, 57, model, np.random.default_rng(99))
        search = partial(design, target, pixel_size=PIXEL, hours=57, model=model)
        yield function(f"design: {tissues} tissues, {model.name}, 57 h", search, target_seconds=120)
    large = swirl().repeat(11, 0).repeat(11, 1)
    search = partial(design, large, pixel_size=PIXEL / 11, hours=24)
    yield function("design: a target of 4840 x 4840 pixels", search, target_seconds=120)
    words = "tissue", "design", example("target.png"), "--pixel-size", PIXEL, "--hours", 24
    yield command("tissue design, the example, with 20 parameter draws", *words, target_seconds=120)


def rows() -> Iterator[Row]:
    solve(POROUS_FISHER, *collision(20), 1)  # load every kernel
    solve(POROUS_FISHER, *disc(20), 1)
    yield from discs()
    yield from strips()
    yield likelihood()
    yield beside_pypde()
    yield from own_laws()
    yield from sizes()
    yield from limit()
    yield widget("Grid and flux", EDGE_EXPLORER)
    yield from designs()
