"""Which entries `skills add --plugin` writes, and what a plain `skills add` says about a source's plugins."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from resolver.manifest.allowlist import AllowList
from resolver.problems import Problem, Problems, SendlockError, did_you_mean, error, some_of
from resolver.skills.browsing import Browser, Offer
from resolver.skills.discovery import declarations
from resolver.skills.marketplace import PLUGIN_FILE, PublishedPlugin, json_object, plugins_in
from resolver.skills.plugin_definition import PORTABLE_FILE, programs_of
from resolver.skills.plugin_listings import Marketplace, folders_up_from
from resolver.skills.plugin_search import marketplace_in, plugin_folders
from resolver.skills.sources import DEFAULT_BRANCH, SkillSource

_MOST_NAMES_SHOWN = 8


class ChosenPlugin(NamedTuple):
    source: SkillSource
    marketplace: str = ""
    """The source of the marketplace that lists it, if it lies in another repository."""
    remarks: tuple[Problem, ...] = ()


def choose_plugins(browser: Browser, source: SkillSource, names: Sequence[str]) -> list[ChosenPlugin]:
    """Find plugins by name in a marketplace, in a plugin's own folder, or below. Raises SendlockError."""
    # The tags that a range is over are the plugin's own, and its folder is not known yet.
    top = source.at_version("") if source.range else source
    offer = browser.offer(top.everything())
    folder = source.item.folder
    marketplace = marketplace_in(offer, source.at_path(folder, "plugin"))
    folders = plugin_folders(offer) if any(name not in marketplace.plugins for name in names) else {}
    chosen, problems = [], Problems()
    for name in names:
        with problems:
            if name in marketplace.plugins:
                plugin = _listed(marketplace, name, offer, browser.allowed(source))
                if (main := marketplace.main_name(name)) != name:
                    message = f'"{name}" is another name for the plugin {main}'
                    plugin = plugin._replace(remarks=(Problem("not-added", message, severity="note"),))
                chosen.append(plugin)
            elif name in folders:
                chosen.append(ChosenPlugin(source.at_path(folders[name], "plugin")))
            elif not folders and name == source.at_path(folder).item.folder_name:
                chosen.append(ChosenPlugin(source.at_path(folder, "plugin")))
            else:
                known = sorted({*marketplace.plugins, *folders})
                otherwise = (
                    f"it has {some_of(known, _MOST_NAMES_SHOWN)}"
                    if known
                    else "name a marketplace, or a plugin's own folder"
                )
                hint = did_you_mean(name, known, otherwise)
                raise error("unknown-skill", f'{offer.top} has no plugin "{name}"', hint=hint)
    problems.raise_errors()
    return chosen


def _listed(marketplace: Marketplace, name: str, offer: Offer, allowed: AllowList) -> ChosenPlugin:
    source, own = marketplace.source_of(name), marketplace.source
    if marketplace.plugins[name].folder is not None:
        return ChosenPlugin(source)
    try:
        allowed.require(source.url_at(DEFAULT_BRANCH), None)
    except SendlockError as refusal:
        message = f'the plugin "{name}" lies in {source.item}, whose owner the manifest neither names nor allows'
        raise SendlockError(refusal.problems[0]._replace(message=message)) from None
    if source.item.repository == own.item.repository and not source.version:
        return ChosenPlugin(source.at_version(own.version))
    if own.range and source.location:
        source = source.at_version(own.version)
    if offer.remote and (own.range or not own.version):
        own = own.at_version(offer.remote.commit)
    return ChosenPlugin(source, own.spelling)


def plugins_left_out(offer: Offer, added: Collection[str] | None = None) -> Iterator[Problem]:
    """Note the hooks and MCP servers of the source's plugins, or only of those that hold the `added` paths."""
    paths = set(offer.files.paths)
    owners: dict[str, list[str]] = {}
    for plugin in _published(offer):
        if plugin.folder is None:
            continue
        inside = posixpath.join(plugin.folder, "")
        if added is None or any(f"{path}/".startswith(inside) for path in added):
            for part in programs_of({**plugin.listing, **plugin.manifest}, paths, plugin.folder):
                owners.setdefault(part, []).append(plugin.name)
    if names := list(dict.fromkeys(name for each in owners.values() for name in each)):
        listed = some_of(names, _MOST_NAMES_SHOWN)
        message = f"the {' and '.join(owners)} of the plugin{'s' * (len(names) > 1)} {listed} are left out"
        hint = f"`{offer.command('--plugin', names[0])}` adds a plugin whole"
        yield Problem("not-added", message, None, hint, "note")


def enclosing_left_out(browser: Browser, source: SkillSource, added: Collection[str]) -> list[Problem]:
    """Note the hooks and MCP servers of a plugin that lies above the source's folder and holds the `added` paths."""
    # The tags that a range is over depend on the folder.
    source = source.at_version("") if source.range else source
    for folder in reversed([*folders_up_from(source.item.folder)][1:]):
        with suppress(SendlockError):
            if notes := list(plugins_left_out(_top_of_plugin(browser, source.at_path(folder)), added)):
                return notes
    return []


def _top_of_plugin(browser: Browser, source: SkillSource) -> Offer:
    """Return a folder with only the paths that tell whether it is a plugin that has hooks or MCP servers."""

    def listed(inner: str) -> Offer:
        # A pattern for subagents lists one folder and goes no deeper.
        return browser.offer(source.at_path(posixpath.join(source.item.folder, inner, "*"), "subagent"))

    top = listed("")
    paths = list(top.files.paths)
    for inner in (posixpath.dirname(PLUGIN_FILE), "hooks"):
        with suppress(SendlockError):
            paths += listed(inner).files.paths
    return Offer(source.everything("skill"), top.files._replace(paths=paths), top.remote)


def refuse_plugins_alone(offer: Offer) -> None:
    """Raise SendlockError if a source that has no skills has plugins."""
    if names := [plugin.name for plugin in _published(offer)]:
        hint = f"add one with `{offer.command('--plugin', names[0])}`"
        raise error(
            "not-found",
            f"{offer.top} has no skills of its own, but has plugins: {some_of(names, _MOST_NAMES_SHOWN)}",
            hint=hint,
        )


def _published(offer: Offer) -> list[PublishedPlugin]:
    pattern = offer.pattern.item
    plugins = plugins_in(pattern.folder, offer.files.read(declarations(pattern, offer.files)))
    portable = posixpath.join(pattern.folder, PORTABLE_FILE)
    if portable in offer.files.paths and all(plugin.folder != pattern.folder for plugin in plugins):
        name = json_object(offer.files.read([portable]).get(portable, b"")).get("name")
        plugins += [PublishedPlugin(str(name), pattern.folder, {}, {})] if name else []
    return plugins
