"""What Falcó et al. say of collisions (section 4), beside what we find."""

from epiform.studies.tissue.published import POROUS_FISHER, PUBLISHED
from epiform_book.calibration import coverage
from epiform_book.claims import Claim, Departure, Row, judge
from epiform_book.collisions import layouts, rectangles, shapes
from epiform_book.collisions.measures import mixed_share
from epiform_book.collisions.rectangles import CASES, strips
from epiform_book.published import RECTANGLES
from epiform_book.tissue.derived import cell_radius
from epiform_book.tissue.exact import front_speed

SHAPES, STRIPS = "collisions/shapes#", "collisions/rectangles#"
COARSE = 70.0  # µm: the paper's grid

DEPARTURES = [
    Departure(
        "tissue",
        "The layouts of Fig. 5 are not published.",
        "Our own eight circles, and our own tessellation of three tissues.",
        "The comparison between the models does not depend on the exact layout.",
        SHAPES + "fig-shapes-circles",
    ),
    Departure(
        "tissue",
        "Collisions are solved with an upwind flux for each tissue, inside walls.",
        "One central flux for all cells, shared among the tissues, on ground without walls.",
        "On the paper's grid, upwinding carries the outer edge a few tenths of a mm too far.",
        SHAPES + "shapes-picture",
    ),
    Departure(
        "tissue",
        "Fig. 6 starts from, and is fitted to, measured densities.",
        "Uniform strips 500 µm apart, and a calibration on synthetic counts.",
        "The measurements and their layout are not public.",
        STRIPS + "fig-rectangles-snapshots",
    ),
    Departure(
        "tissue",
        "Without growth, the boundary moves as t^(1/(m-1)).",
        "It moves as t^(1/(m+1)).",
        "It is a fixed quantile of the Barenblatt profile, and simulation agrees. The printed "
        "exponent is probably a misprint; we could not consult the supplement that derives it.",
        STRIPS + "fig-rectangles-law",
    ),
]


def claims() -> list[Claim]:
    """Test Figs. 4 to 6 and the statements of section 4."""
    return [*_shape_claims(), *_rectangle_claims()]


def _strays(layout: str, model: str) -> float:
    return mixed_share(shapes.grown(layout, model, COARSE).density.values)


def _shape_claims() -> list[Claim]:
    miss = max(abs(v - shapes.PICTURE[name]) for name, v in shapes.picture_outline().items())
    wide, narrow = (
        [shapes.mixing_width(shapes.grown(case, model, COARSE)) for case in layouts.PAIRS]
        for model in PUBLISHED
    )
    random, pushed = (_strays("eight circles", model) for model in PUBLISHED)
    tiles = _strays("tessellation", "porous-fisher")
    rows: list[Row] = [
        (
            "Figs. 4A and 5A: the final patterns",
            "Nearly identical in model and experiment",
            "We have masks of one circle-rectangle collision only; see the real collision",
            None,
        ),
        (
            "Fig. 4B: two tissues after 57 h",
            "The authors' circle-rectangle picture",
            f"With their scheme and grid, edges and boundary agree within {miss:.2f} mm",
            miss <= 0.07,
        ),
        (
            "Fig. 4C: the boundary",
            "Sharp for Porous-Fisher; mixed for Fisher-KPP",
            f"At most {max(narrow):.0f} µm wide on a {COARSE:g} µm grid, against at least "
            f"{min(wide):.0f} µm",
            max(narrow) < 3 * COARSE < min(wide) / 3,
        ),
        (
            "Fig. 5B: eight circles",
            "Only Porous-Fisher keeps the tissues apart",
            f"On our layout, {pushed:.1%} of cells lie on another tissue's ground, against "
            f"{random:.1%}",
            pushed < random / 3,
        ),
        (
            "Fig. 5C: three tissues tessellate",
            "Sharp boundaries",
            f"On our layout and the paper's grid, {1 - tiles:.0%} of cells lie on their own tiles",
            tiles < 0.05,
        ),
    ]
    places = ["collisions/experiment#fig-experiment-footprints", SHAPES + "shapes-picture"]
    places += [f"{SHAPES}fig-shapes-{name}" for name in ("sections", "circles", "tessellation")]
    return [judge("tissue", *row, chapter=at) for row, at in zip(rows, places, strict=True)]


def _rectangle_claims() -> list[Claim]:
    control, denser, wider = (strips(*case).boundary.item() for case in CASES.values())
    ladder = [strips(1000, density).boundary.item() for density in (2200, 1800, 1400, 1000)]
    runs = rectangles.CALIBRATIONS.load()
    held = coverage(runs).values
    error = abs(runs.estimate / runs.truth - 1).median("run").values
    slopes = {m: rectangles.long_run(m).slope.item() for m in (2.0, 3.0)}
    speeds = front_speed(RECTANGLES), front_speed(POROUS_FISHER)
    radius = cell_radius(RECTANGLES.symbols["K"])
    calibration: Row = (
        "Section 4.2: calibration on the control",
        "D = 3.26, r = 0.11, K = 4077, which then predict both mismatches",
        f"From {runs.sizes['run']} synthetic controls, median errors of {error[0]:.0%}, "
        f"{error[1]:.0%} and {error[2]:.1%}; 95% intervals hold the two true boundaries "
        f"{held[3]:.0%} and {held[4]:.0%} of the time",
        max(error[:3]) < 0.1 and min(held) > 0.9,
    )
    rows: list[Row] = [
        (
            "Fig. 6A-C: measured rectangles",
            "Close agreement once collided; the model collides about 8 h early",
            "The measurements are not public",
            None,
        ),
        (
            "Section 4.2: the control's parameters",
            "Cell radius about 8 µm; front speed much as for single tissues",
            f"{radius:.1f} µm; {speeds[0]:.1f} against {speeds[1]:.1f} µm/h",
            round(radius) == 8 and abs(speeds[0] / speeds[1] - 1) < 0.1,
        ),
        (
            "Fig. 6D: boundary displacement",
            "None for equal tissues; away from the denser or wider, and growing with the mismatch",
            f"At 48 h, {abs(control):.0f} µm for the control, {denser:.1f} for the density "
            f"mismatch and {wider:.1f} for the width mismatch",
            abs(control) < 0.01 < min(denser, wider) and ladder == sorted(ladder),
        ),
        (
            "Section 4.3: the shortfall",
            "The model's displacement is 60-100 µm below the measured one",
            "The measurements are not public",
            None,
        ),
        (
            "Section 4.3: the long-time law",
            "Displacement grows as t^(1/(m-1)): exponents 1 and 0.5 for m = 2 and 3",
            f"Exponents {slopes[2]:.3f} and {slopes[3]:.3f}, which are 1/(m+1)",
            all(abs(slope * (m - 1) - 1) < 0.05 for m, slope in slopes.items()),
        ),
    ]
    figures = "snapshots", "kymographs", "displacement", "snapshots", "law"
    return [
        judge("tissue", *calibration, chapter=STRIPS + "rectangles-recovery", synthetic=True),
        *(
            judge("tissue", *row, chapter=f"{STRIPS}fig-rectangles-{name}")
            for row, name in zip(rows, figures, strict=True)
        ),
    ]
