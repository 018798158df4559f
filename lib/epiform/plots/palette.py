"""Okabe and Ito's colours, chosen for colour-blind readers. They need no matplotlib."""

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
BLACK, GREY, PALE = "#222222", "#777777", "#DDDDDD"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW, GREY)  # tissues, chains, cases
