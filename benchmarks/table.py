"""Timings as Markdown."""

import os
import platform
from collections.abc import Iterator

from .options import Options
from .timing import Timing


def heading(options: Options) -> str:
    return (
        f"Median seconds over {options.rtt:g} ms and {options.mbit:g} Mbit/s, seed {options.seed}; "
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores.\n\n"
        "| Workload | Case | Command | Runs | Seconds | Requests | Peak MB | sendlock, against it |\n"
        "|---|---|---|--:|--:|--:|--:|---|"
    )


def rows(workload: str, case: str, timings: list[Timing]) -> Iterator[str]:
    ours, *others = timings
    yield _row(workload, case, ours, "")
    for other in others:
        yield _row("", "", other, _ratio(ours.seconds, other.seconds))


def _row(workload: str, case: str, timing: Timing, ratio: str) -> str:
    requests = max(sample.requests for sample in timing.samples)
    peak = max(sample.peak_bytes for sample in timing.samples) / 1e6
    figures = f"{len(timing.samples)} | {timing.seconds:.3f} | {requests} | {peak:.0f}"
    return f"| {workload} | {case} | {timing.label} | {figures} | {ratio} |"


def _ratio(ours: float, theirs: float) -> str:
    return f"{theirs / ours:.1f} times faster" if ours < theirs else f"{ours / theirs:.1f} times as long"
