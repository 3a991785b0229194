"""Plugins as they are installed: whole for a tool that loads plugins, and as their skills for any other."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from lockfiles.digests import parse_listing, tree_digest
from lockfiles.model import PluginSkill
from resolver.content import MAX_PLUGIN_FILES, Blob, Content
from resolver.files import HAS_MODES
from resolver.installer.copies import Copy, Mark
from resolver.installer.packages import Package, PluginParts, Recipe
from resolver.installer.places import InstallPlace
from resolver.installer.targets import Target, target_named
from resolver.manifest.frontmatter import MARKERS, is_usable_name, name_on_disk
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checked
from resolver.outputs.skill_files import read_skill
from resolver.problems import Problem, Problems
from resolver.skills.marketplace import PLUGIN_FILE
from resolver.skills.plugin_definition import MANIFEST_FILES, define
from resolver.skills.plugin_listings import listed_plugins
from resolver.skills.sections import Skill
from resolver.store.receipts import Row, original_row

_ROOT_VARIABLES = (b"${CLAUDE_PLUGIN_ROOT}", b"${PLUGIN_ROOT}")


def read_plugin(package: Package, recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
    """Return the package with the files that Claude Code needs to load it from a skills folder."""
    plugin = recipe.skill
    _, patched = read_skill(workspace, contents, plugin.url, plugin.at, plugin.overrides, MAX_PLUGIN_FILES)
    files, listed = dict(patched.files), plugin.source.item.listed
    evidence = [files[path].data for path in MANIFEST_FILES if path in files and not files[path].origins]
    evidence += [] if plugin.is_local else [contents[plugin.url].data]
    marketplace = b""
    if listed and plugin.marketplace in contents:
        evidence.append(marketplace := contents[plugin.marketplace].data)
    elif listed:
        marketplace = workspace.read(plugin.marketplace) or b""
    entry = listed_plugins(marketplace).get(listed)
    name = plugin.name if plugin.is_local else plugin.source.item.folder_name
    definition = define(
        files, lambda path: files[path].data, entry.listing if entry else {}, name=name, label=package.source
    )
    if definition.is_rewritten:
        origins = files[PLUGIN_FILE].origins if PLUGIN_FILE in files else ()
        files[PLUGIN_FILE] = File(definition.manifest_text, False, f"{package.source}/{PLUGIN_FILE}", origins)
    files = checked({path: file for path, file in files.items() if definition.keeps(path)}, plugin.at)
    return package._replace(
        name=definition.name,
        files=files,
        digests={path: file.digest for path, file in files.items()},
        warnings=patched.warnings,
        plugin=PluginParts(definition.skills, tuple(evidence)),
    )


def proved_contents(
    plugin: Skill, locked: Mapping[str, Content], texts: Mapping[str, Blob]
) -> dict[str, Content] | None:
    """Return what `read_plugin` needs for a locked plugin, from texts by digest. None if one of them is missing.

    The files have their digests, but only the manifests have their bytes.
    """
    found = {url: locked[url] for url in (plugin.marketplace, *_override_urls(plugin)) if url in locked}
    found = {url: content._replace(blob=texts.get(content.digest, content.blob)) for url, content in found.items()}
    if plugin.source.item.listed and plugin.marketplace in found and found[plugin.marketplace].digest not in texts:
        return None
    if plugin.is_local:
        return found
    content = locked[plugin.url]
    if content.digest not in texts or not (listed := parse_listing(texts[content.digest].data)):
        return None
    read = (path for path in MANIFEST_FILES if path in listed and path not in plugin.overrides)
    if any(listed[path] not in texts for path in read):
        return None
    files = {path: texts.get(digest) or Blob(digest, b"") for path, digest in sorted(listed.items())}
    return found | {plugin.url: content._replace(blob=texts[content.digest], files=files)}


def outline_of(plugin: Skill, locked: Content | None, digests_of: Callable[[str], Mapping[str, str]]) -> Package:
    """Return a plugin as far as the lock and the manifest alone describe it.

    It has the files of a skill, or all its files, only if the installed entry of that name has the locked digest.
    """
    files: dict[str, File] = {}
    whole, executable = (locked.digest, locked.executable) if locked else ("", ())
    for folder, digest in (*plugin.layout.skills, PluginSkill("", plugin.layout.installed or whole)):
        prefix, found = posixpath.join(folder, ""), digests_of(posixpath.basename(folder) or plugin.name)
        is_overridden = any(path.startswith(prefix) for path in plugin.overrides)
        # A line break in a file's name could spell the listing's line for another file.
        if tree_digest(found) == digest and not is_overridden and not any("\n" in path for path in found):
            files |= {prefix + path: File(Blob(found[path], b""), prefix + path in executable) for path in found}
    folders = dict.fromkeys(skill.folder for skill in plugin.layout.skills)
    for path, override in plugin.overrides.items():
        folder, name = posixpath.split(path)
        if name in MARKERS and not override.value:
            folders.pop(folder, None)
        elif name in MARKERS and posixpath.dirname(folder) == "skills":
            folders[folder] = None
    return Package(plugin.name, "plugin", str(plugin.source.item), plugin.at, files, plugin=PluginParts((*folders,)))


def _override_urls(plugin: Skill) -> Iterator[str]:
    return (value.value.partition("#")[0] for value in plugin.overrides.values() if value.value)


def plugin_copies(
    plugins: Sequence[Package], place: InstallPlace, holders: Mapping[str, str], problems: Problems
) -> list[Copy]:
    """Return the plugins' entries in a folder of skills. `holders` has the title of each skill there, by name."""
    loaders = [target_named(name).loads_plugins for name in place.targets]
    taken = {name_on_disk(name): title for name, title in holders.items()}
    copies = []
    for plugin in plugins if any(loaders) else ():
        if (holder := taken.setdefault(name_on_disk(plugin.name), plugin.title)) != plugin.title:
            message = f"both {holder} and {plugin.title} would be installed as {place.label(plugin.name)}"
            hint = "remove the skill if the plugin has it too, or else give it another name with `as:`"
            problems.append(Problem("duplicate-skill", message, plugin.at, hint))
        else:
            copies.append(_with_evidence(_copy(plugin, plugin.name, "")))
    for plugin in sorted(plugins, key=lambda plugin: plugin.name) if not all(loaders) else ():
        skills = list(_skill_copies(plugin, place, taken, problems))
        copies += [*map(_with_evidence, skills[:1]), *skills[1:]]
    return copies


def _skill_copies(plugin: Package, place: InstallPlace, taken: dict[str, str], problems: Problems) -> Iterator[Copy]:
    for folder in plugin.plugin.skills:
        name = posixpath.basename(folder) or plugin.name
        if is_usable_name(name) and name_on_disk(name) not in taken:
            taken[name_on_disk(name)] = f"a skill of {plugin.title}"
            yield _copy(plugin, name, folder)
            continue
        holder = taken.get(name_on_disk(name), "")
        reason = f"{holder} has that name" if holder else "that is not a usable name"
        message = f'the skill "{name}" of {plugin.title} is left out of {place.label()}, because {reason}'
        hint = "to have it there too, add it by itself with `sendlock skills add SOURCE --as NAME`"
        problems.append(Problem("duplicate-skill", message, plugin.at, hint, "warning"))


def _copy(plugin: Package, name: str, folder: str) -> Copy:
    prefix = posixpath.join(folder, "")
    files = {
        f"{name}/{path.removeprefix(prefix)}": file for path, file in plugin.files.items() if path.startswith(prefix)
    }
    marks = {path: Mark(file.digest, HAS_MODES and file.executable) for path, file in files.items()}
    return Copy(name, plugin, files, marks, (Row(name, "source", plugin.source),))


def _with_evidence(copy: Copy) -> Copy:
    """Add the receipt's rows that let `verify` tell what the copy's plugin installs."""
    rows = (original_row(copy.name, text) for text in copy.package.plugin.evidence)
    return copy._replace(notes=(*copy.notes, *rows))


def plugin_advice(plugin: Package, chosen: Iterable[Target]) -> Iterator[Problem]:
    """Say what the chosen tools do not get of a plugin."""
    others = [target.title for target in chosen if not target.loads_plugins]
    has_loader = any(target.loads_plugins for target in chosen)
    if has_loader and "mcp.json" in plugin.files and ".mcp.json" not in plugin.files:
        message = f"Claude Code does not read the MCP servers that {plugin.title} has in mcp.json"
        yield Problem("plugin-parts", message, plugin.at, "give it a .mcp.json as an override", "warning")
    if others and not has_loader:
        what = "only the skills" if plugin.plugin.skills else "nothing"
        message = f"no target loads plugins, so {what} of {plugin.title} will be installed"
        yield Problem("plugin-parts", message, plugin.at, "for the whole plugin, add the target claude", "warning")
    markers = (posixpath.join(folder, "SKILL.md") for folder in plugin.plugin.skills if others)
    bound = [path for path in markers if path in plugin.files and _uses_root(plugin.files[path])]
    if bound:
        names = ", ".join(posixpath.basename(posixpath.dirname(path)) or plugin.name for path in bound)
        message = f"outside Claude Code, these skills of {plugin.title} will not find the plugin's files: {names}"
        hint = "if you use only Claude Code, write `targets: [claude]`"
        yield Problem("plugin-parts", message, plugin.at, hint, "note" if has_loader else "warning")


def _uses_root(marker: File) -> bool:
    return any(variable in marker.data for variable in _ROOT_VARIABLES)
