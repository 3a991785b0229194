"""Finding plugins by name in a repository or a local folder."""

import posixpath
from collections.abc import Sequence

from resolver.problems import SendlockError
from resolver.skills.browsing import Offer
from resolver.skills.marketplace import MARKETPLACE_FILE, PLUGIN_FILE, json_object
from resolver.skills.plugin_definition import MANIFEST_FILES
from resolver.skills.plugin_listings import Marketplace
from resolver.skills.sources import SkillSource


def marketplace_in(offer: Offer, folder: SkillSource) -> Marketplace:
    """Return the marketplace in a folder of the offer, which lists nothing if there is none. Raises SendlockError."""
    file = posixpath.join(folder.item.folder, MARKETPLACE_FILE)
    data = _read(offer, [file] if file in offer.files.paths else []).get(file)
    return Marketplace.read(folder, data or b"{}")


def plugin_folders(offer: Offer) -> dict[str, str]:
    """Return the folder of each plugin that has a manifest, by name. Of namesakes, the one nearest the top counts."""
    folders = {
        path: path.removesuffix(name).rstrip("/")
        for name in reversed(MANIFEST_FILES)
        for path in offer.files.paths
        if f"/{path}".endswith(f"/{name}")
    }
    manifests = _read(offer, list(folders))
    order = sorted(manifests, key=lambda path: (-len(folders[path]), path.endswith(PLUGIN_FILE), path))
    return {
        str(json_object(manifests[path]).get("name") or offer.pattern.at_path(folders[path]).item.folder_name): (
            folders[path]
        )
        for path in order
    }


def _read(offer: Offer, paths: Sequence[str]) -> dict[str, bytes]:
    files = dict(offer.files.read(paths))
    if offer.remote and offer.remote.failures:
        raise SendlockError(offer.remote.failures[0])
    return files
