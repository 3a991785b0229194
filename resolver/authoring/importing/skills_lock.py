"""The locks of the npm tool `skills`: a project's, and the user's, which `gh skill` writes too."""

import os
import posixpath

from resolver.authoring.importing.records import (
    ForeignProject,
    ForeignSkill,
    broken,
    hex_digits,
    published_skill,
    read_document,
    require_version,
    required,
)
from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.workspace import Workspace
from resolver.yamltext.fields import Field

_NO_COUNTERPART = {
    "node_modules": "list its folder in node_modules with `sendlock skills add ./PATH`",
}


def read_project_lock(workspace: Workspace, found: ForeignProject) -> None:
    if (root := read_document(workspace, "skills-lock.json")) is not None:
        _read(root, range(1, 3), "computedHash", found)


def read_user_lock(home: Workspace, found: ForeignProject) -> None:
    state = os.environ.get("XDG_STATE_HOME")
    for folder in (*([os.path.join(state, "skills")] if state else []), ".agents"):
        if (root := read_document(home, f"{folder}/.skill-lock.json")) is not None:
            _read(root, range(3, 4), "skillFolderHash", found)


def _read(root: Field, versions: range, digest_key: str, found: ForeignProject) -> None:
    top = root.mapping()
    require_version(top["version"], versions)
    if not top["skills"]:
        raise broken("the file lists no skills", top["skills"].at)
    for name, entry in top["skills"].mapping().items():
        fields = entry.mapping()
        kind, source = fields["sourceType"].text() or "github", required(fields["source"])
        marker = fields["skillPath"].text().replace("\\", "/")
        folder = posixpath.dirname(marker) if posixpath.basename(marker) in MARKERS else marker
        if kind in ("well-known", "download"):
            url = fields["sourceBaseUrl"].text() or fields["sourceUrl"].text() or source
            site = published_skill(url if "://" in url else f"https://{url}", folder if kind == "download" else name)
            found.skills.append(ForeignSkill(name, entry.at, site, digest=hex_digits(fields[digest_key], 40, 64)))
            continue
        if kind not in ("github", "gitlab", "git", "local"):
            hint = _NO_COUNTERPART.get(kind, "add it with `sendlock skills add SOURCE`")
            found.leave_out(f'"{name}", whose source is of the kind {kind}, is', entry.at, hint)
            continue
        if kind == "local":
            found.skills.append(ForeignSkill(name, entry.at, "", source, is_sought_by_name=True))
            continue
        on_gitlab = kind == "gitlab" and ":" not in source
        skill = ForeignSkill(
            name,
            entry.at,
            fields["sourceUrl"].text() or (f"gitlab:{source}" if on_gitlab else source),
            folder,
            is_sought_by_name=not marker,
            ref=fields["pinnedRef"].text() or fields["ref"].text(),
            digest=hex_digits(fields[digest_key], 40, 64),
        )
        found.skills.append(skill)
        if fields["subagents"].is_list and fields["subagents"].items():
            hint = "add the folder of each such subagent's skills to `targets:`"
            found.leave_out(f'the choice of subagents for "{name}" is', fields["subagents"].at, hint)
