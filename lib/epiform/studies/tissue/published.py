"""The models that Falcó et al. (2023) published, in µm, hours and cells/mm²."""

from epiform.tissue.models import Model

FISHER_KPP = Model("fisher-kpp", 1073.0, 0.289, 5113.0)  # posterior modes, Fig. 2
POROUS_FISHER = Model("porous-fisher", 1.18, 0.214, 5319.0)  # posterior modes, Fig. 3
PUBLISHED = {model.name: model for model in (FISHER_KPP, POROUS_FISHER)}
