from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views import agents
from resolver.files import shown

_EFFORT = "low, medium, high, xhigh or max"
_NEW_OPTIONS = {
    "role": ("ROLE", "triage (default), review, coder, retro or prioritize"),
    "description": ("TEXT", "one line, for the harness and the prompt"),
    "on": ("PRESET", "command[:/COMMAND] (default: /fs-NAME), label[:LABEL], issue-opened or pr-opened"),
    "trigger": ("CEL", "an expression, in place of --on"),
    "model": ("MODEL", "default: opus"),
    "effort": ("LEVEL", f"{_EFFORT}; default: high"),
    "runtime": ("RUNTIME", "claude, pi or codex; recorded in config.yaml"),
    "slug": ("SLUG", "the GitHub App to look for; default: OWNER-NAME, from the origin remote"),
    "image": ("IMAGE", "default: a pinned image that suits the role"),
}


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, summary: str) -> ArgumentParser:
        return actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    _configure_new(action("new", "generate a complete agent, and register it"))
    add = action("add", "register a harness by URL or path").add_argument
    add("source", metavar="URL-OR-PATH", help="a browser URL will do; a path starts at the .fullsend directory")
    add("--name", help="default: the file's name, less its ending")
    action("list", "list the registered agents")
    add_no_images(update := action("update", "move an agent's URL, or its harness's base, to another commit"))
    add = update.add_argument
    add("name", metavar="NAME")
    add("commit", nargs="?", metavar="SHA", help="default: the tip of its recorded ref, or of the default branch")
    add = action("set", "set an agent's runtime, model or effort; an empty value clears one").add_argument
    add("name", metavar="NAME")
    add("--runtime", help="claude, pi or codex")
    add("--model", help="an alias, a model id or PROVIDER/ID")
    add("--effort", metavar="LEVEL", help=_EFFORT)
    add("--subagent", action="append", type=_pair, default=[], metavar="KEY=MODEL", help="for a persona; repeatable")
    action("remove", "unregister an agent, leaving its files").add_argument("name", metavar="NAME")


def _configure_new(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME")
    add("-f", "--file", metavar="SPEC", help="read the name and the options from a YAML file")
    for option, (metavar, summary) in _NEW_OPTIONS.items():
        add(f"--{option}", metavar=metavar, help=summary)
    add("--timeout-minutes", type=int, metavar="N", help="default: 15")
    add("--validation-loop", action="store_true", default=None, help="check the result against its schema, and retry")
    # These options have fullsend's spellings, and each overrides its key in a spec file.
    for word in ("true", "false"):
        add(f"--validation-loop={word}", action=f"store_{word}", dest="validation_loop", default=None, help=SUPPRESS)
    add("--no-register", action="store_true", help="leave config.yaml alone")
    add("--force", action="store_true", help="overwrite the agent's own files, never the shared ones")
    add("--dry-run", action="store_true", help="print the files, and write nothing")


def run(args: Namespace, console: Console) -> int:
    project = project_of(args, console)
    if args.action == "new":
        options = {key: getattr(args, key) for key in (*_NEW_OPTIONS, "timeout_minutes", "validation_loop")}
        modes = {"register": not args.no_register, "force": args.force, "dry_run": args.dry_run}
        agent = resolver.agent_new(project, args.name, spec=args.file, **options, **modes)
        folder = shown(project.require_fullsend_dir())
        console.results = "quoted"
        agents.show_new(agent, folder, console, registered=not args.no_register, dry_run=args.dry_run)
    elif args.action == "add":
        agents.show_added(resolver.agent_add(project, args.source, name=args.name), console)
    elif args.action == "list":
        agents.show_list(resolver.agent_list(project), console)
    elif args.action == "update":
        from resolver.cli.views.pins import show_agent_update

        report = resolver.agent_update(project, args.name, args.commit, images=args.images)
        show_agent_update(args.name, report, console)
    elif args.action == "set":
        settings = {"runtime": args.runtime, "model": args.model, "effort": args.effort}
        agents.show_set(resolver.agent_set(project, args.name, subagents=dict(args.subagent), **settings), console)
    else:
        agents.show_removed(resolver.agent_remove(project, args.name), console)
    return 0


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f'"{text}" must be key=value')
    return key.strip(), value.strip()
