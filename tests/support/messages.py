"""The requests that the forge records and the replies that it gives."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Request:
    """`host` has a port unless it is 443, `path` has the query, and header names are in lower case."""

    method: str
    host: str
    path: str
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    @property
    def url(self) -> str:
        return f"https://{self.host}{self.path}"

    @property
    def kind(self) -> Literal["advertise", "ls-refs", "fetch", "file"]:
        """The step of git's protocol that this is, or "file" for any other request."""
        if "/info/refs?" in self.path:
            return "advertise"
        if self.path.endswith("/git-upload-pack"):
            return "ls-refs" if b"command=ls-refs" in self.body else "fetch"
        return "file"

    @property
    def token(self) -> str | None:
        """The secret that was sent, by whichever scheme."""
        scheme, _, credentials = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            user, _, password = base64.b64decode(credentials).decode().partition(":")
            return password or user
        return credentials or self.headers.get("private-token")


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = field(default=b"", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    delivery: Literal["whole", "reset", "cut off", "endless"] = "whole"


NOT_FOUND = Reply(404, b"not found\n")
UNAUTHORIZED = Reply(401, b"Repository not found.\n", {"WWW-Authenticate": 'Basic realm="forge"'})
