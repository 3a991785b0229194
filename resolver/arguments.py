"""The arguments of the public API, in the forms that callers give them."""

from collections.abc import Iterable


def as_names(given: Iterable[str]) -> tuple[str, ...]:
    """A bare string is one name, and not a sequence of letters."""
    return (given,) if isinstance(given, str) else tuple(given)
