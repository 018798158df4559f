"""What the commands share: their result, and the common options."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epiform.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True)
class Report:
    """What a command prints: `summary` for people, or `data` with ``--json``."""

    summary: str
    data: dict[str, Any]

    @classmethod
    def noting(
        cls, lines: list[str], data: dict[str, Any], assumed: list[str], warnings: list[str]
    ) -> Report:
        """Follow a result with what it assumed and what it warns of, in both forms."""
        notes = [f"Assumed: {note}" for note in assumed] + [f"Warning: {w}" for w in warnings]
        text = "\n".join([*lines, *(note.removesuffix(".") + "." for note in notes)])
        return cls(text, data | {"assumed": assumed, "warnings": warnings})


def add_out(
    parser: ArgumentParser,
    what: str,
    metavar: str = "DIR",
    default: Callable[[Namespace], str] | None = None,
) -> None:
    """Add ``--out`` and ``--overwrite``. `default` names a folder for when there is no --out."""
    parser.add_argument("--out", type=Path, metavar=metavar, help=what)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results there")
    parser.set_defaults(default_out=default)


@contextmanager
def destination(args: Namespace) -> Iterator[None]:
    """Reserve ``args.out`` before work starts. A default that is taken becomes NAME-2."""
    from epiform.io import store

    with ExitStack() as stack:
        if getattr(args, "out", None):
            stack.enter_context(store.reserved(args.out, args.overwrite or "resumes" in args))
        elif getattr(args, "default_out", None):
            name = args.default_out(args)
            for folder in chain([name], (f"{name}-{number}" for number in count(2))):
                with suppress(store.Taken):
                    stack.enter_context(store.reserved(folder))
                    args.out = Path(folder)
                    break
        yield


def add_seed(parser: ArgumentParser) -> None:
    """Add ``--seed``."""
    parser.add_argument(
        "--seed", type=whole, default=0, metavar="N", help="fixes every random draw (default: 0)"
    )


def add_workers(parser: ArgumentParser) -> None:
    """Add ``--workers`` and ``--scheduler``; open the latter with `executor`."""
    parser.add_argument("--workers", type=whole, metavar="N", help="processes (default: all cores)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


@contextmanager
def executor(args: Namespace) -> Iterator[Executor | None]:
    """Yield the executor of the Dask cluster that ``--scheduler`` names, or None."""
    if args.scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask: install epiform with its `dask` extra."
        ) from error
    try:
        client = Client(args.scheduler, timeout=5)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {args.scheduler}: start one, or correct --scheduler."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """Return, as keywords, those of these options that have a value."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def numbers(text: str) -> list[float]:
    """Parse an option such as ``0,10,20``."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of numbers such as 1,2.5") from None


def whole(text: str) -> int:
    """Parse an option that counts something."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)
