from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of
from resolver.manifest.image_names import is_pinned


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="fail on agents and files that the lock does not cover")
    parser.add_argument("--if-vendored", action="store_true", help="check the agents only if their cache is committed")


def run(args: Namespace, console: Console) -> int:
    result = resolver.verify(project_of(args, console), strict=args.strict, if_vendored=args.if_vendored)
    console.report(result.problems)
    uncovered = {"built_in_agents": result.built_in_agents, "images": result.images}
    console.data({"resources": result.resources, "not_covered": uncovered, "is_vendored": result.is_vendored})
    if result.built_in_agents:
        console.say(f"Not covered: the built-in agents {', '.join(result.built_in_agents)}")
    for image in result.images:
        console.say(f"{'Pinned by its digest' if is_pinned(image) else 'Not covered'}: the container image {image}")
    if args.if_vendored and not result.is_vendored:
        console.say("Nothing is vendored.")
    elif result.ok:
        console.say(f"Verified: {count(result.resources, 'resource')}.")
    return 0 if result.ok else 1
