"""Timings as Markdown."""

import os
import platform
from collections.abc import Iterator, Mapping

from .options import Options
from .timing import Timing

SIZES = (("stock", "fleet", "fleet10"), ("small", "fleet", "fleet10"), ("skills21", "skills200", "skills2000"))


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


def by_size(ours: Mapping[tuple[str, str], Timing]) -> Iterator[str]:
    """sendlock's timings, by workload and case, for each case that ran at all three sizes."""
    for sizes in SIZES:
        cases = [
            case for workload, case in ours if workload == sizes[0] and all((size, case) in ours for size in sizes)
        ]
        if cases:
            yield f"\n| Case | {' | '.join(sizes)} | Peak MB | Tenfold: time | Tenfold: memory |\n|---|{'--:|' * 6}"
        for case in cases:
            _, large, tenfold = timings = [ours[size, case] for size in sizes]
            seconds = " | ".join(f"{timing.seconds:.2f}" for timing in timings)
            growth = f"{tenfold.seconds / large.seconds:.1f} | {tenfold.peak_bytes / large.peak_bytes:.1f}"
            yield f"| {case} | {seconds} | {tenfold.peak_bytes / 1e6:.0f} | {growth} |"


def _row(workload: str, case: str, timing: Timing, ratio: str) -> str:
    requests = max(sample.requests for sample in timing.samples)
    figures = f"{len(timing.samples)} | {timing.seconds:.3f} | {requests} | {timing.peak_bytes / 1e6:.0f}"
    return f"| {workload} | {case} | {timing.label} | {figures} | {ratio} |"


def _ratio(ours: float, theirs: float) -> str:
    return f"{theirs / ours:.1f} times faster" if ours < theirs else f"{ours / theirs:.1f} times as long"
