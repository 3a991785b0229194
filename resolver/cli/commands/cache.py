import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import add_many_projects, project_of, projects_of


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("info", help="show where the caches are, and their sizes")
    key = actions.add_parser("key", help="print a key for CI caches that changes only with the locked content")
    add_many_projects(key)
    prune = actions.add_parser("prune", help="drop entries of .fullsend-cache that no lock names, and trim the store")
    prune.add_argument(
        "--max-age", type=_days, metavar="AGE", help="drop what the store has not used for 30d, 12h, ..."
    )
    prune.add_argument("--max-size", type=_bytes, metavar="SIZE", help="shrink the store to 500M, 2G, ...")
    clean = actions.add_parser("clean", help="empty the store")
    clean.add_argument("--project", action="store_true", help="empty .fullsend-cache too")


def run(args: Namespace, console: Console) -> int:
    if args.action == "key":
        key = resolver.cache_key(*projects_of(args, console))
        console.show(key)
        console.data({"key": key})
        return 0
    project = project_of(args, console)
    if args.action == "info":
        report, verb = resolver.cache_info(project), ""
    elif args.action == "prune":
        report, verb = resolver.cache_prune(project, max_age_days=args.max_age, max_bytes=args.max_size), "removed "
    else:
        report, verb = resolver.cache_clean(project, project_cache=args.project), "removed "
    paths = {"store": project.cache_dir, "project": project.fullsend_dir and f"{project.fullsend_dir}/.fullsend-cache"}
    for (name, path), usage in zip(paths.items(), report, strict=True):
        if path:
            line = f"{name:<9}{path}: {verb}{count(usage.files, 'file')}, {usage.bytes / 2**20:.1f} MiB"
            (console.say if verb else console.show)(line)
            console.data({name: {"path": path, **usage._asdict()}})
    return 0


def _days(text: str) -> float:
    return _quantity(text, {"": 1, "d": 1, "h": 1 / 24, "w": 7}, "30d, 12h or 2w")


def _bytes(text: str) -> int:
    return int(_quantity(re.sub("(?i)i?b$", "", text), {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}, "500M or 2G"))


def _quantity(text: str, units: dict[str, float], example: str) -> float:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([a-z]?)", text.lower())
    if not match or match[2] not in units:
        raise ArgumentTypeError(f"write a number and a unit, such as {example}")
    return float(match[1]) * units[match[2]]
