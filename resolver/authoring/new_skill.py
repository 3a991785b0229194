"""`skills new`: starts a skill with the frontmatter that agent tools need."""

import os
import re
from typing import NamedTuple

from resolver.files import replace_file, shown
from resolver.manifest.frontmatter import (
    MARKERS,
    MAX_DESCRIPTION,
    PLAIN_NAME_RULE,
    is_plain_name,
    is_usable_name,
    name_key,
    nearest_plain_name,
)
from resolver.problems import error
from resolver.project import PathArgument, Project

_BODY = """\
# {title}

## Steps

1. Write what the agent is to do, one step at a time.

## Examples

Show a typical request and the result that it should give.
"""


class NewSkill(NamedTuple):
    name: str
    folder: str
    """An absolute path."""
    files: tuple[str, ...]


def skills_new(
    project: Project, name: PathArgument, *, description: str | None = None, dry_run: bool = False
) -> NewSkill:
    """Write `skills/NAME/SKILL.md` beside the manifest, or with no manifest in the working directory.

    A `name` with a slash is the skill's folder. The manifest is not edited. Raises SendlockError.
    """
    import yaml

    parent, name = os.path.split(os.fspath(name).rstrip("/" + os.sep))
    if not _is_well_formed(name):
        tidied = name_key(name).strip("-")
        hint = f"name it {os.path.join(parent, tidied if _is_well_formed(tidied) else nearest_plain_name(name))}"
        raise error("invalid-skill-name", f'the name "{name}" is not {PLAIN_NAME_RULE}', hint=hint)
    description = f"Say what {name} does, and when to use it." if description is None else " ".join(description.split())
    if not 0 < len(description) <= MAX_DESCRIPTION:
        message = f"the description must have 1 to {MAX_DESCRIPTION:,} characters"
        raise error("usage", message, hint="say in a sentence what the skill does and when to use it")
    folder = os.path.abspath(os.path.join(os.path.expanduser(parent) or _usual_parent(project), name))
    if taken := next(filter(os.path.lexists, (os.path.join(folder, marker) for marker in MARKERS)), None):
        raise error("files-exist", f"{shown(taken)} exists already", hint="choose another name, or edit that file")
    fields = yaml.safe_dump({"name": name, "description": description}, sort_keys=False, allow_unicode=True, width=4096)
    text = f"---\n{fields}---\n\n{_BODY.format(title=name.replace('-', ' ').capitalize())}"
    path = os.path.join(folder, MARKERS[0])
    try:
        if not dry_run:
            replace_file(path, text.encode())
    except OSError as failure:
        hint = "check the path, its permissions and the free space"
        raise error("disk", f"cannot write {shown(path)}: {failure.strerror}", hint=hint) from None
    return NewSkill(name, folder, (path,))


def _is_well_formed(name: str) -> bool:
    """Whether the name is plain, counting the letters of every script that are not capitals."""
    return is_usable_name(name) and name == name.lower() and is_plain_name(re.sub(r"[^\x00-\x7f]", "a", name))


def _usual_parent(project: Project) -> str:
    here = os.getcwd()
    return here if os.path.basename(here) == "skills" else os.path.join(project.skills_dir or here, "skills")
