import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import resolver
from resolver.cli.commands.install import TARGETS_HELP, add_targets, add_writing_options, show_install, targets_in
from resolver.cli.console import Console, fields_of
from resolver.cli.options import project_of
from resolver.cli.views.table import table
from resolver.files import shown
from resolver.installer.places import label_of, targets_for_every_tool
from resolver.problems import error
from resolver.project import Project
from resolver.skills.sources import GROUPS

if TYPE_CHECKING:
    from resolver.access.changes import AccessChange
    from resolver.reports.skills import ListedSkill

_SUMMARY_WIDTH = 80


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="list a skill, subagent or plugin in sendlock.yaml, lock it and install it")
    add.add_argument("sources", nargs="*", metavar="SOURCE", help="OWNER/REPO[/PATH][@VERSION], a URL or a local path")
    _add_choices(add)
    add.add_argument("--subagent", action="store_true", help="take the sources' subagents, not their skills")
    add_targets(add, f"add to the manifest's targets; repeatable. One of {TARGETS_HELP}", nargs=1)
    summary = "drop it from sendlock.yaml, the lock and the tools' folders; also `rm`"
    remove = actions.add_parser("remove", aliases=["rm"], help=summary)
    remove.add_argument("names", nargs="*", metavar="NAME", help="a name, or a source")
    remove.add_argument("--all", action="store_true", help=SUPPRESS)
    for writer in (add, remove):
        add_writing_options(writer, "edit your personal manifest, whose skills are in every project")
        writer.add_argument("-g", "--global", dest="user", action="store_true", help="the same as --user")
        writer.add_argument("-y", "--yes", action="store_true", help="has no effect: nothing is ever asked")

    new = actions.add_parser("new", help="start a skill of your own")
    new.add_argument("name", metavar="NAME", help="it goes to skills/NAME; a path with a slash is its folder")
    new.add_argument("--description", metavar="TEXT", help="what it does, and when an agent should use it")
    new.add_argument("--dry-run", action="store_true", help="say what would be written, and write nothing")

    listing = actions.add_parser(
        "list", aliases=["ls"], help="show what a tool will load, and what is shadowed; also `ls`"
    )
    listing.add_argument("-g", "--global", "--user", action="store_true", dest="user", help="only your home folder's")
    listing.add_argument("-a", "--agent", dest="target", metavar="T", help="the same as --target")
    show = actions.add_parser("show", help="print a skill")
    show.add_argument("name", metavar="NAME|SOURCE", help="an installed skill, or a source as `add` takes it")
    show.add_argument("-s", "--skill", default="", metavar="NAME", help="the skill of the source to print")
    search = actions.add_parser("search", help="find installed skills by name, description and text")
    search.add_argument("words", nargs="+", metavar="WORD")
    catalog = actions.add_parser("catalog", help="print names and descriptions for a system prompt")
    catalog.add_argument("--xml", action="store_true", help="as <available_skills>, with each file's location")
    for reader in (listing, show, search, catalog):
        reader.add_argument("-t", "--target", metavar="T", help=f"default: any tool. One of {TARGETS_HELP}")
        reader.add_argument("--built-in", metavar="DIR", help="the folder of the skills that ship with the tool")

    # These actions of `npx skills` are left out of the help, since they only name the command to use.
    for name in ("update", "check"):
        elsewhere = actions.add_parser(name)
        elsewhere.add_argument("names", nargs="*")
        elsewhere.add_argument("-g", "--global", "--user", dest="user", action="store_true")
        elsewhere.add_argument("-y", "--yes", "-p", "--project", action="store_true")


def _add_choices(parser: ArgumentParser) -> None:
    """Add the options that choose among a source's skills, in the spellings that READMEs give."""
    add, several = parser.add_argument, partial(parser.add_argument, action="extend", nargs="+", default=[])
    several("-s", "--skill", metavar="NAME", help="add only these skills of the source")
    several("--plugin", metavar="NAME", help="add these plugins of the source whole, with hooks and MCP servers")
    several("--exclude", metavar="NAME", help="add all but these")
    add("--as", dest="alias", default="", metavar="NAME", help="install the one skill under this name")
    add("-l", "--list", action="store_true", help="show what the sources hold, and change nothing")
    add("--full-depth", action="store_true", help="also add the skills that lie outside the published ones")
    several("-a", "--agent", metavar="T", help="the same as --target, for several; '*' is every tool that you have")
    add("--all", "--copy", action="store_true", help="have no effect: all skills are added, and always as copies")


def run(args: Namespace, console: Console) -> int:
    actions = {"add": _edit, "remove": _remove, "rm": _remove, "new": _new, "list": _list, "ls": _list, "show": _show}
    actions |= {"search": _search, "catalog": _catalog, "update": _name_other_command, "check": _name_other_command}
    actions[args.action](project_of(args, console), args, console)
    return 0


def _name_other_command(project: Project, args: Namespace, console: Console) -> None:
    from shlex import join

    console.is_personal |= args.user
    if args.action == "check":
        hint = f"run `sendlock {join(['outdated', *args.names])}`"
    else:
        hint = f"run `sendlock {join(['update', *args.names])}`, and then `sendlock install`"
    raise error("usage", f'`skills` has no action "{args.action}"', hint=hint)


def _remove(project: Project, args: Namespace, console: Console) -> None:
    console.is_personal |= args.user
    if args.all or not args.names:
        hint = "to take out all that is installed and keep sendlock.yaml, run `sendlock install --remove`"
        raise error("usage", "`skills remove` takes the names of the skills to drop", hint=hint)
    _edit(project, args, console)


def _edit(project: Project, args: Namespace, console: Console) -> None:
    console.is_personal |= args.user
    options = {"user": args.user, "force": args.force, "dry_run": args.dry_run}
    if args.action == "add" and not args.sources:
        args.sources = [_swallowed_source(args)]
    if args.action == "add" and args.list:
        _list_offered(project, args, console)
        return
    if args.action == "add":
        args.target += args.agent
        targets = [each for name in targets_in(args) for each in (targets_for_every_tool() if name == "*" else [name])]
        options |= {name: getattr(args, name) for name in ("subagent", "alias", "full_depth")}
        skills, exclude, plugin = (
            [name for given in names for name in given.split(",")] for names in (args.skill, args.exclude, args.plugin)
        )
        report = resolver.skills_add(
            project, args.sources, targets=targets, skills=skills, exclude=exclude, plugin=plugin, **options
        )
    else:
        report = resolver.skills_remove(project, args.names, **options)
    for action, source, replaces in report.edits:
        console.say(f"{action:<10}{report.manifest}: " + (f"{replaces} with {source}" if replaces else source))
    console.data({"manifest": report.manifest, "edits": [edit._asdict() for edit in report.edits]})
    if args.action == "add":
        _show_access(report.access, console)
    show_install(report.install, console, args.dry_run)


def _swallowed_source(args: Namespace) -> str:
    """Take the source back from an option that stands before it and takes several words."""
    for words in (args.skill, args.exclude, args.agent):
        if len(words) > 1 and "/" in words[-1]:
            return str(words.pop())
    raise error("usage", "no SOURCE is named", hint="name it first: `sendlock skills add OWNER/REPO --skill NAME`")


def _show_access(access: Sequence[AccessChange], console: Console) -> None:
    from resolver.cli.views.access import access_json, present_access

    console.data({"access": access_json(access)})
    if access:
        console.results = "quoted"
        console.say(*present_access(access))
        console.results = "ours"


def _new(project: Project, args: Namespace, console: Console) -> None:
    from shlex import quote

    skill = resolver.skills_new(project, args.name, description=args.description, dry_run=args.dry_run)
    console.data(skill._asdict())
    console.say(*(f"{'Would write' if args.dry_run else 'Wrote'} {shown(path)}." for path in skill.files))
    if not args.dry_run:
        folder = quote(os.path.join(".", shown(skill.folder)))
        console.say(f"Edit it, check it with `sendlock lint {folder}`, and use it with `sendlock skills add {folder}`.")


def _list_offered(project: Project, args: Namespace, console: Console) -> None:
    found = [one for source in args.sources for one in resolver.skills_offered(project, source, subagent=args.subagent)]
    console.data({"skills": [one._asdict() for one in found]})
    console.show(*table([(one.name, _summary(one.description)) for one in found if not one.omission]))
    for omission in dict.fromkeys(one.omission for one in found if one.omission):
        rows = table([(one.name, one.source) for one in found if one.omission == omission])
        console.show("", f"Added only on request ({omission}):", *rows)


def _summary(description: str) -> str:
    """Cut a description to one short line. Some scripts have no spaces to cut at."""
    line = " ".join(description.split())
    return line if len(line) <= _SUMMARY_WIDTH else f"{line[: _SUMMARY_WIDTH - 4].rstrip()} ..."


def _list(project: Project, args: Namespace, console: Console) -> None:
    found = resolver.skills_list(project, args.target, built_in=args.built_in)
    found = [one for one in found if one.scope == "user" or not args.user]
    console.data({f"{kind}s": [_json(one) for one in found if one.kind == kind] for kind in GROUPS})
    # A skill that lies in the folders of several tools is normal, and needs no remark.
    names = {one.name for one in found if not one.is_copy}
    shown = [one for one in found if console.verbose or not one.is_copy or one.name not in names]
    console.show(*table([(one.name, one.scope, label_of(one.path), _remark(one)) for one in shown]))
    if not found:
        console.say(f"No skills are installed{' in your home folder' if args.user else ''}.")


def _json(listed: ListedSkill) -> dict[str, object]:
    return fields_of(listed, without="is_copy")


def _remark(listed: ListedSkill) -> str:
    remarks = [] if listed.kind == "skill" else [str(listed.kind)]
    if listed.status != "loaded":
        remarks.append(
            f"{listed.status}{' ' if listed.status == 'shadowed' and not listed.is_copy else ': '}{listed.reason}"
        )
    return ", ".join(remarks)


def _show(project: Project, args: Namespace, console: Console) -> None:
    console.results = "verbatim"
    if args.skill or args.name.startswith(".") or "/" in args.name or os.sep in args.name:
        offered, text, files = resolver.skills_preview(project, args.name, args.skill)
        fields, facts = offered._asdict(), {"source": offered.source, "status": offered.omission}
    else:
        skill, text, files = resolver.skills_show(project, args.name, args.target, built_in=args.built_in)
        fields, facts = _json(skill), {"path": label_of(skill.path), "source": skill.source, "status": _remark(skill)}
    console.data({**fields, "files": files, "text": text})
    facts["files"] = ", ".join(files)
    console.say(*table([row for row in facts.items() if row[1]]), "")
    console.show(*text.replace("\r\n", "\n").removesuffix("\n").split("\n"))


def _search(project: Project, args: Namespace, console: Console) -> None:
    found = resolver.skills_search(project, args.words, args.target, built_in=args.built_in)
    console.data({"skills": [_json(one) for one in found]})
    console.show(*table([(one.name, _summary(one.description)) for one in found]))
    if not found:
        console.say("No installed skill has all of these words.")


def _catalog(project: Project, args: Namespace, console: Console) -> None:
    console.results = "verbatim"
    catalog = resolver.skills_catalog(project, args.target, built_in=args.built_in, xml=args.xml)
    console.data({"catalog": catalog})
    console.show(*catalog.splitlines())
