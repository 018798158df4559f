"""What the two papers print, beyond the fitted models, in µm, hours and cells/mm²."""

from epiform.tissue.models import Model

# Lambert et al., Fig. 4: stimulated division (S), chemotaxis (C), anisotropic division (A).
MECHANISMS = {
    name: {"stimulated": "S" in name, "chemotaxis": "C" in name, "anisotropic": "A" in name}
    for name in ("none", "S", "C", "S+C", "A", "S+A", "C+A", "S+C+A")
}

# Falcó et al.
RECTANGLES = Model("porous-fisher", 3.26, 0.11, 4077.0)  # the control collision, Fig. 6

SIGMA = {"fisher-kpp": 492.0, "porous-fisher": 427.0}

DOMAIN_SIDE = 6842.5  # the square on which the authors' code solves an expansion
DISC_RADIUS = 1700.0  # the stencil of Fig. 1
DISC_DENSITY = 2700.0  # our round figure for the density in it at the first fitted frame
MEASURED_FRONT_SPEED = 29.5  # µm/h, from Heinrich et al.
