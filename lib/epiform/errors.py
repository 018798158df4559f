"""The one way in which epiform refuses input."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the file or value, the cause and the remedy."""


def check_choice(keyword: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among the `choices`."""
    if value not in choices:
        names = ", ".join(str(choice) for choice in choices if choice is not None)
        raise InputError(f"`{keyword}` is {value!r}: choose from {names}.")


def check_positive(**values: float | None) -> None:
    """Refuse any of these keywords that is given, and is not a finite number above 0."""
    for keyword, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"`{keyword}` is {value:g}: give a finite number above 0.")


@contextmanager
def prefixed(text: str) -> Iterator[None]:
    """Start any refusal with this `text`, which names a file that the code within cannot know."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{text} {error}") from None
