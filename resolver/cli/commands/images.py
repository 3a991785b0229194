from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    """The command has only the shared options."""


def run(args: Namespace, console: Console) -> int:
    found = resolver.images(project_of(args, console))
    console.report(found.warnings)
    console.show(*dict.fromkeys(image.reference for image in found.images))
    console.data({"images": [image._asdict() | {"reference": image.reference} for image in found.images]})
    return 0
