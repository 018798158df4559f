"""Explore the automaton: one run, with its field, skeleton, switch and growth curve."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from epiform.kidney.presets import PRESETS
from epiform.kidney.shapes import SHAPES
from epiform.parallel import stream
from epiform.plots import style
from epiform.plots.overlay import counts
from epiform.widgets.explorer import Control, Explorer
from epiform_book.figures import automaton as pictures
from epiform_book.kidney.survey import changed, grown
from epiform_book.published import MECHANISMS

MATCHED = PRESETS["matched"]
RULES = MATCHED.rules


def draw(hours: float, bud: str, angle: float, seed: int, **case: Any) -> Figure:
    """Run the matched preset for `hours`, with its rules changed by `case`, and show it."""
    rules = changed(RULES, **case)
    growth = grown(stream(seed), hours=[hours], bud=bud, angle=angle, fields=True, **case)
    fig, (explant, key, switch, curve) = style.figure(1, 4, height=3.9, quick=True)
    explant.set_position((0.005, 0.02, 0.465, 0.9))
    key.set_position((0.48, 0.02, 0.015, 0.9))
    switch.set_position((0.68, 0.63, 0.3, 0.3))
    curve.set_position((0.68, 0.13, 0.3, 0.35))

    threshold = rules.threshold if rules.stimulated else None
    reach = max(pictures.reach_of(growth), 100)
    image = pictures.draw_explant(explant, growth, threshold=threshold, reach=reach)
    fig.colorbar(image, key, label=pictures.GDNF, ticks=[0, 0.5, 1])
    shape = pictures.draw_measured(explant, growth.masks[0])
    pictures.scale_bar(explant)
    explant.set_title(f"{hours:g} h: {counts(shape)}")

    assert growth.fields is not None
    felt = growth.fields[0][growth.masks[0]]
    switch.axvspan(felt.min(), felt.max(), color=style.PALE)
    pictures.draw_switch(switch, rules)
    switch.set(xlabel=pictures.GDNF, ylabel=r"$p_\mathrm{cd}$")
    switch.set_title("switch, and the cells' range of g")
    times = np.arange(growth.cells.size) / MATCHED.steps_per_hour
    curve.plot(times, growth.cells / 1000, "-o", markevery=[-1])
    curve.set(xlim=(0, 52), ylim=(0, max(12, growth.cells[-1] / 900)), xticks=[0, 25, 50])
    curve.set(xlabel=style.TIME, ylabel="cells (thousands)")
    return fig


def _about(label: str, start: float, others: list[float]) -> Control:
    return Control(label, sorted([start, *others]), start)


AUTOMATON = Explorer(
    draw,
    {
        "hours": Control("time (h)", range(0, 51, 2), 30),
        "c1": Control("c₁", [n / 2 for n in range(-80, 1)], -25),
        "c2": Control("c₂", range(10, 401, 10), 120),
        "uptake": _about("uptake", RULES.uptake, [0.001, 0.003, 0.006, 0.01, 0.02, 0.03]),
        "p_move": _about("p_move", RULES.p_move, [n / 10 for n in range(11)]),
        "beta_move": _about("β for moves", RULES.beta_move, [0, 50, 200, 1000]),
        "beta_division": _about("β for daughters", RULES.beta_division, [0, 50, 200, 1000]),
        "mechanism": Control("mechanisms", list(MECHANISMS), "S+C+A"),
        "attached": Control("cells stay attached", [False, True], RULES.attached),
        "bud": Control("initial shape", list(SHAPES)),
        "angle": Control("ellipse's angle (°)", range(0, 46, 15)),
        "seed": Control("seed", range(20)),
    },
    alt="A simulated explant in white over its GDNF field, with its skeleton; beside it, the "
    "division switch and the number of cells against time.",
)
