"""Finding a skill, a plugin or a folder of skills again that has moved within its repository."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress

from resolver.pins.rewriting import Rewrite
from resolver.pins.status import Revision
from resolver.problems import SendlockError
from resolver.skills.browsing import Browser
from resolver.skills.discovery import Omission
from resolver.skills.plugin_listings import folders_up_from
from resolver.skills.plugin_search import marketplace_in, plugin_folders
from resolver.skills.sources import SkillSource, parse_source

_FOLLOWED = (None, Omission.UNLISTED, Omission.INTERNAL)


def followed(rewrite: Rewrite, names: Sequence[str], browser: Browser) -> Rewrite | None:
    """Return the rewrite with the skill's new path, if the version that it names has the skill elsewhere.

    The entry's skills are known by `names`. A fixture or a copy for the repository's own tools is never taken for it.
    """
    site = rewrite.site
    if site.kind == "plugin":
        with suppress(SendlockError):
            return _followed_plugin(rewrite, names, browser)
        return None
    source = parse_source(rewrite.text, site.at, "skill" if site.is_tree else "subagent")
    if source.is_local or source.pin:
        return None
    # Whatever fails here has failed in resolving too, and is reported there.
    with suppress(SendlockError):
        if source.item.is_pattern:
            return _followed_folder(rewrite, source, names, browser)
        if site.is_tree and browser.has_skill(source):
            return None
        offer = browser.offer(source.at_path("**"))
        found = None if source.item.path in offer.files.paths else offer.find(names[0])
        if found and offer.remote and found.omission in _FOLLOWED:
            return _moved(rewrite, source.at_path(found.item.path), offer.remote.commit)
    return None


def _followed_plugin(rewrite: Rewrite, names: Sequence[str], browser: Browser) -> Rewrite | None:
    """If the plugin's folder is gone, go by the marketplaces above it, and then by the names that plugins declare."""
    source = parse_source(rewrite.text, rewrite.site.at, "plugin")
    if source.pin or not source.location:
        return None
    with suppress(SendlockError):
        browser.offer(source)
        return None
    # The tags that a range is over depend on the folder.
    offer = browser.offer((source.at_version("") if source.range else source).at_path("**"))
    names = [source.item.folder_name, *names]
    marketplaces = (marketplace_in(offer, source.at_path(folder)) for folder in folders_up_from(source.item.path))
    found = next((each.source_of(name) for each in marketplaces for name in names if name in each.plugins), None)
    if not found:
        folders = plugin_folders(offer)
        found = next((source.at_path(folders[name]) for name in names if name in folders), None)
    if not found or found.item.repository != source.item.repository or found.item == source.item:
        return None
    moved = source.at_path(found.item.path).listed_as(found.item.listed)
    folder = browser.offer(moved).remote
    return _moved(rewrite, moved, folder.commit) if folder else None


def _followed_folder(rewrite: Rewrite, pattern: SkillSource, names: Sequence[str], browser: Browser) -> Rewrite | None:
    """If the pattern matches nothing now, point it at the narrowest folder that gives all its former members."""
    with suppress(SendlockError):
        if browser.offer(pattern).published:
            return None
    offer = browser.offer(pattern.at_path("**"))
    members = {found.item for found in map(offer.find, names) if found and found.omission in _FOLLOWED}
    folders = {posixpath.dirname(member.path) for member in members}
    if not folders or not offer.remote:
        return None
    stars = "**" if pattern.item.is_deep or len(folders) > 1 else "*"
    moved = pattern.at_path(posixpath.join(posixpath.commonpath(folders), stars))
    has_all = members <= {found.item for found in browser.offer(moved).published}
    return _moved(rewrite, moved, offer.remote.commit) if has_all else None


def _moved(rewrite: Rewrite, source: SkillSource, commit: str) -> Rewrite:
    return rewrite._replace(text=source.spelling, target=rewrite.target if rewrite.target.commit else Revision(commit))
