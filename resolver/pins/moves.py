"""Finding a skill again that has moved within its repository."""

from contextlib import suppress

from resolver.pins.rewriting import Rewrite
from resolver.pins.status import Revision
from resolver.problems import SendlockError
from resolver.skills.browsing import Browser
from resolver.skills.discovery import Omission
from resolver.skills.sources import parse_source


def followed(rewrite: Rewrite, name: str, browser: Browser) -> Rewrite | None:
    """Return the rewrite with the skill's new path, if the version that it names has the skill elsewhere.

    The skill is known by `name`. A fixture or a copy for the repository's own tools is never taken for it.
    """
    site = rewrite.site
    if site.kind == "plugin":
        return None
    source = parse_source(rewrite.text, site.at, "skill" if site.is_tree else "subagent")
    if source.is_local or source.pin or source.item.is_pattern:
        return None
    # Whatever fails here has failed in resolving too, and is reported there.
    with suppress(SendlockError):
        if site.is_tree and browser.has_skill(source):
            return None
        offer = browser.offer(source.at_path("**"))
        found = None if source.item.path in offer.files.paths else offer.find(name)
        if found and offer.remote and found.omission in (None, Omission.UNLISTED, Omission.INTERNAL):
            target = rewrite.target if rewrite.target.commit else Revision(offer.remote.commit)
            return rewrite._replace(text=source.at_path(found.item.path).spelling, target=target)
    return None
