"""Versions as tags spell them, and ranges as npm and Cargo spell them."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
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


_PACKAGE = r"(?:(?P<package>[^\s~^<>=|]{1,200}?)(?:--|[-_/@]))??(?:[vV]\.?)?"
_DATE = r"(?P<year>20[0-9]{2})(?P<dash>[-_]?)(?P<month>0[1-9]|1[0-2])(?P=dash)(?P<day>0[1-9]|[12][0-9]|3[01])"
_NUMBER = r"[0-9]{1,18}"
# In `python-3.12-v1.0.0`, the version is the second one.
_PRE = r"(?:(?:-(?!v[0-9]+\.)|\.?(?=(?:a|alpha|b|beta|rc|pre|dev)\.?[0-9]*$))(?P<pre>[0-9A-Za-z.-]{1,100}))?"
_DOTTED = rf"(?P<dotted>{_NUMBER}(?:\.{_NUMBER}){{1,3}})"
_TAG = rf"{_PACKAGE}(?:{_DATE}(?:[-._](?P<count>[0-9]{{1,6}}))?|{_DOTTED}){_PRE}(?:\+[0-9A-Za-z.-]+)?"
_TERM = (
    rf"(?P<sign>\^|~|[<>]=?|=)?{_PACKAGE}(?:(?P<dotted>{_NUMBER}(?:\.{_NUMBER}){{0,3}})"
    rf"(?:(?:\.[xX*]){{1,2}}|-(?P<pre>[0-9A-Za-z.-]{{1,100}}))?|[xX*])"
)

WHOLE_REPOSITORY = ""
"""The package of a tag that releases a repository, and not one part of it."""


class Version(NamedTuple):
    """Up to four numbers and a pre-release, which compare in semver's order of precedence."""

    numbers: tuple[int, ...]
    is_release: bool = True
    pre: tuple[tuple[bool, int, str], ...] = ()

    @classmethod
    def of(cls, numbers: Iterable[int], pre: str | None = None) -> Version:
        words = pre.split(".") if pre else []
        parts = tuple((False, int(word), "") if word.isdigit() else (True, 0, word) for word in words)
        return cls((*numbers, 0, 0, 0, 0)[:4], not pre, parts)


class VersionTag(NamedTuple):
    version: Version
    length: int
    """How many numbers the tag spells out."""
    name: str
    package: str
    """The prefix in a normal form: `maps` for `Maps--v1.2.3` and for `@acme/maps@1.2.3`."""
    is_date: bool
    """Whether it is like `2027-01-05`. A date with dots is a version like any other."""


@lru_cache(maxsize=1 << 14)
def parse_tag(name: str) -> VersionTag | None:
    """Parse a tag such as `v1.2.3`, `1.2`, `maps-v1.2.3` or `2027-01-05`. One number alone, as in `v1`, is none."""
    if not (match := re.fullmatch(_TAG, name)):
        return None
    parts = match["dotted"].split(".") if match["dotted"] else match.group("year", "month", "day", "count")
    numbers = [int(part) for part in parts if part]
    package = _normal(match["package"] or "")
    return VersionTag(Version.of(numbers, match["pre"]), len(numbers), name, package, not match["dotted"])


def parse_version(tag: str) -> Version | None:
    """Return the version of a tag in the plainest form, `v1.2.3`: three numbers and no package."""
    parsed = parse_tag(tag) if re.match(r"v?[0-9]+\.", tag) else None
    return parsed.version if parsed and parsed.length == 3 and not parsed.package else None


def newest_first(tags: Iterable[str], *, releases_only: bool = True) -> list[str]:
    """Return the tags that `parse_version` reads, newest first."""
    versions = [(version, tag) for tag in tags if (version := parse_version(tag))]
    return [tag for version, tag in sorted(versions, reverse=True) if version.is_release or not releases_only]


def _normal(package: str) -> str:
    return re.sub(r"^(refs/tags(/|$))?(@[^/]+/)?", "", package).lower().replace("_", "-")


def _package_in(repository: str, package: str) -> str:
    """Map the prefixes that stand for the whole repository, such as its own name, to `WHOLE_REPOSITORY`."""
    name = _normal(repository.rpartition("/")[2])
    synonyms = ("release", "releases", "rel", "version", name, re.sub("-(plugin|skill)s?$", "", name))
    return WHOLE_REPOSITORY if package in synonyms else package


@lru_cache(maxsize=1 << 12)
def packages_of(repository: str, path: str) -> tuple[str, ...]:
    """Return the packages that could hold `path`, nearest first: itself, each folder above it, then the repository."""
    names = _normal(re.sub(r"\.(md|ya?ml)$", "", path)).split("/")
    spans = ("/".join(names[start:end]) for end in range(len(names), 0, -1) for start in range(end))
    return (*dict.fromkeys(filter(None, (_package_in(repository, span) for span in spans))), WHOLE_REPOSITORY)


class VersionTags:
    """A repository's tags that are versions. A series is those of one package, with dates apart from numbers."""

    def __init__(self, repository: str, commits: Mapping[str, str]) -> None:
        """`commits` gives the commit of each tag."""
        self._repository = repository
        self._commits = commits
        parsed = sorted(filter(None, map(parse_tag, commits)), reverse=True)
        tags = [tag._replace(package=_package_in(repository, tag.package)) for tag in parsed]
        # `v1.2` floats if it stands for some `v1.2.N`: it lies at the same commit, or `v1.2.0` has a tag already.
        floating = {
            (tag.package, tag.version.numbers[:2], commit)
            for tag in tags
            if tag.length > 2 and tag.version.is_release
            for commit in (commits[tag.name], *([] if tag.version.numbers[2] else [""]))
        }
        self._tags = {
            tag.name: tag
            for tag in tags
            if tag.length > 2
            or floating.isdisjoint((tag.package, tag.version.numbers[:2], at) for at in (commits[tag.name], ""))
        }
        self._packages = {tag.package for tag in self._tags.values()}
        self._numbered_packages = {tag.package for tag in self._tags.values() if not tag.is_date}

    def is_release(self, name: str) -> bool:
        return name in self._tags and self._tags[name].version.is_release

    def newer_than(self, name: str, *, releases_only: bool = True) -> list[str]:
        """Return the higher versions in the series of the tag `name`, newest first."""
        if not (own := parse_tag(name)):
            return []
        series = _package_in(self._repository, own.package), own.is_date
        return [
            tag.name
            for tag in self._tags.values()
            if (tag.package, tag.is_date) == series
            and tag.version > own.version
            and (tag.version.is_release or not releases_only)
        ]

    def ranked(self, packages: Iterable[str], *, staying_with: str = "") -> list[str]:
        """Return the tags of these packages, by package and then newest first. The series of one tag may lead."""
        ranks = {package: rank for rank, package in enumerate(packages)}
        if (former := self._tags.get(staying_with)) and former.package in ranks:
            ranks[former.package] = -1
        tags = (tag for tag in self._tags.values() if tag.package in ranks)
        return [tag.name for tag in sorted(tags, key=lambda tag: (ranks[tag.package], tag.is_date))]

    def packages_for(self, path: str) -> tuple[str, ...]:
        """Return the packages that release `path`, best first.

        A repository whose versions all have one prefix releases itself under that, whatever it is.
        """
        own = tuple(package for package in packages_of(self._repository, path) if package in self._packages)
        return own or (tuple(self._numbered_packages) if len(self._numbered_packages) == 1 else ())

    def release_at(self, commit: str, path: str) -> str:
        """Return the tag that makes `commit` a release of `path`, or an empty string."""
        tags = self.ranked(self.packages_for(path))
        return next((tag for tag in tags if self._commits[tag] == commit and self.is_release(tag)), "")

    def latest_of_each_package(self) -> list[str]:
        releases = filter(self.is_release, reversed(self._tags))
        return sorted({self._tags[name].package: name for name in releases}.values())


def looks_like_range(text: str) -> bool:
    """Whether `text` is meant as a range: it has a range's signs, most of which git forbids, or is like `1.x`."""
    return re.match(r"[\^~<>=*]|v?[0-9]+(\.[0-9]+)?\.[xX*](\.[xX*])?$|.*( |\|\|)", text) is not None


_Bound = tuple[Callable[[Version, Version], bool], Version]


class Range(NamedTuple):
    alternatives: tuple[tuple[_Bound, ...], ...]
    repository: str
    packages: tuple[str, ...]
    """The packages whose tags it admits, best first."""

    @classmethod
    def parse(cls, text: str, repository: str, path: str) -> Range | None:
        """Parse `^1.2`, `~1.2.3`, `>=1.0 <2`, `1.2 - 2`, `1.x` or `*`, joined by `||`. Return None for other text.

        The range is over the packages that could hold `path`, unless it names one, as `^cli-v1.2` does.
        """
        text = re.sub(rf"(?<![0-9.]){_DATE}\b", r"\g<year>.\g<month>.\g<day>", text)
        text = re.sub(r"([^ |]+) +- +([^ |]+)", r">=\1 <=\2", text)
        alternatives, named = [], dict[str, None]()
        for alternative in re.sub(r"([\^~<>=]) +", r"\1", text).split("||"):
            words = alternative.replace(",", " ").split()
            terms = [term for word in words if (term := re.fullmatch(_TERM, word))]
            if not terms or len(terms) < len(words):
                return None
            alternatives.append(tuple(bound for term in terms for bound in _bounds(term)))
            named |= {_package_in(repository, _normal(term["package"])): None for term in terms if term["package"]}
        return cls(tuple(alternatives), repository, tuple(named) or packages_of(repository, path))

    def own_tag(self, name: str) -> VersionTag | None:
        """Parse a tag if it is a version of one of the range's packages."""
        tag = parse_tag(name)
        return tag if tag and _package_in(self.repository, tag.package) in self.packages else None

    def admits(self, name: str) -> bool:
        """Whether the tag is in the range. A pre-release is only if a bound is a pre-release of the same version."""
        if not (tag := self.own_tag(name)):
            return False
        version = tag.version
        return any(
            all(holds(version, limit) for holds, limit in bounds)
            and (version.is_release or any(limit.pre and limit.numbers == version.numbers for _, limit in bounds))
            for bounds in self.alternatives
        )


def _bounds(term: re.Match[str]) -> Iterator[_Bound]:
    sign, numbers = term["sign"] or "=", [int(number) for number in (term["dotted"] or "").split(".") if number]
    if not numbers:
        return
    low = Version.of(numbers, term["pre"])
    kept = len(numbers)
    if sign == "^":
        kept = next((place + 1 for place, number in enumerate(numbers) if number), kept)
    elif sign == "~":
        kept = min(kept, 2)
    # The first version that the term no longer covers, below all of that version's pre-releases.
    beyond = Version.of([*numbers[: kept - 1], numbers[kept - 1] + 1])._replace(is_release=False)
    is_whole = len(numbers) >= 3 or bool(term["pre"])
    if sign == ">":
        yield (operator.gt, low) if is_whole else (operator.ge, beyond)
    elif sign == "<":
        yield operator.lt, low
    if sign in (">=", "=", "^", "~"):
        yield operator.ge, low
    if sign in ("<=", "=", "^", "~"):
        yield (operator.le, low) if is_whole and sign in ("<=", "=") else (operator.lt, beyond)
