"""The names of bundles: `oci://HOST/REPOSITORY[:TAG][@DIGEST]` by OCI's grammar, and the tags that locks give."""

import re
from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from lockfiles.model import Resource, content_key
from resolver.manifest.image_names import HOST, REPOSITORY, TAG_AND_DIGEST
from resolver.problems import error


def tags_for(locks: Iterable[Collection[Resource]]) -> list[str]:
    """Return the `cache key` of all locks together, then that of each, so that a run with one finds the bundle too."""
    each = [resources for resources in locks if resources]
    keys = [content_key(chain.from_iterable(each)), *sorted(map(content_key, each))] if each else []
    return list(dict.fromkeys(keys))


DOCKER_HUB = "docker.io"

_REFERENCE = rf"oci://(?P<host>{HOST})/(?P<repository>{REPOSITORY})/?{TAG_AND_DIGEST}"


class Reference(NamedTuple):
    host: str
    repository: str
    tag: str
    digest: str

    @property
    def api_host(self) -> str:
        return "registry-1.docker.io" if self.host == DOCKER_HUB else self.host


def canonical_host(host: str) -> str:
    host = host.lower()
    return DOCKER_HUB if host in ("index.docker.io", "registry-1.docker.io") else host


def parse_reference(text: str) -> Reference:
    if re.match(r"oci://[^/]*@|oci://[^/]*:[^@]*@(?!sha\d+:)", text):
        raise error("usage", "an oci:// address takes no user or password", hint="use `docker login` or `podman login`")
    match = re.fullmatch(_REFERENCE, text)
    if not match or int(match["port"] or 0) > 65535:
        hint = "write oci://HOST/REPOSITORY[:TAG], with the repository in lower case"
        raise error("usage", f'"{text}" is not a registry address', hint=hint)
    return Reference(canonical_host(match["host"]), match["repository"], match["tag"] or "", match["digest"] or "")
