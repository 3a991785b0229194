"""Finding the policies that bind a manifest, and reading them with all that they extend."""

import os
from collections.abc import Iterator, Sequence
from functools import reduce

from resolver.confinement import is_remote, remote_files
from resolver.content import Content
from resolver.files import is_within, parents_of, shown
from resolver.graph.wants import Want
from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.manifest.policy import Policy, PolicyLink, parse_policy, pinned_url
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, error
from resolver.project import FULLSEND_DIR, POLICY_FILE, SKILLS_MANIFEST
from resolver.sources.fetcher import Fetcher
from resolver.sources.interface import Then
from resolver.sources.origins import Origins
from resolver.store.checkout import Checkout

MAX_EXTENDS = 10


class PolicyFiles:
    """Reads the files that a policy is made of. A remote one is pinned, so its bytes may come from anywhere."""

    def __init__(self, workspace: Workspace, origins: Origins, named: Sequence[str]) -> None:
        self._named = named
        self._users_files: set[str] = set()
        """The named policies, and the local files that they lead to. A remote project may name none of them."""
        self.workspace = workspace
        self.origins = origins
        self.carried: list[tuple[str, Content]] = []
        """What a bundle must hold for the policy to be enforced offline, with its URL."""

    def policy(self) -> Policy:
        """Join the named policies and then the checkout's, outermost first. Raises SendlockError."""
        targets = [*self._named, *policies_in_checkout(self.workspace)]
        found = [each for target in targets for each in self._extended(PolicyLink(target))]
        # One URL may be pinned at two digests, so only equal rules count as a repeat.
        layers = [each for index, each in enumerate(found) if each not in found[:index]]
        return reduce(Policy.tightened_by, layers) if layers else Policy()

    def _extended(self, link: PolicyLink, depth: int = 0) -> Iterator[Policy]:
        if depth > MAX_EXTENDS:
            message = f"policies extend each other in a circle, or more than {MAX_EXTENDS} deep"
            raise error("limit-exceeded", message, link.at, hint="remove one `extends`")
        label, data = self.read(link)
        policy, extends = parse_policy(data, label)
        if extends:
            yield from self._extended(extends, depth + 1)
        yield policy

    def read(self, link: PolicyLink) -> tuple[str, bytes]:
        """Return a file's name, as messages show it, and its bytes. Raises SendlockError."""
        holder = link.at.file if link.at else ""
        if "://" in link.target or "://" in holder:
            url, digest = pinned_url(link)
            content = self.at_hand(digest) or self._fetch(url, digest, link.at)
            self.carried.append((url, content))
            return url, content.data
        path = os.path.abspath(os.path.join(os.path.dirname(holder), link.target))
        if is_remote() and (holder in self._users_files if link.at else link.target in self._named):
            self._users_files.add(shown(path))
            with remote_files.set(None):
                data = Workspace(os.path.dirname(path)).read(path)
        else:
            data = self.workspace.read(path)
        if data is None:
            fault = "is a link to nothing" if os.path.islink(path) else "does not exist"
            hint = "restore the file, or correct what names it"
            raise error("unreadable-file", f"the policy needs {shown(path)}, which {fault}", link.at, hint=hint)
        return shown(path), data

    def at_hand(self, digest: str) -> Content | None:
        """Return the file with this digest from the store or a bundle."""

        def recall(then: Then[Content | None]) -> None:
            self.origins.recall(digest, False, then, lambda: then(None))

        found = self.origins.store.content(digest, is_tree=False) or self.origins.gather([recall])[0]
        return found if isinstance(found, Content) else None

    def _fetch(self, url: str, digest: str, at: Position | None) -> Content:
        if self.origins.network.offline:
            hint = "run `sendlock fetch` with the network, or pass --cache-from"
            raise error("policy-unavailable", f"the policy needs {url}, which is not in the store", at, hint=hint)
        (answer,) = Fetcher.unlocked(self.origins, AllowList([prefix_for(url)])).get([Want(url, False)])
        if isinstance(answer, Problem):
            message = f"the policy cannot be read: {answer.message}"
            raise SendlockError(answer._replace(code="policy-unavailable", message=message, at=at))
        if answer.digest != digest:
            message = f"integrity check failed for {url}: expected {digest}, got {answer.digest}"
            raise error("integrity", message, at, hint=f"if you trust this content, write #sha256={answer.digest}")
        return answer._replace(commit="")


def policies_in_checkout(workspace: Workspace) -> list[str]:
    """Return the paths of the policies beside the manifest and above it, outermost first."""
    folders = dict.fromkeys([workspace.folder, *project_roots(workspace)])
    # A `.fullsend` that is a submodule, whose `.git` is a file, is bound by the checkout around it.
    if os.path.basename(workspace.folder) == FULLSEND_DIR and os.path.isfile(os.path.join(workspace.folder, ".git")):
        folders |= dict.fromkeys(_up_to_top(os.path.dirname(workspace.folder)))
    paths = (os.path.join(folder, POLICY_FILE) for folder in reversed(folders))
    return list(filter(os.path.lexists, paths))


def project_roots(workspace: Workspace) -> list[str]:
    """Return the project's root, and then each folder above it in the same git checkout."""
    folder = workspace.folder
    if not (os.path.isfile(workspace.path(SKILLS_MANIFEST)) or SKILLS_MANIFEST in workspace.edits or _is_top(folder)):
        folder = os.path.dirname(folder)
    return _up_to_top(folder)


def _up_to_top(folder: str) -> list[str]:
    checkout = Checkout.around(folder)
    return [folder, *(parent for parent in parents_of(folder) if checkout and is_within(parent, checkout.root))]


def _is_top(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))
