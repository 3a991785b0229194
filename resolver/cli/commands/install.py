import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of
from resolver.installer.targets import MAIN_TARGETS
from resolver.problems import some_of

if TYPE_CHECKING:
    from resolver.installer.report import InstallReport

TARGETS_HELP = f"{', '.join(MAIN_TARGETS)}, an id of the npm tool `skills`, or a ./folder"

_MOST_NAMES_SHOWN = 8


def configure(parser: ArgumentParser) -> None:
    add_targets(parser, f"default: the manifest's. One or more of {TARGETS_HELP}", nargs="+")
    add_writing_options(parser, "put the project's skills in your home folder; for your own skills, use --personal")
    add = parser.add_argument
    add("--frozen", action="store_true", help="fail rather than change the lock")
    add("--exclusive", action="store_true", help="with --user: replace the target's whole folder of skills")
    add("--strict", action="store_true", help="admit only 64 plain text files, 1 MiB in all")
    add("--remove", action="store_true", help="take out what was installed, and keep the manifest")
    add("--agent", metavar="NAME", help="install a fullsend agent's composed skills")
    add("--forge", metavar="PLATFORM", help="with --agent: the platform to compose it for")


def add_targets(parser: ArgumentParser, summary: str, nargs: str | int) -> None:
    parser.add_argument("-t", "--target", action="extend", nargs=nargs, default=[], metavar="T", help=summary)


def targets_in(args: Namespace) -> list[str]:
    return [name for given in args.target for name in given.split(",")]


def add_writing_options(parser: ArgumentParser, user_help: str) -> None:
    parser.add_argument("--user", action="store_true", help=user_help)
    parser.add_argument("--force", action="store_true", help="replace edited and hand-written skills too")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")


def run(args: Namespace, console: Console) -> int:
    flags = ("user", "frozen", "dry_run", "force", "exclusive", "strict", "remove", "agent", "forge")
    options = {name: getattr(args, name) for name in flags}
    show_install(resolver.install(project_of(args, console), targets_in(args), **options), console, args.dry_run)
    return 0


def show_install(report: InstallReport, console: Console, dry_run: bool) -> None:
    console.report(report.warnings)
    groups: dict[tuple[str, str], list[str]] = {}
    for step in report.steps:
        if step.action != "unchanged" or console.verbose:
            groups.setdefault((step.action, os.path.dirname(step.path)), []).append(os.path.basename(step.path))
    for (action, folder), names in groups.items():
        most = len(names) if console.verbose or dry_run or action == "removed" else _MOST_NAMES_SHOWN
        console.say(f"{action:<10}{folder}: {some_of(names, most)}")
    console.say(_summary(report, dry_run))
    steps = [step._asdict() for step in report.steps]
    console.data(
        {"skills": report.skills, "subagents": report.subagents, "steps": steps, "written": report.lock.written}
    )
    console.data({"plugins": report.plugins})


def _summary(report: InstallReport, dry_run: bool) -> str:
    sizes = {"skill": len(report.skills), "subagent": len(report.subagents), "plugin": len(report.plugins)}
    totals = ", ".join(
        count(size, kind) for kind, size in sizes.items() if size or (kind == "skill" and not report.plugins)
    )
    if dry_run:
        return f"Dry run: {totals}; nothing was written{', and the lock would change' if report.lock.changes else ''}."
    if report.steps and all(step.action == "removed" for step in report.steps):
        return f"Removed: {count(len(report.steps), 'copy')}."
    if report.lock.changes:
        return f"Locked and installed: {totals}."
    return f"{'Up to date' if all(step.action == 'unchanged' for step in report.steps) else 'Installed'}: {totals}."
