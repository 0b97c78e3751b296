"""The exceptions that users are meant to see, and words for their messages."""

import difflib
from collections.abc import Iterable, Sequence


class FacefuseError(ValueError):
    """A mistake in the input. The message names the file or key, the cause and the remedy."""


class OwnFailureError(RuntimeError):
    """facefuse or the machine failed, and the input is not to blame. It must never count as a failed scan."""


def some(items: Sequence[object], most: int = 8) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(str(item) for item in items[:most]) + more


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or the choices where none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {some(choices, 40)}."
