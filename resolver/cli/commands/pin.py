from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views.pins import show_written


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents or skills; default: all")
    parser.add_argument("--to", metavar="REF", help="register these built-in agents at this ref of fullsend-ai/agents")
    parser.add_argument("--rehash", action="store_true", help="replace each wrong hash with that of its commit")
    add_no_images(parser)


def run(args: Namespace, console: Console) -> int:
    report = resolver.pin(project_of(args, console), args.names, to=args.to, rehash=args.rehash, images=args.images)
    for pinned in (*report.pinned, *report.images):
        console.say(str(pinned.at), f"  {pinned.url}")
    console.say(*(f"Added {prefix} to allowed_remote_resources" for prefix in report.allowed))
    kinds = {"URL": len(report.pinned), "image": len({image.url for image in report.images})}
    done = " and ".join(count(number, kind) for kind, number in kinds.items() if number)
    console.say(f"Pinned {done}." if done else "Every URL is pinned already.")
    show_written(report.lock, console)
    if report.pinned and not report.lock.sections:
        console.say("Run `sendlock lock` to lock the project.")
    pinned_urls = [{**pinned.at._asdict(), "used_by": pinned.used_by, "url": pinned.url} for pinned in report.pinned]
    images = [{**image.at._asdict(), "used_by": image.used_by, "image": image.url} for image in report.images]
    console.data({"pinned": pinned_urls, "images": images, "allowed": report.allowed})
    return 0
