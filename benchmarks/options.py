"""The command line of the benchmarks."""

import argparse
import re
from pathlib import Path

Options = argparse.Namespace


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time sendlock and print a table.")
    add = parser.add_argument
    add("--fullsend", type=_existing, metavar="PATH", help="a fullsend executable that honours HTTPS_PROXY")
    add(
        "--agents", type=_existing, metavar="CLONE", help="a clone of fullsend-ai/agents; else `small` replaces `stock`"
    )
    add(
        "--skills",
        type=_existing,
        nargs=3,
        metavar="CLONE",
        help="clones of anthropics/skills, obra/superpowers and fullsend-ai/agents; else `skills21` is generated",
    )
    add("--pack", type=_existing, metavar="CLONE", help="a clone of a large skill repository; else `pack` is generated")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="a regex to find in WORKLOAD/CASE")
    add(
        "--api", action="store_true", help="call sendlock from a Python program, without its command's process settings"
    )
    add("--list", action="store_true", help="name the selected cases and stop")
    add("--runs", type=_positive, default=5, metavar="N", help="timed runs of each command (default: %(default)s)")
    add("--budget", type=float, default=60, metavar="S", help="stop repeating a command after this (default: 60)")
    add("--rtt", type=float, default=40, metavar="MS", help="round-trip time (default: %(default)s)")
    add("--mbit", type=float, default=200, help="download speed; 0 for no limit (default: %(default)s)")
    add("--seed", type=int, default=1, metavar="N", help="for generated workloads (default: %(default)s)")
    return parser.parse_args()


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
