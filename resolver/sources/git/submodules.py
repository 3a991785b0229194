"""Where a commit's submodules come from, and the settings files in git's format that say so."""

import codecs
import io
import posixpath
import re
from typing import TYPE_CHECKING

from resolver.manifest.urls import Location
from resolver.problems import error
from resolver.sources.git.selection import MODULES_FILE, PathEnd

if TYPE_CHECKING:
    from dulwich.config import ConfigFile

_CLONE_URL = (
    r"https?://(?:[^/@]+@)?(?P<web>[\w.-]+(?::\d+)?)/(?P<page>.+)"
    r"|(?:ssh|git|git\+ssh)://(?:[^/@]+@)?(?P<shell>[\w.-]+)(?::\d+)?/(?P<folder>.+)"
    r"|(?:[^/@]+@)?(?P<short>[\w-]+\.[\w.-]+):/?(?P<tail>.+)"
)


def read_settings(name: str, data: bytes) -> ConfigFile:
    """Parse a file in git's configuration format. No `include` is followed."""
    from dulwich.config import ConfigFile

    try:
        return ConfigFile.from_file(io.BytesIO(data.removeprefix(codecs.BOM_UTF8)), expand_includes=False)
    except ValueError, LookupError:
        raise error("unsupported-repository", f"{name} is malformed", hint="pin another commit") from None


def clone_urls(modules_file: bytes) -> dict[str, str]:
    """Return the URL that `.gitmodules` gives each path."""
    from dulwich.config import parse_submodules

    listed = parse_submodules(read_settings(MODULES_FILE, modules_file))
    return {posixpath.normpath(path.decode(errors="replace")): url.decode(errors="replace") for path, url, _ in listed}


def locate_submodule(parent: Location, submodule: PathEnd, url: str) -> Location:
    """Return the submodule's place, which is reached over https however its URL is spelt. Raises SendlockError."""
    host = project = ""
    if url.startswith(("./", "../")):
        host, project = parent.host, posixpath.normpath(f"{parent.project}/{url}")
    elif match := re.fullmatch(_CLONE_URL, url):
        host, project = filter(None, match.groups())
    host = host.lower().removesuffix(":443").replace("www.github.com", "github.com")
    project = project.rstrip("/").removesuffix(".git").lower()
    if not re.fullmatch(r"[\w.~-]+(/[\w.~-]+)+", project) or {".", "..", "-"} & set(project.split("/")):
        # The URL is not repeated, since its user part may be a token.
        message = f"{MODULES_FILE} gives the submodule {submodule.path} a URL that names no repository on a forge"
        raise error("unsupported-repository", message, hint="ask upstream to give it an https URL")
    place = Location(host, project, submodule.entry.id, submodule.inner, "tree", "gitlab")
    return place._replace(forge=parent.forge if host == parent.host else "github" if host == "github.com" else "gitlab")
