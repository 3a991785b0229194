"""The name of a container image, as a harness writes it: `[HOST/]REPOSITORY[:TAG][@sha256:DIGEST]`."""

import re
from typing import NamedTuple

HOST = r"(?:[A-Za-z0-9](?:[A-Za-z0-9.-]{0,252})|\[[0-9A-Fa-f:]+\])(?::(?P<port>[0-9]{1,5}))?"
_COMPONENT = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
REPOSITORY = rf"{_COMPONENT}(?:/{_COMPONENT})*"
TAG_AND_DIGEST = r"(?::(?P<tag>[A-Za-z0-9_][A-Za-z0-9._-]{0,127}))?(?:@sha256:(?P<digest>[0-9a-f]{64}))?"


class ImageName(NamedTuple):
    name: str
    """The host and the repository, as written."""
    tag: str = ""
    digest: str = ""
    """Without `sha256:`."""

    @classmethod
    def parse(cls, text: str) -> ImageName | None:
        found = len(text) < 1024 and re.fullmatch(rf"(?P<name>(?:{HOST}/)?{REPOSITORY}){TAG_AND_DIGEST}", text)
        return cls(found["name"], found["tag"] or "", found["digest"] or "") if found else None

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@sha256:{self.digest}" if self.digest else "")


def is_pinned(image: str) -> bool:
    return bool((parsed := ImageName.parse(image)) and parsed.digest)
