"""`skills add` of all that a repository, a plugin or an archive holds."""

import io
import json
import tarfile

from tests.support import Executable, Project

from ..bench import Bench
from ..case import case
from ..command import Command
from ..content import Writer
from ..options import Options
from ..workloads import Workload

ARCHIVE = "https://example.com/skills.tar.gz"


def published10(project: Project, options: Options, size: int = 10) -> Workload:
    """An empty manifest, and `size` skills that are published as a repository's plugin and as an archive."""
    project.write({".": None, "../sendlock.yaml": "targets: [claude]\nskills: []\n"})
    writer, packed = Writer(options.seed), io.BytesIO()
    files = {path: text for number in range(size) for path, text in writer.skill(f"skill-{number}").items()}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            data = (text.content if isinstance(text, Executable) else text).encode()
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    project.forge.file(ARCHIVE, packed.getvalue())
    files[".claude-plugin/plugin.json"] = json.dumps({"name": "kit"})
    return Workload((), project.forge.repo("acme/kit").commit(files))


def published100(project: Project, options: Options) -> Workload:
    return published10(project, options, size=100)


def adding(name: str, *arguments: str) -> None:
    def add(bench: Bench) -> Command:
        return bench.sendlock(bench.fresh(), "skills", "add", *arguments)

    case(name, published10, published100)(add)


adding("add a repository", "acme/kit")
adding("add a plugin", "acme/kit", "--plugin", "kit")
adding("add an archive", ARCHIVE)
