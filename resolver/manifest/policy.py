"""`sendlock-policy.yaml`: the rules that a project sets for what may enter its locks."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from resolver.files import shown
from resolver.manifest.urls import short_repository
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, did_you_mean, error
from resolver.project import SKILLS_MANIFEST
from resolver.yamltext.fields import Field

POLICY_FILE = "sendlock-policy.yaml"

_KEYS = ("accept_commits",)
_COMMIT_OF_REPOSITORY = r"(?:https://)?([\w.~:-]+(?:/[\w.~-]+)+)@([0-9a-f]{40})"


class RepositoryCommit(NamedTuple):
    repository: str
    """As `Location.repository` spells it."""
    commit: str

    def __str__(self) -> str:
        return f"{repository_name(self.repository)}@{self.commit}"


class Policy(NamedTuple):
    accept_commits: frozenset[RepositoryCommit] = frozenset()
    """Commits that are admitted although no branch or tag of their repository contains them."""


def repository_name(repository: str) -> str:
    """`OWNER/REPO` on GitHub and `HOST/PROJECT` elsewhere, as users write it."""
    return short_repository(repository)


def load_policy(workspace: Workspace) -> Policy:
    """The policy for the manifest in `workspace`, which records the reads. Raises SendlockError if it is unreadable."""
    for folder in _roots(workspace):
        path = os.path.join(folder, POLICY_FILE)
        if (data := workspace.read(path)) is not None:
            return _parse(data, shown(path))
        if os.path.islink(path):
            hint = "restore the file that it points to, or delete the link"
            raise error("unreadable-file", "the policy is a link to nothing", Position(shown(path)), hint=hint)
    return Policy()


def _roots(workspace: Workspace) -> Iterator[str]:
    """The project's root, and then each folder above it in the same git checkout."""
    folder = workspace.folder
    if not (os.path.isfile(workspace.path(SKILLS_MANIFEST)) or SKILLS_MANIFEST in workspace.edits or _is_top(folder)):
        folder = os.path.dirname(folder)
    yield folder
    above = []
    while not _is_top(folder):
        if folder == (folder := os.path.dirname(folder)):
            return
        above.append(folder)
    yield from above


def _is_top(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def _parse(data: bytes, file: str) -> Policy:
    root = Field.parse(data, file, single=True)
    fields = root.mapping(_KEYS)
    # To pass over a key would be to leave a rule unenforced.
    problems = Problems(
        Problem("unknown-key", f'unknown key "{key}"', at, did_you_mean(key, known, "remove it, or upgrade sendlock"))
        for key, at, known in root.unknown
    )
    accepted = []
    with problems:
        for item in fields["accept_commits"].items():
            with problems:
                accepted.append(_repository_commit(item))
    problems.raise_errors()
    return Policy(accept_commits=frozenset(accepted))


def _repository_commit(item: Field) -> RepositoryCommit:
    if not (match := re.fullmatch(_COMMIT_OF_REPOSITORY, item.text().lower())):
        hint = "write OWNER/REPO@COMMIT or HOST/PROJECT@COMMIT, with all 40 digits"
        raise error("invalid-value", "this does not name a commit of a repository", item.at, hint=hint)
    name, commit = match.groups()
    host = "" if name.count("/") > 1 else "github.com/"
    return RepositoryCommit(f"https://{host}{name.removesuffix('.git')}", commit)
