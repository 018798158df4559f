"""Draw a command's figure in a second process, which loads matplotlib while the first computes."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import Any

Draw = Callable[..., Future[bytes]]


@contextmanager
def artist(figure: str) -> Iterator[Draw]:
    """Yield a function that starts drawing the `figure`, named "module:function", as a PNG."""
    from epiform.parallel import processes

    with processes(1) as second:
        second.submit(_load, figure)
        yield partial(second.submit, _draw, figure)


def _load(figure: str) -> None:
    from epiform.plots import style

    resolve_name(figure)
    style.png(style.figure()[0])  # loads the renderer and the fonts too


def _draw(figure: str, *arguments: Any) -> bytes:
    from epiform.plots.style import png

    return png(resolve_name(figure)(*arguments))
