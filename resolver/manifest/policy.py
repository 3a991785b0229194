"""`sendlock-policy.yaml`: the rules that a project sets for what may enter its locks."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from resolver.manifest.urls import is_url, short_repository, split_pin
from resolver.problems import Position, Problem, Problems, did_you_mean, error
from resolver.project import POLICY_FILE
from resolver.yamltext.fields import Field

REQUIREMENTS = ("releases", "pinned-images", "reviews")

Enforcement = Literal["all", "rules", "new"]
"""What fails a command: everything, all but a missing review, or only a breach that the command brings in."""

_KEYS = ("extends", "sources", "deny", "require", "min_age", "reviews", "accept_commits")
_PLACE = r"(?:https://)?([\w~][\w.~:-]*(?:/(?!\.\.?(?:/|$))[\w.~+-]+)*)(?:/\*?)?"
_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 604800}


class RepositoryCommit(NamedTuple):
    repository: str
    """As `Location.repository` spells it."""
    commit: str

    def __str__(self) -> str:
        return f"{short_repository(self.repository)}@{self.commit}"


class SourceList(NamedTuple):
    """One policy's `sources`."""

    places: tuple[str, ...]
    """Each is a host and any leading segments of a path, in lower case."""
    at: Position


class Denial(NamedTuple):
    """One item of `deny`. Only one of `place`, `commit` and `digest` is set."""

    at: Position
    place: str = ""
    commit: str = ""
    digest: str = ""


class MinimumAge(NamedTuple):
    seconds: int
    written: str
    at: Position


class PolicyLink(NamedTuple):
    """The path or pinned URL of a file that a policy takes in."""

    target: str
    at: Position | None = None


class Policy(NamedTuple):
    """The rules of one policy file, or of several that `tightened_by` has joined."""

    sources: tuple[SourceList, ...] = ()
    """A resource must be on every one of these lists."""
    deny: tuple[Denial, ...] = ()
    require: Mapping[str, Position] = {}
    min_age: MinimumAge | None = None
    reviews: tuple[PolicyLink, ...] = ()
    accept_commits: frozenset[RepositoryCommit] = frozenset()
    """Commits that are admitted although no branch or tag of their repository contains them."""
    accepting_file: str = POLICY_FILE
    """The outermost policy, which alone can add to `accept_commits`."""

    def tightened_by(self, inner: Policy) -> Policy:
        """Return this policy with the rules of `inner` added. No rule of this one is weakened."""
        return self._replace(
            sources=self.sources + inner.sources,
            deny=self.deny + inner.deny,
            require={**inner.require, **self.require},
            min_age=max(filter(None, [self.min_age, inner.min_age]), default=None),
            reviews=self.reviews + inner.reviews,
        )

    @property
    def cutoff(self) -> int | None:
        """The latest date that a commit may have under `min_age`, in seconds since 1970."""
        from time import time

        return int(time()) - self.min_age.seconds if self.min_age else None


def parse_policy(data: bytes, file: str) -> tuple[Policy, PolicyLink | None]:
    """Return a file's own rules, and the policy that it extends. Raises SendlockError with all that is wrong."""
    root = Field.parse(data, file, single=True)
    fields = root.mapping(_KEYS)
    # To pass over a key would be to leave a rule unenforced.
    problems = Problems(
        Problem("unknown-key", f'unknown key "{key}"', at, did_you_mean(key, known, "remove it, or upgrade sendlock"))
        for key, at, known in root.unknown
    )

    def each[T](key: str, read: Callable[[Field], T]) -> tuple[T, ...]:
        values = []
        with problems:
            for item in fields[key].items():
                with problems:
                    values.append(read(item))
        return tuple(values)

    def one[T](key: str, read: Callable[[Field], T]) -> T | None:
        with problems:
            return read(fields[key]) if key in fields else None
        return None

    policy = Policy(
        sources=(SourceList(each("sources", _place), fields["sources"].at),) if "sources" in fields else (),
        deny=each("deny", _denial),
        require=dict(each("require", _requirement)),
        min_age=one("min_age", _minimum_age),
        reviews=each("reviews", _link),
        accept_commits=frozenset(each("accept_commits", _repository_commit)),
        accepting_file=file,
    )
    extends = one("extends", _link)
    problems.raise_errors()
    return policy, extends


def plain_host(host: str) -> str:
    """Return the one spelling of a host by which rules know it. GitHub serves a repository's archives from codeload."""
    return re.sub(r"^www\.|^codeload\.(?=github\.com)|\.(?=:|$)|:443$", "", host)


def _as_place(text: str) -> str:
    """Return `HOST/PATH` for an owner, repository or URL prefix, or an empty string for any other text."""
    if not (match := re.fullmatch(_PLACE, text.lower())):
        return ""
    host, slash, path = match[1].removesuffix(".git").partition("/")
    place = plain_host(host) + slash + path
    place = re.sub(r"^raw\.githubusercontent\.com(?=/|$)", "github.com", place)
    has_host = text.startswith("https://") or re.match(r"[^/]*[.:]", place)
    return place if has_host else f"github.com/{place}"


def _place(item: Field) -> str:
    # Rules are compared with a repository and a path, so one with a ref in it would never match.
    if not (place := _as_place(item.text())) or re.search(r"^[^/]+/[^/]+/[^/]+/(tree|blob|raw)/|/-/", place):
        hint = "write OWNER, OWNER/REPO, OWNER/REPO/PATH, HOST or HOST/PROJECT, with no branch or tag"
        raise error("invalid-value", "this does not name a source", item.at, hint=hint)
    return place


def _repository_commit(item: Field) -> RepositoryCommit:
    name, _, commit = item.text().lower().rpartition("@")
    if not (re.fullmatch("[0-9a-f]{40}", commit) and "/" in name and (place := _as_place(name))):
        hint = "write OWNER/REPO@COMMIT or HOST/PROJECT@COMMIT, with all 40 digits"
        raise error("invalid-value", "this does not name a commit of a repository", item.at, hint=hint)
    return RepositoryCommit(f"https://{place}", commit)


def _denial(item: Field) -> Denial:
    text = item.text().lower()
    if match := re.fullmatch("sha256[:=]([0-9a-f]{64})", text):
        return Denial(item.at, digest=match[1])
    if re.match("sha256[:=]|[0-9a-f]{40,}$", text):
        hint = "write sha256:DIGEST with all 64 digits, or OWNER/REPO@COMMIT"
        raise error("invalid-value", "this does not name a digest", item.at, hint=hint)
    if "@" in text:
        return Denial(item.at, commit=_repository_commit(item).commit)
    return Denial(item.at, place=_place(item))


def _requirement(item: Field) -> tuple[str, Position]:
    if (name := item.text()) not in REQUIREMENTS:
        hint = did_you_mean(name, REQUIREMENTS, f"use any of {', '.join(REQUIREMENTS)}")
        raise error("invalid-value", f'unknown requirement "{name}"', item.at, hint=hint)
    return name, item.at


def _minimum_age(field: Field) -> MinimumAge:
    if not (match := re.fullmatch(r"([0-9]{1,6}) ?([mhdw])", field.text())):
        hint = "write a number and m, h, d or w, such as 7d"
        raise error("invalid-value", "this is not a span of time", field.at, hint=hint)
    return MinimumAge(int(match[1]) * _SECONDS[match[2]], field.text(), field.at)


def _link(field: Field) -> PolicyLink:
    if not field.text():
        raise error("invalid-value", "this names no file", field.at, hint="write a path or a pinned URL, or remove it")
    return PolicyLink(field.text(), field.at)


def pinned_url(link: PolicyLink) -> tuple[str, str]:
    """Return the URL and the digest of a remote link. Raises SendlockError unless it has both."""
    url, digest = split_pin(link.target)
    if not is_url(url):
        # The text is not repeated, since its user part may be a token.
        hint = "write https://HOST/PATH#sha256=DIGEST, with no user@ part; a remote policy cannot name a local file"
        raise error("invalid-url", "a policy names a file by an unusable URL", link.at, hint=hint)
    if not digest:
        hint = f"`sendlock hash {url.partition('#')[0]}` prints its pin"
        raise error("missing-pin", f"{url} must include #sha256=...", link.at, hint=hint)
    return url, digest
