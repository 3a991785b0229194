"""The roles that fullsend's hosted mint issues tokens for."""

from typing import NamedTuple

from resolver.problems import Position, Problem, SendlockError

_IMAGES = "ghcr.io/fullsend-ai/fullsend"
_SANDBOX_IMAGE = f"{_IMAGES}-sandbox@sha256:eaf365ad038d762954d8fd5f41618cd6766a8a6a6f76d944aaf160819666734d"
_CODE_IMAGE = f"{_IMAGES}-code@sha256:de3ecbd7719a1927c983142ada96475f3314d2505d0f258bcf19c31411856eb6"


class Role(NamedTuple):
    permissions: str
    providers: tuple[str, ...] = ("vertex-ai", "github-ro")
    image: str = _SANDBOX_IMAGE


ROLES = {
    "triage": Role("contents:read, issues:write, metadata:read"),
    "review": Role("contents:read, pull_requests:write, issues:write, checks:read, metadata:read", image=_CODE_IMAGE),
    "coder": Role(
        "contents:write, packages:read, pull_requests:write, issues:write, checks:read, metadata:read",
        ("vertex-ai", "github"),
        _CODE_IMAGE,
    ),
    "retro": Role(
        "actions:read, contents:read, pull_requests:write, issues:write, metadata:read",
        ("vertex-ai", "github-ro", "github-artifacts"),
    ),
    "prioritize": Role("contents:read, issues:write, organization_projects:write, metadata:read"),
}


def require_role(name: str, at: Position | None) -> None:
    if name not in ROLES:
        table = tuple(f"{known:<12}{role.permissions}" for known, role in ROLES.items())
        hint = "pick the role whose permissions fit; any other needs a mint of your own"
        raise SendlockError(Problem("unknown-role", f'unknown role "{name}"', at, hint, details=table))
