"""What the columns of a density or nucleus table mean, and in which units."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from epiform.errors import InputError, check_choice, check_positive
from epiform.io.tables import Table


@dataclass(frozen=True)
class Reading:
    """What a file may not say itself. Each field is the option of the same name."""

    time_column: str | None = None
    x_column: str | None = None
    y_column: str | None = None
    radius_column: str | None = None
    density_columns: Sequence[str] = ()
    replicate_column: str | Sequence[str] | None = None
    condition_column: str | Sequence[str] | None = None
    ignore_columns: Sequence[str] = ()
    time_unit: str | None = None
    length_unit: str | None = None
    density_unit: str | None = None
    pixel_size: float | None = None
    interval: float | None = None
    times: Sequence[float] | None = None
    channel: int | None = None
    spacing: float | None = None
    geometry: str | None = None
    bin_width: float = 100.0
    time_axis: str | None = None
    variable: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    keep_negative: bool = False

    def __post_init__(self) -> None:
        check_positive(pixel_size=self.pixel_size, interval=self.interval)
        check_positive(spacing=self.spacing, channel=self.channel)
        check_choice("geometry", self.geometry, (None, "plane", "strip", "radial"))
        check_choice("time_axis", self.time_axis, (None, "first", "last"))
        check_choice("decimal", self.decimal, (None, ".", ","))
        if not 5 <= self.bin_width < math.inf:
            raise InputError(
                f"`bin_width` is {self.bin_width}: give 5 µm, half a nucleus, or more."
            )
        if self.interval and self.times is not None:
            raise InputError("`times` and `interval` both set the times: give one of them.")

    @property
    def paced(self) -> bool:
        """Whether the options give the times of the frames."""
        return bool(self.interval) or self.times is not None

    def named(self, role: str) -> list[str]:
        """Return the columns that the user named for a role."""
        given = getattr(self, f"{role}_columns", None) or getattr(self, f"{role}_column", None)
        return [given] if isinstance(given, str) else list(given or ())


# For each unit: its size in hours, µm or cells/mm², and its spellings, as `squeeze` leaves them.
UNITS = {
    "time": {
        "h": (1.0, "h|hrs?|hours?"),
        "min": (1 / 60, "mins?|minutes?"),
        "s": (1 / 3600, "s|secs?|seconds?"),
        "ms": (1 / 3.6e6, "ms|msec"),
        "d": (24.0, "d|days?"),
    },
    "length": {"um": (1.0, "um|microns?|micromet(er|re)s?"), "mm": (1e3, "mm"), "cm": (1e4, "cm")},
    "density": {
        "per_mm2": (1.0, "(cells?)?(per)?mm2"),
        "per_um2": (1e6, "(cells?)?(per)?um2"),
        "per_cm2": (0.01, "(cells?)?(per)?cm2"),
    },
}
_UNCALIBRATED = "px|pixels?|frames?"
_NUMBERED = r"(rep|replicate|well)?\d{1,2}"
_CENTRE = "(position|locationcenter|areashapecenter|centroid|center|centre)?"
_TAG = "(id|name|number|num|no|index|label)?"
ROLES = {  # role: (quantity, then its names: the first kind that a table has is taken)
    "time": ("time", "time|t|positiont|elapsed(time)?|timepoint|tp|(?=hour|day|minute)"),
    "frame": ("time", f"frame{_TAG}|timeindex"),
    "slice": ("time", "slice"),
    "image": ("time", "image(name)?|file(name)?|(file|image)?path", "(image)?filename.+"),
    "stamp": ("time", "(?!.*(life|execution)).*(time|hour|elapsed|frame).*|hp[a-z]"),
    "counter": ("time", "imagenumber"),
    **{
        axis: (
            "length",
            f"(nucle[iu]s?)?{_CENTRE}{axis}|{axis}(position|centroid)",
            f"(?=.*nuc).*center{axis}",
            f".*center{axis}|{axis}m|{others}",
        )
        for axis, others in {"x": "centroid1|position|distance", "y": "centroid0"}.items()
    },
    "radius": ("length", "radius|r|radial(position|distance)"),
    "density": ("density", rf"(cell)?dens(ity)?({_NUMBERED})?|rho|rep(licate)?\d+|(?=cells.*2)"),
    "replicate": (
        "time",
        "((bio(logical)?|tech(nical)?)?rep(licate)?|well(row|col|column)?|(stage|xy)?pos(ition)?|dish"
        f"|series|scene|field(ofview)?|fov|site|sample|plate|experiment|movie){_TAG}",
    ),
    "condition": (
        "time",
        "(condition|treatment|drug|compound|genotype|cellline|group)(id|name)?"
        "|(dose|conc(entration)?)([mnu]m|[mnu]g(per)?ml)?",
    ),
}
# What describes a cell, and so may sort a frame's nuclei without parting experiments.
TRAITS = (
    "class|phase|type|state|cycle|colou?r|channel|track|area|intensity|quality|child|neighbo"
    "|positive|object|radius|^(name|roi|ch?|(position)?z|mean|median|mode|min|max)$"
)


def squeeze(name: str) -> str:
    """Return a name in lower case, with only its letters and digits."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKC", name).casefold().replace("μ", "u"))


@lru_cache(4096)
def _usual_roles(name: str) -> dict[str, int]:
    """Return each role that a name suits, with the rank of its kind among that role's names."""
    word = squeeze(name)
    roles: dict[str, int] = {}
    for role, (quantity, *kinds) in ROLES.items() if word.strip("0123456789") else ():
        units = "|".join([_UNCALIBRATED, *(spelling for _, spelling in UNITS[quantity].values())])
        number = f"({_NUMBERED})?" if role == "density" else ""
        for rank, stems in enumerate(kinds):
            if re.fullmatch(f"(metadata)?({stems})((in)?({units}){number})?", word):
                roles.setdefault(role, rank)
    return roles


def usual(names: Sequence[str], role: str) -> list[int]:
    """Return which names are the usual ones for a role."""
    ranks = {i: roles[role] for i, roles in enumerate(map(_usual_roles, names)) if role in roles}
    return [i for i, rank in ranks.items() if rank == min(ranks.values())]


def chosen(names: Sequence[str], role: str, reading: Reading) -> list[int]:
    """Return which names the user gave for a role."""
    wanted = {squeeze(name) or name for name in reading.named(role)}
    return [i for i, name in enumerate(names) if wanted and (squeeze(name) or name) in wanted]


def header_score(reading: Reading, row: Sequence[str]) -> int:
    """Count the roles that the cells of a row would fill as column names."""
    roles = {role for name in row for role in _usual_roles(name)}
    return len(roles) + sum(bool(chosen(row, role, reading)) for role in ROLES)


def label_columns(reading: Reading, row: Sequence[str]) -> list[int]:
    """Return which cells of a header name replicates or conditions, as usual or by option."""
    roles = ("replicate", "condition")
    return sorted({i for role in roles for i in usual(row, role) + chosen(row, role, reading)})


def find(table: Table, role: str, reading: Reading) -> list[int]:
    """Return the columns that play a role, by the user's names or else by the usual ones."""
    found = chosen(table.names, role, reading)
    if len(found) < len(reading.named(role)):
        raise absent(table, " and ".join(map(repr, reading.named(role))), role)
    return found or usual(table.names, role)


def one(table: Table, role: str, found: list[int]) -> int | None:
    """Return the column for a role, with a unit if any has one. Refuse rivals that differ."""
    found = [column for column in found if own_unit(table, column, ROLES[role][0])] or found
    if any(not table.cells[i].equals(table.cells[found[0]]) for i in found[1:]):
        names = " and ".join(repr(table.names[i]) for i in found)
        raise InputError(f"{table.path}: {names} could each be {role}. Give {_option(role)}.")
    return found[0] if found else None


def absent(table: Table, what: str, role: str) -> InputError:
    """Return the refusal for a column that is not there."""
    names = ", ".join(name[:30] for name in table.names[:20] if name)
    return InputError(
        f"{table.path} has no column for {what} among: {names}. Name it with {_option(role)}."
    )


def own_unit(table: Table, column: int, quantity: str) -> str | None:
    """Return the unit that a column's header gives, if any."""
    number = f"({_NUMBERED})?" if quantity == "density" else ""
    roles = ("x", "y", "radius") if quantity == "length" else (quantity,)
    stems = "|".join(stem for role in roles for stem in ROLES[role][1:])
    last_word = re.split(r"[\s_(\[]", table.names[column].strip(" )]"))[-1]
    for name, (_, spelling) in UNITS[quantity].items():
        for text in (table.names[column], last_word, *table.subtitles[column]):
            if re.fullmatch(f"(metadata)?({stems})?(in)?({spelling}){number}", squeeze(text)):
                return name
    return None


def unit(
    table: Table, column: int, quantity: str, own: str | None, reading: Reading
) -> tuple[float, str] | None:
    """Return the factor to our units and the unit's name: the column's `own`, or an option's."""
    option, given = f"{quantity}_unit", None
    if quantity == "length" and reading.pixel_size:
        option, given = "pixel_size", (reading.pixel_size, f"pixels of {reading.pixel_size:g} µm")
    elif name := getattr(reading, option):
        given = given_unit(table.path, quantity, name)
    if own and given and given[0] != UNITS[quantity][own][0]:
        raise InputError(
            f"{table.path}: {table.names[column]!r} is already in {own}, which conflicts with "
            f"`{option}`. Leave that out or, if the header is wrong, correct the header."
        )
    return (UNITS[quantity][own][0], own) if own else given


def given_unit(path: Path, quantity: str, given: str) -> tuple[float, str]:
    """Return the factor and name of a unit given by option."""
    for name, (factor, spelling) in UNITS[quantity].items():
        if re.fullmatch(spelling, squeeze(given)):
            return factor, name
    raise InputError(f"{path}: {given!r} is not a unit of {quantity}. {remedy(quantity)}")


def remedy(quantity: str) -> str:
    """Say which options set the unit of a quantity."""
    other = {"time": ", or `interval` or `times` for frames", "length": ", or `pixel_size` in µm"}
    return f"Give `{quantity}_unit` ({'|'.join(UNITS[quantity])}){other.get(quantity, '')}."


def _option(role: str) -> str:
    return "`density_columns`" if role == "density" else f"`{role}_column`"
