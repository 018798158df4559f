"""The colours and names that mean the same in every chapter."""

from epiform.plots.palette import BLUE, GREEN, ORANGE, PALE, PURPLE, VERMILION
from epiform.tissue.laws import LAWS

PUBLISHED = PURPLE  # a paper's value
PRIOR = PALE
MODEL = {"fisher-kpp": BLUE, "porous-fisher": VERMILION, "power-law": GREEN, "pulled-sheet": PURPLE}
MODEL_NAME = {name: law.label for name, law in LAWS.items()}
METHOD = {"abc": BLUE, "aabc": ORANGE}
GDNF_MAP = "cividis"
