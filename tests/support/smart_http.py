"""Git's smart HTTP protocol, answered by the real `git upload-pack`."""

import re

from .messages import Reply, Request
from .repository import Repository


def upload_pack(repo: Repository, request: Request) -> Reply:
    protocol = request.headers.get("git-protocol", "") if repo.protocol2 else ""
    command = (
        *("-c", f"uploadpack.allowFilter={repo.filters}"),
        *("-c", f"uploadpack.allowAnySHA1InWant={repo.any_sha}"),
        *("-c", "uploadpack.hideRefs=refs/pull"),
        *("upload-pack", "--stateless-rpc"),
    )
    if request.kind == "advertise":
        refs = repo.recall(*command, "--advertise-refs", ".", protocol=protocol).stdout
        return _reply("advertisement", _packet(b"# service=git-upload-pack\n") + b"0000" + refs)
    if not repo.any_sha and (unadvertised := _unadvertised_wants(repo, request)):
        # Under protocol 2, git itself serves any object whatever its settings say.
        return _reply("result", _packet(b"ERR upload-pack: not our ref " + unadvertised[0]))
    return _reply("result", repo.recall(*command, ".", stdin=request.body, protocol=protocol).stdout)


def _unadvertised_wants(repo: Repository, request: Request) -> list[bytes]:
    advertised = repo.recall("show-ref", "--dereference").stdout.split()
    return [want for want in re.findall(rb"want ([0-9a-f]{40})", request.body) if want not in advertised]


def _packet(line: bytes) -> bytes:
    return b"%04x%s" % (len(line) + 4, line)


def _reply(kind: str, body: bytes) -> Reply:
    return Reply(200, body, {"Content-Type": f"application/x-git-upload-pack-{kind}"})
