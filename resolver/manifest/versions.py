"""Semantic versions as tags spell them, and ranges as npm and Cargo spell them."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_FLOATING_TAG = r"\D*|(?:\D*[-_/@])?v?\d{1,3}(?:\.\d+)?(?:\.x)?"


def looks_like_id(ref: str) -> bool:
    """Whether the ref could be a commit id, whole or short."""
    return re.fullmatch("[0-9a-fA-F]{7,40}", ref) is not None


def abbreviates(ref: str, commit: str) -> bool:
    return looks_like_id(ref) and commit.startswith(ref.lower())


def is_floating(tag: str) -> bool:
    """Whether a tag is of the kind that publishers move, such as `v1`, `v1.2`, `kit-v1` or `latest`."""
    return re.fullmatch(_FLOATING_TAG, tag) is not None


_NUMBER = r"(0|[1-9][0-9]{0,17})"
_PRE = r"(?:-([0-9A-Za-z.-]{1,100}))?"
_TAG = rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}{_PRE}(?:\+[0-9A-Za-z.-]+)?"
_TERM = rf"(\^|~|[<>]=?|=)?v?(?:[xX*]|{_NUMBER}(?:\.(?:[xX*](?:\.[xX*])?|{_NUMBER}(?:\.(?:[xX*]|{_NUMBER}{_PRE}))?))?)"


class Version(NamedTuple):
    """A semantic version, which compares in semver's order of precedence."""

    numbers: tuple[int, ...]
    is_release: bool = True
    pre: tuple[tuple[bool, int, str], ...] = ()

    @classmethod
    def of(cls, numbers: Iterable[int], pre: str | None = None) -> Version:
        words = pre.split(".") if pre else []
        parts = tuple((False, int(word), "") if word.isdigit() else (True, 0, word) for word in words)
        return cls((*numbers, 0, 0, 0)[:3], not pre, parts)


def parse_version(tag: str) -> Version | None:
    """Return a tag's version, or None unless it has three numbers. Floating tags such as `v1.2` are not versions."""
    match = re.fullmatch(_TAG, tag)
    return Version.of(map(int, match.groups()[:3]), match[4]) if match else None


def newest_first(tags: Iterable[str], *, releases_only: bool = True) -> list[str]:
    """Return the tags that are versions, newest first."""
    versions = [(version, tag) for tag in tags if (version := parse_version(tag))]
    return [tag for version, tag in sorted(versions, reverse=True) if version.is_release or not releases_only]


def looks_like_range(text: str) -> bool:
    """Whether `text` is meant as a range: it has a range's signs, most of which git forbids, or is like `1.x`."""
    return re.match(r"[\^~<>=*]|v?[0-9]+(\.[0-9]+)?\.[xX*](\.[xX*])?$|.*( |\|\|)", text) is not None


_Bound = tuple[Callable[[Version, Version], bool], Version]


class Range(NamedTuple):
    alternatives: tuple[tuple[_Bound, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Range | None:
        """Parse `^1.2`, `~1.2.3`, `>=1.0 <2`, `1.2 - 2`, `1.x` or `*`, joined by `||`. Return None for other text."""
        text = re.sub(r"([^ |]+) +- +([^ |]+)", r">=\1 <=\2", text)
        alternatives = []
        for alternative in re.sub(r"([\^~<>=]) +", r"\1", text).split("||"):
            terms = [re.fullmatch(_TERM, term) for term in alternative.replace(",", " ").split()]
            if not terms or None in terms:
                return None
            alternatives.append(tuple(bound for term in terms if term for bound in _bounds(term)))
        return cls(tuple(alternatives))

    def admits(self, tag: str) -> bool:
        """Whether the tag is in the range. A pre-release is only if a bound is a pre-release of the same version."""
        version = parse_version(tag)
        return version is not None and any(
            all(holds(version, limit) for holds, limit in bounds)
            and (version.is_release or any(limit.pre and limit.numbers == version.numbers for _, limit in bounds))
            for bounds in self.alternatives
        )


def _bounds(term: re.Match[str]) -> Iterator[_Bound]:
    sign, numbers = term[1] or "=", [int(number) for number in term.groups()[1:4] if number]
    if not numbers:
        return
    low = Version.of(numbers, term[5])
    kept = len(numbers)
    if sign == "^":
        kept = next((place + 1 for place, number in enumerate(numbers) if number), kept)
    elif sign == "~":
        kept = min(kept, 2)
    # The first version that the term no longer covers, below all of that version's pre-releases.
    beyond = Version.of([*numbers[: kept - 1], numbers[kept - 1] + 1])._replace(is_release=False)
    is_whole = len(numbers) == 3
    if sign == ">":
        yield (operator.gt, low) if is_whole else (operator.ge, beyond)
    elif sign == "<":
        yield operator.lt, low
    if sign in (">=", "=", "^", "~"):
        yield operator.ge, low
    if sign in ("<=", "=", "^", "~"):
        yield (operator.le, low) if is_whole and sign in ("<=", "=") else (operator.lt, beyond)
